//! Restores that reuse what the target holds.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use pgthaw_testkit::{Postgres, files_under, give_to_test_user};

use crate::damage::flip_bit;
use crate::support::{
    PERMANENT, Site, assert_cannot_start, assert_right, number, shop, snapshot, text, trade,
};

/// A stopped copy that has been in use since its restore.
fn used_copy(site: &Site, data: &Path) {
    site.restore(data).succeeds();
    let mut copy = Postgres::start_restored(data);
    trade(&copy);
    copy.sql("CREATE TABLE later AS SELECT * FROM orders; CREATE DATABASE another");
    copy.stop();
}

#[test]
fn an_overwrite_fetches_only_what_differs_and_equals_a_fresh_restore() {
    let site = Site::new();
    let taken = site.take();
    let (data, fresh) = (site.scratch.join("data"), site.scratch.join("fresh"));
    used_copy(&site, &data);
    // Links are replaced, and what they lead to is left alone.
    let outside = site.scratch.directory("outside");
    fs::rename(data.join("base/1"), outside.join("1")).unwrap();
    symlink(outside.join("1"), data.join("base/1")).unwrap();
    fs::hard_link(data.join("pg_xact/0000"), outside.join("xact")).unwrap();
    let kept = snapshot(&outside);

    let result = site.restore(&data).arg("--overwrite").json();
    assert!(
        number(&result, "reusedBytes") > number(&result, "sizeBytes") / 2,
        "{result}"
    );
    assert_eq!(result["writeEfficiency"], 1.0);
    assert!(snapshot(&outside) == kept);
    site.restore(&fresh).succeeds();
    let relative = |root: &Path| {
        let files = snapshot(root)
            .into_iter()
            .filter(|(path, _)| !path.ends_with("backup_manifest"));
        Vec::from_iter(
            files.map(|(path, bytes)| (path.strip_prefix(root).unwrap().to_owned(), bytes)),
        )
    };
    assert!(relative(&data) == relative(&fresh));

    let again = site.restore(&data).arg("--overwrite").json();
    assert!(
        number(&again, "fetchedBytes") < number(&taken.result, "storedBytes") / 4,
        "{again}"
    );
    assert_right(&data, &taken.contents);
}

#[test]
fn scattered_pages_are_fetched_only_once() {
    let site = Site::new();
    site.source
        .sql("CREATE TABLE bulk AS SELECT md5(g::text) FROM generate_series(1, 400000) g");
    let taken = site.take();
    let data = site.restored(taken.id());
    let overwrite = || {
        number(
            &site.restore(&data).arg("--overwrite").json(),
            "fetchedBytes",
        )
    };
    let unchanged = overwrite();
    let table = data.join(site.source.sql("SELECT pg_relation_filepath('bulk')"));
    // One page of every frame.
    for offset in (0..table.metadata().unwrap().len()).step_by(16 * 8192) {
        flip_bit(&table, offset);
    }
    assert!(overwrite() - unchanged < number(&taken.result, "storedBytes"));
    assert_right(&data, &taken.contents);
}

#[test]
fn a_deleted_file_that_nfs_still_shows_does_not_stop_an_overwrite() {
    let site = Site::new();
    let taken = site.take();
    let data = site.restored(taken.id());
    let open = site
        .scratch
        .file(data.join(".nfs000000000000000100000001"), "");
    let stale = site
        .scratch
        .file(data.join(".nfs000000000000000200000002"), "");
    // Removing a mount point fails with the same error.
    let hold = r#"mount --bind "$0" "$0" && exec "$@""#;
    let holder = [
        "--map-current-user",
        "--keep-caps",
        "--mount",
        "sh",
        "-c",
        hold,
        open.to_str().unwrap(),
    ];
    site.restore(&data)
        .arg("--overwrite")
        .under("unshare", &holder)
        .succeeds();
    assert!(!stale.exists());
    fs::remove_file(open).unwrap();
    assert_right(&data, &taken.contents);
}

#[test]
fn an_overwrite_that_cannot_be_right_changes_nothing() {
    let site = Site::new();
    site.take();
    let data = site.scratch.join("data");
    used_copy(&site, &data);
    let refused = |site: &Site, data: &Path, cause| {
        let before = snapshot(data);
        site.restore(data)
            .arg("--overwrite")
            .run()
            .expect_code(PERMANENT)
            .says(cause);
        assert!(snapshot(data) == before, "{cause}");
    };
    let mut running = Postgres::start_restored(&data);
    site.restore(&data)
        .arg("--overwrite")
        .run()
        .expect_code(PERMANENT)
        .says("may be running");
    site.restore(&data)
        .arg("--overwrite")
        .option("--stopped-before", "2020-01-01T00:00:00Z")
        .run()
        .expect_code(PERMANENT);
    running.sql("DROP TABLE orders");
    running.stop();

    let mut stranger = shop(Postgres::builder().distinct());
    stranger.stop();
    refused(&site, stranger.data_directory(), "it is cluster");
    let papers = site.scratch.directory("papers");
    site.scratch.file("papers/thesis", "mine");
    refused(&site, &papers, "not empty");

    for pack in files_under(site.repository().join("packs")) {
        (0..pack.metadata().unwrap().len())
            .step_by(10_000)
            .for_each(|offset| flip_bit(&pack, offset));
    }
    refused(&site, &data, "damaged");
}

#[test]
fn a_token_overwrites_once_whatever_came_between() {
    let site = Site::new();
    let taken = site.take();
    let data = site.scratch.join("data");
    let with = |token| site.restore(&data).arg(format!("--overwrite={token}"));
    with("first").succeeds();
    with("second").succeeds();
    site.restore(&data).arg("--overwrite").succeeds();
    for token in ["first", "second"] {
        with(token)
            .run()
            .expect_code(PERMANENT)
            .says("has been used");
    }
    assert_right(&data, &taken.contents);
}

#[test]
fn a_linked_directory_is_overwritten_only_if_it_is_named() {
    let site = Site::new();
    let place = site.scratch.directory("source-space");
    site.source.sql(&format!(
        "CREATE TABLESPACE far LOCATION '{}'; ALTER TABLE orders SET TABLESPACE far",
        text(&place)
    ));
    let taken = site.take();
    let (data, far, wal) = (
        site.scratch.join("data"),
        site.scratch.join("far"),
        site.scratch.join("wal"),
    );
    let mapped = site
        .restore(&data)
        .option("--tablespace", format!("{}={}", text(&place), text(&far)))
        .option("--wal-dir", &wal);
    mapped.succeeds();
    let mut copy = Postgres::start_restored(&data);
    trade(&copy);
    copy.stop();
    fs::create_dir(far.join("PG_9_1")).unwrap();
    give_to_test_user(far.join("PG_9_1"));

    site.restore(&data)
        .arg("--overwrite")
        .run()
        .expect_code(PERMANENT)
        .says("--tablespace");
    mapped.arg("--overwrite").succeeds();
    assert!(far.join("PG_9_1").exists());
    fs::remove_dir(far.join("PG_9_1")).unwrap();
    assert_right(&data, &taken.contents);
}

#[test]
fn an_interrupted_restore_goes_on_where_it_stopped() {
    let (site, proxy, _minio) = Site::behind_proxy();
    site.source
        .sql("CREATE TABLE bulk AS SELECT md5(g::text) FROM generate_series(1, 400000) g");
    let taken = site.take();
    proxy.shape(Duration::ZERO, Some(1 << 20));
    let data = site.scratch.join("data");
    let mut first = site.restore(&data).spawn();
    let blocks = |file: &PathBuf| file.metadata().unwrap().blocks();
    first.wait_until("some data", || {
        files_under(data.join("base"))
            .iter()
            .map(blocks)
            .sum::<u64>()
            > 4096
    });
    first.kill();
    assert_cannot_start(&data);

    proxy.shape(Duration::ZERO, None);
    let result = site.restore(&data).json();
    assert!(number(&result, "reusedBytes") > 1 << 20, "{result}");
    assert_right(&data, &taken.contents);
}

#[test]
fn an_overwrite_never_clears_the_repository() {
    let site = Site::new();
    site.take();
    let data = site.scratch.join("data");
    used_copy(&site, &data);
    fs::rename(site.repository(), data.join("backups")).unwrap();
    symlink(data.join("backups"), site.repository()).unwrap();
    let before = snapshot(&data);
    site.restore(&data)
        .arg("--overwrite")
        .run()
        .expect_code(PERMANENT)
        .says("the repository is inside");
    assert!(snapshot(&data) == before);
}
