//! The archiver and its source: slots, gaps, and never being in the way.

use pgthaw_testkit::{Fault, Postgres, Running, command, run};

use crate::archiving::{bounded, position, recycle_wal};
use crate::support::{PERMANENT, Site, shop, trade};

fn await_slot_moving(server: &Postgres, archiver: &mut Running) {
    let end = position(server);
    trade(server);
    let moved = format!("SELECT bool_and(restart_lsn >= '{end}') FROM pg_replication_slots");
    archiver.wait_until("the slot moves", || server.sql(&moved) == "t");
}

#[test]
fn a_source_that_could_fill_up_or_is_another_cluster_is_refused() {
    let site = Site::new();
    let archive = site.archive(&site.source.dsn());
    archive
        .run()
        .expect_code(PERMANENT)
        .says("ALTER SYSTEM SET max_slot_wal_keep_size");
    let slots = || site.source.sql("SELECT count(*) FROM pg_replication_slots");
    assert_eq!(slots(), "0");
    let mut archiver = archive.arg("--accept-unbounded-slot").spawn();
    await_slot_moving(&site.source, &mut archiver);
    archiver.terminate().expect_code(0);
    assert_eq!(slots(), "1");
    site.source
        .wait_for("SELECT NOT active FROM pg_replication_slots");
    for dropped in [true, false] {
        assert_eq!(archive.arg("--drop-slot").json()["dropped"], dropped);
    }

    site.take();
    let stranger = bounded().distinct().start();
    site.archive(&stranger.dsn())
        .run()
        .expect_code(PERMANENT)
        .says("--new-cluster");
}

#[test]
fn the_archiver_is_never_a_synchronous_standby() {
    let builder = bounded()
        .setting("synchronous_commit", "local")
        .hba("host all streamer 127.0.0.1/32 reject");
    let (site, mut archiver) = Site::archived(builder);
    let source = &site.source;
    await_slot_moving(source, &mut archiver);
    source.sql("CREATE ROLE streamer LOGIN REPLICATION");
    for names in ["*", "ANY 1 (other, \"PgThaw\")"] {
        source.sql(&format!(
            "ALTER SYSTEM SET synchronous_standby_names = '{names}'; SELECT pg_reload_conf()"
        ));
        await_slot_moving(source, &mut archiver);
        assert_eq!(source.sql("SELECT active FROM pg_replication_slots"), "f");
        let reported = "SELECT count(*) FROM pg_stat_replication WHERE flush_lsn IS NOT NULL OR sync_state <> 'async'";
        assert_eq!(source.sql(reported), "0");
        let without_sql = site.archive(&format!("{} user=streamer", source.dsn()));
        without_sql
            .run()
            .expect_code(PERMANENT)
            .says("synchronous_standby_names");
    }
    site.await_archived(source, &mut archiver);
    assert_eq!(site.recover(&[]).contents(), source.contents());
}

#[test]
fn a_store_that_is_away_holds_the_slot_but_not_a_shutdown() {
    let (mut site, proxy, _minio) = Site::behind_proxy();
    site.source = shop(bounded());
    site.take();
    let mut archiver = site.start_archiver(&site.source);
    await_slot_moving(&site.source, &mut archiver);
    proxy.inject(|_| Some(Fault::Status(503)));
    let stored = position(&site.source);
    for _ in 0..40 {
        site.source
            .sql("UPDATE orders SET revision = revision + 1 WHERE id % 4 = 0");
    }
    assert_eq!(
        site.source.sql(&format!(
            "SELECT restart_lsn <= '{stored}' FROM pg_replication_slots"
        )),
        "t"
    );
    site.source.restart();
    proxy.heal();
    site.await_archived(&site.source, &mut archiver);
    assert_eq!(site.recover(&[]).contents(), site.source.contents());
}

#[test]
fn the_last_commit_before_a_shutdown_is_stored() {
    let mut site = Site::of(shop(bounded()));
    site.take();
    let mut archiver = site
        .command("archive --max-delay 1h")
        .option("--source", site.source.dsn())
        .spawn();
    site.source
        .wait_for("SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'");
    trade(&site.source);
    let (expected, time) = (site.source.contents(), site.source.now());
    site.source
        .sql("SELECT pg_logical_emit_message(true, 'test', '')");
    site.source.stop();
    let plan = site.command("restore --dry-run").option("--time", time);
    archiver.wait_until("it is stored", || plan.run().code == Some(0));
    assert_eq!(site.recover(&[]).contents(), expected);
}

#[test]
fn a_lost_slot_leaves_a_gap_that_no_restore_crosses() {
    for major in [14, 17, 18] {
        let (site, mut archiver) = Site::archived(bounded().major(major));
        let source = &site.source;
        trade(source);
        let (before, at_before) = (source.now(), source.contents());
        site.await_archived(source, &mut archiver);
        let idle = source.now();
        site.command("restore --dry-run")
            .option("--time", &idle)
            .succeeds();
        archiver.kill();
        source.sql("ALTER SYSTEM SET max_slot_wal_keep_size = '1MB'; SELECT pg_reload_conf()");
        recycle_wal(source);
        let within = source.now();
        recycle_wal(source);
        assert_eq!(
            source.sql("SELECT wal_status FROM pg_replication_slots"),
            "lost"
        );
        source.sql("ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()");

        let mut archiver = site
            .archive(&source.dsn())
            .option("--output", "json")
            .spawn();
        await_slot_moving(source, &mut archiver);
        pgthaw_testkit::wait_until("a call for a backup", || {
            archiver.stderr().contains(r#""needsBackupFrom":"0/"#)
        });
        assert!(site.command("list").succeeds().stdout.contains("Gap: "));
        site.refuses(&["--time", &within]).says("gap");
        let refusal = site.refuses(&[]);
        let way_out = refusal
            .stderr
            .split_once("--lsn ")
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap();
        for arguments in [["--lsn", way_out], ["--time", &before], ["--time", &idle]] {
            assert_eq!(site.recover(&arguments).contents(), at_before);
        }
        site.take();
        recycle_wal(source);
        site.await_archived(source, &mut archiver);
        assert_eq!(
            source.sql("SELECT wal_status FROM pg_replication_slots"),
            "reserved"
        );
        assert_eq!(site.recover(&[]).contents(), source.contents());
    }
}

#[test]
fn commits_that_a_failover_lost_stay_on_their_own_timeline() {
    let (mut site, mut archiver) = Site::archived(bounded());
    let successor = site.source.standby();
    trade(&site.source);
    successor.catch_up_with(&site.source);
    successor.promote();
    trade(&site.source);
    let (lost, at_lost) = (site.source.now(), site.source.contents());
    site.await_archived(&site.source, &mut archiver);
    site.source.crash();
    drop(archiver);

    let mut archiver = site.start_archiver(&successor);
    successor.sql("DELETE FROM orders WHERE id < 5000");
    site.await_archived(&successor, &mut archiver);
    assert_eq!(site.recover(&[]).contents(), successor.contents());
    assert_eq!(site.recover(&["--time", &lost]).contents(), at_lost);
}

#[test]
fn a_volume_that_was_rolled_back_never_mixes_with_its_earlier_wal() {
    for has_overtaken in [false, true] {
        let (mut site, mut archiver) = Site::archived(bounded().setting("wal_keep_size", "1GB"));
        trade(&site.source);
        site.source.stop();
        let snapshot = site.scratch.join("snapshot");
        run(command("cp")
            .arg("-a")
            .arg(site.source.data_directory())
            .arg(&snapshot));
        site.source.restart();
        trade(&site.source);
        let (earlier, at_earlier) = (site.source.now(), site.source.contents());
        site.await_archived(&site.source, &mut archiver);
        drop(archiver);

        let rolled_back = Postgres::start_restored(&snapshot);
        if has_overtaken {
            rolled_back.sql("UPDATE orders SET note = 'other'");
        }
        let mut archiver = site.start_archiver(&rolled_back);
        site.await_archived(&rolled_back, &mut archiver);
        assert!(archiver.stderr().contains("rollback"));
        site.refuses(&[]).says("no backup leads");
        site.take_from(&rolled_back);
        trade(&rolled_back);
        site.await_archived(&rolled_back, &mut archiver);
        assert_eq!(site.recover(&[]).contents(), rolled_back.contents());
        assert_eq!(site.recover(&["--time", &earlier]).contents(), at_earlier);
    }
}

#[test]
fn a_slot_that_the_server_gave_up_is_made_again() {
    for (major, synchronous, limit) in [
        (18, "", "idle_replication_slot_timeout = '1s'"),
        (14, "*", "max_slot_wal_keep_size = '1MB'"),
    ] {
        let builder = bounded()
            .major(major)
            .setting("synchronous_commit", "local");
        let (site, archiver) =
            Site::archived(builder.setting("synchronous_standby_names", synchronous));
        archiver.kill();
        site.source.sql(&format!(
            "ALTER SYSTEM SET {limit}; SELECT pg_reload_conf()"
        ));
        recycle_wal(&site.source);
        site.source
            .wait_for("CHECKPOINT; SELECT wal_status = 'lost' FROM pg_replication_slots");
        site.source
            .sql("ALTER SYSTEM RESET ALL; SELECT pg_reload_conf()");
        await_slot_moving(&site.source, &mut site.start_archiver(&site.source));
    }
}

#[test]
fn a_subscribers_slot_is_refused_and_left_alone() {
    for (major, synchronous) in [(14, ""), (14, "*"), (18, "")] {
        let builder = bounded()
            .major(major)
            .setting("wal_level", "logical")
            .setting("synchronous_commit", "local");
        let site = Site::of(
            builder
                .setting("synchronous_standby_names", synchronous)
                .start(),
        );
        site.source
            .sql("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')");
        let slots = "SELECT slot_type, confirmed_flush_lsn FROM pg_replication_slots";
        let before = site.source.sql(slots);
        let archive = site.archive(&site.source.dsn()).option("--slot", "theirs");
        for command in [archive.arg("--drop-slot"), archive] {
            command
                .run()
                .expect_code(PERMANENT)
                .says("is a logical one");
            assert_eq!(site.source.sql(slots), before);
        }
        site.source
            .sql("SELECT pg_create_physical_replication_slot('ours')");
        let archive = site.archive(&site.source.dsn()).option("--slot", "ours");
        for _ in ["there", "gone"] {
            archive.arg("--drop-slot").succeeds();
            assert_eq!(site.source.sql(slots), before);
        }
    }
}

#[test]
fn no_window_spans_a_time_of_minimal_wal() {
    for (keep, has_later_backup) in [("1GB", false), ("1GB", true), ("0", false)] {
        let (mut site, mut archiver) = Site::archived(bounded().setting("wal_keep_size", keep));
        trade(&site.source);
        site.source.sql("SELECT pg_switch_wal()");
        let end = position(&site.source).to_string();
        archiver.wait_until("the archive ends with the segment", || {
            site.windows().last().is_some_and(|it| it["endLsn"] == *end)
        });
        archiver.terminate().expect_code(0);
        site.source
            .wait_for("SELECT NOT active FROM pg_replication_slots");
        site.archive(&site.source.dsn())
            .arg("--drop-slot")
            .succeeds();
        trade(&site.source);
        let (before, at_before) = (site.source.now(), site.source.contents());
        site.source
            .sql("SELECT pg_logical_emit_message(true, 'test', '')");
        for change in [
            "SET wal_level = minimal; ALTER SYSTEM SET max_wal_senders = 0",
            "RESET ALL",
        ] {
            site.source.sql(&format!("ALTER SYSTEM {change}"));
            site.source.restart();
        }
        if has_later_backup {
            site.take();
        }
        let mut archiver = site.start_archiver(&site.source);
        site.await_archived(&site.source, &mut archiver);
        if !has_later_backup {
            site.refuses(&[]);
            site.take();
        }
        trade(&site.source);
        site.await_archived(&site.source, &mut archiver);
        assert_eq!(site.recover(&[]).contents(), site.source.contents());
        if keep != "0" {
            assert_eq!(site.recover(&["--time", &before]).contents(), at_before);
        }
    }
}

#[test]
fn no_time_is_covered_before_a_slow_wal_writer_must_have_flushed_it() {
    let (site, mut archiver) = Site::archived(bounded().setting("wal_writer_delay", "10s"));
    let until = || {
        site.windows().last()?["until"]
            .as_str()?
            .parse::<jiff::Timestamp>()
            .ok()
    };
    archiver.wait_until("some time is covered", || until().is_some());
    assert!(
        jiff::Timestamp::now()
            .duration_since(until().unwrap())
            .as_secs()
            >= 30
    );
}
