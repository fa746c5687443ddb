//! `restore --standby` gives a replica that really streams, or a refusal.

use pgthaw_testkit::{Fault, Port, Postgres, verify_backup};

use crate::archiving::{bounded, recycle_wal};
use crate::support::{
    PERMANENT, RETRYABLE, Site, assert_cannot_start, is_absent_or_empty, shop, trade,
};

#[test]
fn a_restored_standby_follows_its_primary_with_a_password_that_needs_quoting() {
    let builder = Postgres::builder()
        .setting("wal_keep_size", "64MB")
        .hba("host replication follower 127.0.0.1/32 scram-sha-256");
    let site = Site::of(shop(builder));
    site.source
        .sql(r"CREATE ROLE follower LOGIN REPLICATION PASSWORD 'it''s a \ hunter2'");
    site.take();
    trade(&site.source);

    let data = site.scratch.join("data");
    let primary = format!(
        r"host=127.0.0.1 port={} user=follower password='it\'s a \\ hunter2'",
        site.source.port()
    );
    site.restore(&data)
        .option("--standby", primary)
        .succeeds()
        .never_says("hunter2");
    verify_backup(&data);
    let standby = Postgres::start_restored(&data);
    trade(&site.source);
    standby.catch_up_with(&site.source);
    assert_eq!(
        standby.sql("SELECT status FROM pg_stat_wal_receiver"),
        "streaming"
    );
    assert_eq!(standby.contents(), site.source.contents());
}

#[test]
fn a_backup_from_before_a_failover_follows_the_new_primary() {
    let mut site = Site::of(shop(Postgres::builder().setting("wal_keep_size", "64MB")));
    let successor = site.source.standby();
    site.take();
    trade(&site.source);
    successor.catch_up_with(&site.source);
    site.source.stop();
    successor.promote();
    trade(&successor);

    let data = site.scratch.join("data");
    site.restore(&data)
        .env("PGTHAW_STANDBY", successor.uri())
        .succeeds();
    let standby = Postgres::start_restored(&data);
    standby.catch_up_with(&successor);
    assert_eq!(standby.contents(), successor.contents());
}

#[test]
fn a_primary_that_could_not_be_followed_is_refused_before_anything_is_written() {
    let site = Site::new();
    site.take();
    let data = site.scratch.join("data");
    let follow = |dsn: String| site.restore(&data).option("--standby", dsn).run();

    let closed = Port::reserve();
    follow(format!("host=127.0.0.1 port={closed} user=postgres"))
        .expect_code(RETRYABLE)
        .says(&closed.to_string());
    let stranger = Postgres::builder().distinct().start();
    follow(stranger.dsn())
        .expect_code(PERMANENT)
        .says(&stranger.system_id());
    recycle_wal(&site.source);
    follow(site.source.dsn()).expect_code(PERMANENT).says("WAL");
    assert!(is_absent_or_empty(&data));
}

#[test]
fn wal_that_is_recycled_during_the_restore_never_leaves_a_stale_standby() {
    let (site, proxy, _minio) = Site::behind_proxy();
    site.take();
    let data = site.scratch.join("data");
    proxy.inject_next(usize::MAX, Fault::Hold, |request| request.reads("packs/"));
    let mut restore = site
        .restore(&data)
        .option("--standby", site.source.dsn())
        .spawn();
    restore.wait_until("it fetches", || {
        proxy.faults() > 0 && !is_absent_or_empty(&data)
    });
    recycle_wal(&site.source);
    proxy.heal();

    restore.wait().expect_code(PERMANENT).says("WAL");
    assert_cannot_start(&data);
}

#[test]
fn the_archive_bridges_wal_that_the_primary_has_recycled_even_across_a_failover() {
    let (mut site, mut archiver) = Site::archived(bounded());
    let successor = site.source.standby();
    recycle_wal(&site.source);
    site.await_archived(&site.source, &mut archiver);
    successor.catch_up_with(&site.source);
    site.source.stop();
    drop(archiver);
    successor.promote();
    let mut archiver = site.start_archiver(&successor);
    recycle_wal(&successor);
    site.await_archived(&successor, &mut archiver);
    successor.wait_for("CHECKPOINT; SELECT bool_and(name !~ '^00000001') FROM pg_ls_waldir()");

    let standby = site.recover(&["--standby", &successor.dsn()]);
    trade(&successor);
    standby.catch_up_with(&successor);
    assert_eq!(standby.contents(), successor.contents());
}

#[test]
fn a_standby_gets_the_limits_that_its_primary_has_raised_since() {
    let mut site = Site::of(shop(Postgres::builder().setting("wal_keep_size", "64MB")));
    site.take();
    site.source.sql("ALTER SYSTEM SET max_connections = 40");
    site.source.restart();
    trade(&site.source);
    let standby = site.recover(&["--standby", &site.source.dsn()]);
    standby.catch_up_with(&site.source);
    assert_eq!(standby.contents(), site.source.contents());
}

#[test]
fn a_twin_with_the_same_history_is_not_taken_for_the_primary() {
    let site = Site::of(shop(Postgres::builder().setting("wal_keep_size", "64MB")));
    site.take();
    let [one, other] = [(); 2].map(|()| site.recover(&[]));
    site.take_from(&one);
    recycle_wal(&other);
    let data = site.fresh_directory();
    let refusal = site.restore(&data).option("--standby", other.dsn()).run();
    refusal
        .expect_code(PERMANENT)
        .says("not in the primary's past");
    assert_cannot_start(&data);
}

#[test]
fn a_standby_never_streams_again_the_record_of_a_tablespace_that_it_has_replayed() {
    let (site, mut archiver) = Site::archived(bounded());
    let (source, location) = (&site.source, site.scratch.directory("space"));
    source.sql(&format!(
        "CREATE TABLESPACE space LOCATION '{}'",
        location.display()
    ));
    site.await_archived(source, &mut archiver);
    site.refuses(&["--standby", &source.dsn()])
        .says("pg_switch_wal()");
    source.sql("SELECT pg_switch_wal()");
    site.await_archived(source, &mut archiver);
    let mut standby = site.recover(&["--standby", &source.dsn()]);
    source.sql("ALTER TABLE orders SET TABLESPACE space");
    standby.catch_up_with(source);
    standby.crash();
    standby.restart();
    standby.catch_up_with(source);
    assert_eq!(standby.contents(), source.contents());
}
