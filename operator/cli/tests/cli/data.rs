//! Changes to a database that have made other tools restore the wrong data.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use pgthaw_testkit::{Postgres, files_under, give_to_test_user, measured, run, verify_backup};

use crate::support::{Site, assert_right, number, shop};

const PAGE: u64 = 8192;
const SEGMENT: u64 = 1 << 30;

#[test]
fn rows_cut_off_by_vacuum_do_not_come_back_when_the_table_regrows() {
    let site = Site::of(Postgres::start());
    let rows = site.scratch.join("rows").display().to_string();
    site.source.sql(&format!(
        "CREATE TABLE at_once AS SELECT g AS id, repeat('x', 100) AS note FROM generate_series(1, 100000) g;
         CREATE TABLE later AS TABLE at_once;
         COPY (SELECT -g, repeat('y', 100) FROM generate_series(1, 10000) g) TO '{rows}';"
    ));
    let regrow = |table| site.source.sql(&format!("COPY {table} FROM '{rows}'"));
    let size = || site.source.relation_file("later").metadata().unwrap().len();
    site.take();

    let before = size();
    site.source.sql("DELETE FROM at_once WHERE id > 50000; DELETE FROM later WHERE id > 50000; VACUUM at_once, later");
    assert!(size() < before, "VACUUM did not truncate");
    regrow("at_once");
    let cut = site.take();
    regrow("later");
    let regrown = site.take();

    site.assert_restores(&cut);
    let restored = site.assert_restores(&regrown);
    assert_eq!(
        restored.sql("SELECT count(*) FROM at_once; SELECT count(*) FROM later"),
        "60000\n60000"
    );
}

/// The name and length of each fork and segment of a relation.
fn lengths(data: &Path, relation: &Path) -> Vec<(String, u64)> {
    let node = relation.file_name().unwrap().to_str().unwrap();
    let describe = |file: &Path| {
        let name = file.file_name()?.to_str()?;
        (name.split(['.', '_']).next() == Some(node))
            .then(|| (name.to_owned(), file.metadata().unwrap().len()))
    };
    let files = files_under(data.join(relation.parent().unwrap()));
    files.iter().filter_map(|file| describe(file)).collect()
}

#[test]
fn a_relation_keeps_its_lengths_across_the_segment_boundary_up_and_down() {
    let mut site = Site::of(Postgres::start());
    site.source
        .sql("CREATE TABLE big (id int, note text); INSERT INTO big VALUES (0, 'first')");
    let file = site.source.relation_file("big");
    let relation = file.strip_prefix(site.source.data_directory()).unwrap();
    // Pages of zeros are valid and cost nothing. With no free space map, new rows go after them.
    site.source.stop();
    File::options()
        .write(true)
        .open(&file)
        .unwrap()
        .set_len(SEGMENT - 10 * PAGE)
        .unwrap();
    site.source.restart();
    site.backup().succeeds();

    let insert = "INSERT INTO big SELECT g, repeat('x', 100) FROM generate_series(1, 2000) g";
    let truncate = "DELETE FROM big WHERE id > 0; VACUUM big";
    for (change, crosses) in [(insert, true), (truncate, false)] {
        site.source.sql(change);
        let taken = site.take();
        assert_eq!(
            file.with_extension("1").metadata().unwrap().len() > 0,
            crosses
        );
        let data = site.restored(taken.id());
        assert_eq!(
            lengths(&data, relation),
            lengths(site.source.data_directory(), relation)
        );
        drop(assert_right(&data, &taken.contents));
        fs::remove_dir_all(data).unwrap();
    }
}

#[test]
fn each_link_of_a_chain_taken_under_pgbench_is_consistent() {
    const BALANCES: &str = "
        SELECT sum(abalance) FROM pgbench_accounts UNION SELECT sum(tbalance) FROM pgbench_tellers
        UNION SELECT sum(bbalance) FROM pgbench_branches UNION SELECT sum(delta) FROM pgbench_history";
    const HISTORY: &str = "SELECT count(*) FROM pgbench_history";

    let site = Site::of(Postgres::start());
    run(site
        .source
        .client("pgbench")
        .args(["--initialize", "--quiet"]));
    // It ends by itself if the test fails, because its server does.
    let mut pgbench = site.source.client("pgbench");
    pgbench.args(["--client=2", "--rate=400", "--time=3600", "--no-vacuum"]);
    let mut pgbench = pgbench
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut committed = 0;
    let links = [(); 3].map(|()| {
        site.source
            .wait_for(&format!("SELECT ({HISTORY}) > {committed} + 100"));
        committed = site.source.sql(HISTORY).parse::<u64>().unwrap();
        (site.backup().json(), committed)
    });
    pgbench.kill().unwrap();
    pgbench.wait().unwrap();

    for (backup, committed_before) in links {
        let data = site.restored(backup["id"].as_str().unwrap());
        verify_backup(&data);
        let restored = Postgres::start_restored(&data);
        let balances = restored.sql(BALANCES);
        assert_eq!(
            balances.lines().count(),
            1,
            "the balances differ:\n{balances}"
        );
        assert!(restored.sql(HISTORY).parse::<u64>().unwrap() >= committed_before);
        restored.amcheck();
    }
}

#[test]
fn an_unlogged_table_adds_almost_nothing_and_restores_empty_but_usable() {
    let site = Site::new();
    site.take();
    site.source.sql(
        "CREATE UNLOGGED TABLE cache (id int PRIMARY KEY, token uuid);
         INSERT INTO cache SELECT g, gen_random_uuid() FROM generate_series(1, 200000) g",
    );
    let taken = site.take();
    // The tokens alone are 3 MB that do not compress.
    assert!(
        number(&taken.result, "storedBytes") < 1_000_000,
        "{}",
        taken.result
    );

    let restored = site.assert_restores(&taken);
    assert_eq!(
        restored.sql("INSERT INTO cache VALUES (7); SELECT count(*) FROM cache"),
        "1"
    );
}

#[test]
fn a_file_that_is_empty_at_some_links_restores_at_each() {
    let site = Site::of(Postgres::start());
    site.source.sql("CREATE TABLE tide (n int)");
    let file = site.source.relation_file("tide");
    let notes = site.source.data_directory().join("notes é.txt");
    let links = [0, 5000, 0, 700].map(|rows| {
        site.source.sql(&format!(
            "DELETE FROM tide; VACUUM tide; INSERT INTO tide SELECT generate_series(1, {rows})"
        ));
        fs::write(&notes, "odd".repeat(rows)).unwrap();
        give_to_test_user(&notes);
        let taken = site.take();
        assert_eq!(file.metadata().unwrap().len() == 0, rows == 0);
        (taken, rows)
    });
    for (taken, rows) in links {
        let restored = site.assert_restores(&taken);
        let notes = fs::read_to_string(restored.data_directory().join("notes é.txt")).unwrap();
        assert_eq!(notes, "odd".repeat(rows));
    }
}

#[test]
fn two_hundred_thousand_files_share_objects_in_bounded_memory() {
    const FILES: u64 = 200_000;
    const MEMORY_LIMIT: u64 = 256 << 20;

    // Tables would take minutes to create. To a backup, these files look the same.
    let site = Site::of(shop(Postgres::builder().without_checksums()));
    let first = site.source.relation_file("orders");
    for node in 1_000_000..1_000_000 + FILES {
        let page = node
            .to_le_bytes()
            .repeat(if node % 20 == 0 { 1024 } else { 0 });
        let file = first.with_file_name(node.to_string());
        fs::write(&file, page).unwrap();
        give_to_test_user(file);
    }

    let target = site.scratch.join("data");
    for command in [site.backup(), site.backup(), site.restore(&target)] {
        let (_, usage) = measured(&command.command());
        assert!(usage.peak_bytes < MEMORY_LIMIT, "{usage:?} for {command:?}");
    }
    assert!(files_under(site.repository()).len() < 100);
    assert!(number(&site.list()[1], "files") > FILES);
    assert_right(&target, &site.source.contents());
}
