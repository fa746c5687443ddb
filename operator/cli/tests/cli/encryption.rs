//! An encrypted repository tells nothing, and takes nothing that is not its own.

use std::fs;

use pgthaw_testkit::{Store, files_under};

use crate::support::{PERMANENT, Site, assert_cannot_start, snapshot};

const VARIABLE: &str = "PGTHAW_PASSPHRASE";

fn encrypted() -> Site {
    let mut site = Site::new();
    site.store = site.store.with(VARIABLE, "caf\u{e9} au lait");
    site
}

#[test]
fn nothing_that_is_stored_can_be_read_or_swapped() {
    let site = encrypted();
    let first = site.take();
    site.assert_restores(&site.next_day(10));
    // All that is stored is compressed first, so in the clear it would show zstd's magic number.
    for (path, bytes) in snapshot(site.repository()) {
        let has = |needle: &[u8]| {
            bytes
                .windows(needle.len())
                .filter(|window| *window == needle)
                .count()
        };
        assert!(
            !bytes.starts_with(b"\x28\xb5\x2f\xfd") && has(b"\x28\xb5\x2f\xfd") < 2,
            "{path:?}"
        );
        assert_eq!(
            has(b"\n\x28\xb5\x2f\xfd") + has(first.id().as_bytes()),
            0,
            "{path:?}"
        );
    }

    let packs = files_under(site.repository().join("packs"));
    fs::copy(&packs[1], &packs[0]).unwrap();
    let target = site.scratch.join("swapped");
    site.restore(&target)
        .option("--backup", first.id())
        .run()
        .expect_code(PERMANENT)
        .says("damaged");
    assert_cannot_start(&target);
}

#[test]
fn the_passphrase_must_fit_the_repository_however_it_was_saved() {
    let site = encrypted();
    site.take();
    let before = snapshot(site.repository());
    let backup = |store: Store| {
        crate::support::pgthaw()
            .backup(&store, &site.source.dsn())
            .env("PGTHAW_LOG", "trace")
            .run()
    };
    let bare = || Store::directory(site.repository());
    backup(bare()).expect_code(PERMANENT).says("is encrypted");
    backup(bare().with(VARIABLE, "hunter2"))
        .expect_code(PERMANENT)
        .says("is wrong")
        .never_says("hunter2");
    backup(bare().with(VARIABLE, "\n"))
        .expect_code(PERMANENT)
        .says("is empty");
    assert!(snapshot(site.repository()) == before);
    backup(bare().with(VARIABLE, "cafe\u{301} au lait\r\n"))
        .expect_code(0)
        .never_says("au lait");

    let plain = Site::new();
    plain.take();
    plain
        .backup()
        .env(VARIABLE, "late")
        .run()
        .expect_code(PERMANENT)
        .says("not encrypted");
    plain
        .command("list")
        .env(VARIABLE, "late")
        .run()
        .expect_code(PERMANENT)
        .says("not encrypted");
}

#[test]
fn a_new_passphrase_rewrites_no_data_and_the_old_one_opens_nothing() {
    let mut site = encrypted();
    let taken = site.take();
    let packs = snapshot(&site.repository().join("packs"));
    site.command("passphrase")
        .env("PGTHAW_NEW_PASSPHRASE", "second")
        .succeeds();
    assert!(snapshot(&site.repository().join("packs")) == packs);
    let old = site.command("list");
    site.store = site.store.with(VARIABLE, "second");
    site.assert_restores(&taken);
    assert_eq!(site.take().result["kind"], "incremental");

    for version in files_under(site.repository().join("catalog")).iter().rev() {
        old.run().expect_code(PERMANENT).says("is wrong");
        fs::remove_file(version).unwrap();
    }
}
