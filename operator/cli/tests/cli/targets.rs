//! What a restore accepts as its target, and how it leaves it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pgthaw_testkit::{Scratch, SmallDisk, files_under, size_of_files};

use crate::support::{
    PERMANENT, Site, assert_right, is_absent_or_empty, number, pgthaw, snapshot, text, trade,
};

#[test]
fn a_chain_restores_onto_a_disk_creating_missing_parents() {
    let site = Site::new();
    site.take();
    trade(&site.source);
    let taken = site.take();
    let disk = Scratch::on_disk();
    let data = disk.join("18/it's a path/");
    site.restore(&data).succeeds();
    assert_right(&data, &taken.contents);
}

#[test]
fn a_fresh_volume_counts_as_empty_and_gets_a_mode_that_postgres_accepts() {
    let site = Site::new();
    let taken = site.take();
    let volume = site.scratch.directory("volume");
    let lost = site.scratch.directory("volume/lost+found");
    fs::set_permissions(&volume, fs::Permissions::from_mode(0o2775)).unwrap();
    site.restore(&volume).succeeds();
    assert!(lost.is_dir());
    assert_right(&volume, &taken.contents);
}

#[test]
fn a_target_that_holds_anything_is_refused_untouched() {
    let site = Site::new();
    site.take();
    let occupied = site.scratch.directory("occupied");
    site.scratch.file("occupied/.precious", "keep me");
    let before = snapshot(&occupied);
    site.restore(&occupied)
        .run()
        .expect_code(PERMANENT)
        .says(text(&occupied))
        .says("not empty");
    assert_eq!(snapshot(&occupied), before);

    let data = site.scratch.join("data");
    site.restore(&data)
        .option("--wal-dir", &occupied)
        .run()
        .expect_code(PERMANENT)
        .says(text(&occupied));
    assert_eq!(snapshot(&occupied), before);

    let file = site.scratch.file("file", "keep me");
    site.restore(&file)
        .run()
        .expect_code(PERMANENT)
        .says(text(&file));
    assert_eq!(fs::read_to_string(file).unwrap(), "keep me");

    trade(&site.source);
    let live = site.source.contents();
    site.restore(site.source.data_directory())
        .run()
        .expect_code(PERMANENT);
    assert_eq!(site.source.contents(), live);

    let inside = site.source.data_directory().join("pgdata");
    let refusal = site.restore(&inside).run().expect_code(PERMANENT);
    refusal.says("holds a database");
    assert!(!inside.exists());
}

#[test]
fn a_finished_restore_is_reported_again_to_its_own_request_and_never_redone() {
    let site = Site::new();
    let taken = site.take();
    let data = site.scratch.join("data");
    let request = |token| site.restore(&data).option("--request-id", token);
    let first = request("mine").json();
    let mut server = assert_right(&data, &taken.contents);
    trade(&server);
    // The copy's receipt is in this backup, and must not count for a copy of the copy.
    site.assert_restores(&site.take_from(&server));
    server.stop();
    let before = snapshot(&data);

    assert_eq!(request("mine").json(), first);
    request("another")
        .run()
        .expect_code(PERMANENT)
        .says("not empty");
    site.restore(&data)
        .run()
        .expect_code(PERMANENT)
        .says("not empty");
    assert!(snapshot(&data) == before, "the restored directory changed");
}

#[test]
fn the_wal_can_go_to_a_directory_of_its_own() {
    let site = Site::new();
    let taken = site.take();
    let (data, wal) = (site.scratch.join("data"), site.scratch.join("volume/wal"));
    site.restore(&data).option("--wal-dir", &wal).succeeds();
    assert_eq!(fs::read_link(data.join("pg_wal")).unwrap(), wal);
    assert!(size_of_files(&wal) >= 1 << 20);
    assert_right(&data, &taken.contents);
}

#[test]
fn a_dry_run_writes_nothing_and_asks_for_enough_room() {
    let site = Site::new();
    let taken = site.take();
    let data = site.scratch.join("data");
    let files = files_under(site.scratch.path());
    let plan = site.restore(&data).arg("--dry-run").json();
    assert_eq!(
        plan,
        pgthaw().on("restore", &site.store).arg("--dry-run").json()
    );
    assert_eq!(files_under(site.scratch.path()), files);
    assert!(!data.exists());

    assert_eq!(plan["backup"], taken.id());
    assert_eq!(plan["postgresMajor"], site.source.major());
    site.restore(&data).succeeds();
    assert!(number(&plan, "requiredBytes") > size_of_files(&data));
    assert!(number(&plan, "walBytes") >= size_of_files(data.join("pg_wal")));
}

#[test]
fn a_volume_that_is_too_small_is_refused_before_anything_is_written() {
    let (site, disk) = (Site::new(), SmallDisk::new(10));
    site.take();
    let restore = disk.receiving(&site.command("restore"), "data");
    restore
        .run()
        .expect_code(PERMANENT)
        .says("mount/data")
        .says("10.0 MiB");
    assert!(is_absent_or_empty(&disk.join("data")));
}
