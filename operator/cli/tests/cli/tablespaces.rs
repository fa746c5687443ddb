//! Tablespaces restore where they are told to, and never into the source's paths.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use pgthaw_testkit::{Postgres, files_under};

use crate::interruptions::backup_held_midway;
use crate::support::{
    PERMANENT, Site, assert_cannot_start, assert_right, is_absent_or_empty, shop, snapshot, text,
};

/// Creates a tablespace with a table of the same name, and returns its path and oid.
fn add_tablespace(site: &Site, name: &str) -> (PathBuf, String) {
    let path = site.scratch.directory(format!("source {name}"));
    let oid = site.source.sql(&format!(
        "CREATE TABLESPACE {name} LOCATION '{}';
         CREATE TABLE {name} TABLESPACE {name} AS SELECT generate_series(1, 5000) AS n;
         SELECT oid FROM pg_tablespace WHERE spcname = '{name}'",
        path.display()
    ));
    (path, oid)
}

/// Where a table's file really is, after some writes.
fn home_of(server: &Postgres, table: &str) -> PathBuf {
    server.sql(&format!("UPDATE {table} SET n = -n; CHECKPOINT"));
    server.relation_file(table).canonicalize().unwrap()
}

fn mapping(old: &str, new: &Path) -> String {
    format!("{old}={}", new.display())
}

fn tablespaces_come_and_go_on(major: u32) {
    let mut site = Site::of(shop(Postgres::builder().major(major)));
    let (dropped, _) = add_tablespace(&site, "dropped");
    site.take();
    let (added, _) = add_tablespace(&site, "added");
    let both = site.take();
    site.source
        .sql("DROP TABLE dropped; CHECKPOINT; DROP TABLESPACE dropped");
    let one = site.take();
    site.source.stop();
    let before = snapshot(&added);

    for (taken, tablespaces) in [(both, 2), (one, 1)] {
        let restored = site.assert_restores(&taken);
        let data = restored.data_directory();
        assert!(home_of(&restored, "added").starts_with(data));
        assert_eq!(
            fs::read_dir(data.join("pg_tblspc")).unwrap().count(),
            tablespaces
        );
    }
    assert!(
        snapshot(&added) == before,
        "the source's tablespace changed"
    );
    assert!(is_absent_or_empty(&dropped));
}

#[test]
fn tablespaces_added_and_dropped_mid_chain_restore_inside_the_data_directory() {
    tablespaces_come_and_go_on(17);
}

#[test]
fn tablespaces_restore_from_the_older_protocol_of_postgres_14() {
    tablespaces_come_and_go_on(14);
}

#[test]
fn a_mapping_by_path_or_oid_survives_start_up() {
    let site = Site::new();
    let (fast, _) = add_tablespace(&site, "fast");
    let (_, slow_oid) = add_tablespace(&site, "slow");
    let taken = site.take();
    let [data, new_fast, new_slow] =
        ["data", "new fast", "volumes/slow"].map(|name| site.scratch.join(name));
    site.restore(&data)
        .option(
            "--tablespace",
            mapping(&format!("{}/", text(&fast)), &new_fast),
        )
        .option("--tablespace", mapping(&slow_oid, &new_slow))
        .succeeds();

    let mut restored = assert_right(&data, &taken.contents);
    restored.restart();
    assert!(home_of(&restored, "fast").starts_with(&new_fast));
    assert!(home_of(&restored, "slow").starts_with(&new_slow));
}

#[test]
fn a_copy_with_its_tablespaces_inside_can_be_moved_and_backed_up() {
    let site = Site::new();
    add_tablespace(&site, "within");
    let first = site.take();
    let moved = site.scratch.join("moved");
    fs::rename(site.restored(first.id()), &moved).unwrap();
    let copy = assert_right(&moved, &first.contents);
    assert!(home_of(&copy, "within").starts_with(&moved));

    let second = site.take_from(&copy);
    let again = site.assert_restores(&second);
    assert!(home_of(&again, "within").starts_with(again.data_directory()));
}

#[test]
fn a_mapping_that_matches_nothing_or_leads_to_data_is_refused() {
    let mut site = Site::new();
    let (live, oid) = add_tablespace(&site, "live");
    site.take();
    site.source.stop();
    let before = snapshot(&live);
    let data = site.scratch.join("data");
    let restore = |mapping| {
        site.restore(&data)
            .option("--tablespace", mapping)
            .run()
            .expect_code(PERMANENT)
    };

    restore(mapping("/no/such", &site.scratch.join("new")))
        .says("/no/such")
        .says(text(&live));
    restore(mapping(&oid, &live))
        .says(text(&live))
        .says("not empty");
    assert!(snapshot(&live) == before, "the source's tablespace changed");
    assert_cannot_start(&data);
}

/// Replaying CREATE TABLESPACE uses the path that it had at the source.
#[test]
fn a_tablespace_created_during_a_backup_never_leads_a_copy_to_the_sources_path() {
    let mut site = Site::new();
    site.take();
    let (backup, gate) = backup_held_midway(&site, &site.source);
    let (path, _) = add_tablespace(&site, "sudden");
    gate.open();
    let outcome = backup.wait();
    drop(gate);
    if outcome.code != Some(0) {
        outcome.says("tablespace");
        assert_eq!(site.list().len(), 1);
        site.backup().succeeds();
    }

    let contents = site.source.contents();
    site.source.stop();
    let before = snapshot(&path);
    let restored = assert_right(&site.restored(&site.ids()[1]), &contents);
    assert!(home_of(&restored, "sudden").starts_with(restored.data_directory()));
    assert!(
        !files_under(&path).is_empty() && snapshot(&path) == before,
        "the source's tablespace changed"
    );
}

#[test]
fn a_path_that_the_server_cannot_send_is_refused_with_a_way_out_that_works() {
    let mut site = Site::new();
    let (path, oid) = add_tablespace(&site, "far");
    let longer = path.with_extension("x".repeat(99));
    let link = site.source.data_directory().join("pg_tblspc").join(oid);
    let mut lead_by = |way: &Path| {
        site.source.stop();
        fs::remove_file(&link).unwrap();
        symlink(&path, way).unwrap();
        symlink(way, &link).unwrap();
        site.source.restart();
        site.backup().run()
    };
    lead_by(&longer)
        .expect_code(PERMANENT)
        .says("by a shorter path");
    lead_by(&path.with_file_name("short")).expect_code(0);
}
