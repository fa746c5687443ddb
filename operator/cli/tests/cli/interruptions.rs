//! A run that is cut off publishes nothing, and the next one succeeds.

use pgthaw_testkit::{Fault, Gate, Postgres, Running, files_under};

use crate::support::{RETRYABLE, Site, assert_cannot_start, assert_right, pgthaw, shop, trade};

/// Starts a backup, and returns when it has received part of the files.
pub fn backup_held_midway(site: &Site, server: &Postgres) -> (Running, Gate) {
    let gate = Gate::before(server);
    let mut backup = pgthaw().backup(&site.store, &gate.dsn()).spawn();
    backup.wait_until("the backup is midway", || gate.is_holding());
    (backup, gate)
}

#[test]
fn a_killed_backup_publishes_nothing_and_leaves_no_slot() {
    let site = Site::new();
    let first = site.take();
    trade(&site.source);
    for end in [Running::kill, Running::terminate] {
        let (backup, _gate) = backup_held_midway(&site, &site.source);
        assert_ne!(end(backup).code, Some(0));
    }
    site.source
        .wait_for("SELECT count(*) = 0 FROM pg_replication_slots");
    assert_eq!(site.ids(), [first.id()]);

    let next = site.take();
    assert_eq!(next.result["parent"], first.id());
    site.assert_restores(&next);
}

#[test]
fn a_backup_killed_with_its_data_stored_is_not_listed() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let first = site.take();
    trade(&site.source);
    proxy.inject_next(usize::MAX, Fault::Hold, |request| {
        request.writes("catalog/")
    });
    let mut backup = site.backup().spawn();
    backup.wait_until("it publishes", || proxy.faults() > 0);
    backup.kill();

    proxy.inject(|_| None);
    assert_eq!(site.ids(), [first.id()]);
    site.assert_restores(&site.take());
}

#[test]
fn a_source_that_crashes_midway_fails_the_backup() {
    let mut site = Site::new();
    let first = site.take();
    let (backup, gate) = backup_held_midway(&site, &site.source);
    site.source.crash();
    gate.open();
    backup.wait().expect_code(RETRYABLE);
    assert_eq!(site.ids(), [first.id()]);
}

#[test]
fn a_standby_promoted_midway_fails_the_backup() {
    let site = Site::new();
    let first = site.take();
    let standby = site.source.standby();
    let (backup, gate) = backup_held_midway(&site, &standby);
    standby.promote();
    gate.open();
    backup.wait().expect_code(RETRYABLE);
    assert_eq!(site.ids(), [first.id()]);
}

#[test]
fn a_backup_keeps_its_wal_while_the_source_recycles_and_commits() {
    let site = Site::new();
    site.source.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; ALTER SYSTEM SET synchronous_commit = local");
    site.source.sql("SELECT pg_reload_conf()");
    let (backup, gate) = backup_held_midway(&site, &site.source);
    for _ in 0..3 {
        trade(&site.source);
        site.source.sql("SELECT pg_switch_wal(); CHECKPOINT");
    }
    let synchronous = "SELECT count(*) FROM pg_stat_replication WHERE sync_state <> 'async'";
    assert_eq!(site.source.sql(synchronous), "0");
    gate.open();
    backup.wait().expect_code(0);
    assert_right(&site.restored(&site.ids()[0]), &site.source.contents());
}

#[test]
fn a_backup_outlasts_more_wal_than_a_slot_may_keep() {
    let site = Site::of(shop(
        Postgres::builder().setting("max_slot_wal_keep_size", "12MB"),
    ));
    site.source.sql("CHECKPOINT");
    let (backup, gate) = backup_held_midway(&site, &site.source);
    let kept = "SELECT pg_current_wal_lsn() - restart_lsn < (11 << 20) FROM pg_replication_slots";
    for _ in 0..20 {
        site.source.sql("DELETE FROM orders WHERE id = (SELECT min(id) FROM orders); SELECT pg_switch_wal(); CHECKPOINT");
        site.source.wait_for(kept);
    }
    gate.open();
    backup.wait().expect_code(0);
    assert_right(&site.restored(&site.ids()[0]), &site.source.contents());
}

#[test]
fn a_killed_restore_cannot_start_and_a_rerun_finishes_it() {
    let (site, proxy, _minio) = Site::behind_proxy();
    site.take();
    trade(&site.source);
    let taken = site.take();
    let target = site.scratch.join("data");
    let mut reads = 0;
    proxy.inject(move |request| {
        reads += usize::from(request.reads("packs/"));
        (reads > 1).then_some(Fault::Hold)
    });
    let mut restore = site.restore(&target).spawn();
    restore.wait_until("it has begun", || {
        proxy.faults() > 0 && !files_under(&target).is_empty()
    });
    restore.kill();
    assert_cannot_start(&target);

    proxy.heal();
    site.restore(&target).succeeds();
    assert_right(&target, &taken.contents);
}

#[test]
fn a_restore_leaves_alone_a_directory_that_another_is_filling() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let taken = site.take();
    let target = site.scratch.join("data");
    proxy.inject_next(1, Fault::Hold, |request| request.reads("packs/"));
    let mut first = site.restore(&target).spawn();
    first.wait_until("it has begun", || {
        proxy.faults() > 0 && !files_under(&target).is_empty()
    });

    // The first may give up on its held request, and so finish: the second must fail either way.
    let second = site.restore(&target).run();
    assert_ne!(second.code, Some(0), "{second}");
    proxy.heal();
    first.wait().expect_code(0);
    assert_right(&target, &taken.contents);
}

#[test]
fn a_repeated_request_finds_its_backup_though_the_source_is_down() {
    let mut site = Site::new();
    let request = site.backup().option("--request-id", "once");
    let first = request.json();
    site.source.stop();
    assert_eq!(request.json()["id"], first["id"]);
}
