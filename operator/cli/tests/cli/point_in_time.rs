//! Restores to a time, a position, a name and the end of the archive.

use pgthaw_testkit::{MAJORS, Postgres, files_under};

use crate::archiving::{bounded, position};
use crate::support::{Site, USAGE, shop, text, trade};

#[test]
fn every_kind_of_target_gives_its_state_on_every_major() {
    for major in MAJORS {
        let (site, mut archiver) = Site::archived(bounded().major(major));
        let source = &site.source;
        let at_backup = source.contents();
        trade(source);
        source.sql("CREATE DATABASE other; SELECT pg_create_restore_point('it''s a point')");
        let at_name = source.contents();
        source.sql_in("other", "CREATE TABLE notes AS SELECT 'kept' AS note");
        let (lsn, at_lsn) = (position(source).to_string(), source.contents());
        trade(source);
        let (time, at_time) = (source.now(), source.contents());
        source.sql("DROP DATABASE other; DROP TABLE orders; CREATE TABLE after AS SELECT 1");
        site.await_archived(source, &mut archiver);

        for (arguments, expected) in [
            (&["--time", &time][..], &at_time),
            (&["--lsn", &lsn], &at_lsn),
            (&["--name", "it's a point"], &at_name),
            (&["--backup", &site.ids()[0]], &at_backup),
            (&[], &source.contents()),
        ] {
            let copy = site.recover(arguments);
            assert_eq!(&copy.contents(), expected, "{arguments:?} on {major}");
            copy.amcheck();
        }
    }
}

#[test]
fn spellings_of_a_time_agree_and_one_without_an_offset_is_refused() {
    let (site, mut archiver) = Site::archived(bounded().setting("timezone", "Asia/Kolkata"));
    trade(&site.source);
    let printed = site.source.now();
    trade(&site.source);
    site.await_archived(&site.source, &mut archiver);
    let utc = printed.parse::<jiff::Timestamp>().unwrap().to_string();
    let plan = |time: &str| {
        site.command("restore --dry-run")
            .env("TZ", "America/Lima")
            .option("--time", time)
    };
    let expected = plan(&utc).json()["recovery"].clone();
    assert!(expected["lastCommit"].is_string());
    let spellings = [
        format!(" {}\r\n", utc.to_lowercase()),
        utc.replace('T', " ").replace('Z', " UTC"),
        printed.replace('+', " +"),
        printed,
    ];
    for spelling in spellings {
        assert_eq!(plan(&spelling).json()["recovery"], expected, "{spelling}");
    }
    for ambiguous in [utc.trim_end_matches('Z'), "2027-01-04", "yesterday"] {
        plan(ambiguous)
            .run()
            .expect_code(USAGE)
            .says("2027-01-04T18:00:00Z");
    }
}

#[test]
fn a_time_during_a_backup_takes_an_earlier_one_and_those_out_of_range_are_refused() {
    let site = Site::of(shop(bounded()));
    let mut archiver = site.start_archiver(&site.source);
    let first = site.take();
    trade(&site.source);
    let second = site.take();
    trade(&site.source);
    site.await_archived(&site.source, &mut archiver);

    let during =
        |taken: &crate::support::Taken| taken.result["startedAt"].as_str().unwrap().to_owned();
    let plan = site
        .command("restore --dry-run")
        .option("--time", during(&second))
        .json();
    assert_eq!(plan["backup"], first.id());
    assert_eq!(
        site.recover(&["--time", &during(&second)]).contents(),
        second.contents
    );
    site.refuses(&["--time", &during(&first)])
        .says("end of a backup")
        .says("Recoverable: ");
    site.refuses(&["--time", &during(&second), "--backup", second.id()]);
    site.refuses(&["--time", "2999-01-01T00:00:00Z"])
        .says("not known to reach");
    site.refuses(&["--lsn", "FF/0"]).says("does not reach FF/0");
    site.refuses(&["--name", "nowhere"])
        .says("no restore point");
    site.source
        .sql("SELECT pg_create_restore_point('twice') FROM generate_series(1, 2)");
    site.await_archived(&site.source, &mut archiver);
    site.refuses(&["--name", "twice"])
        .says("choose one with --lsn");
    let plan = site
        .command("restore --dry-run --latest")
        .option("--backup", first.id())
        .json();
    assert!(plan["backup"] == first.id() && plan["recovery"].is_object());
}

#[test]
fn a_time_on_an_idle_database_works_and_idleness_costs_few_objects() {
    let site = Site::of(shop(bounded()));
    site.take();
    trade(&site.source);
    let mut archiver = site
        .command("archive")
        .option("--source", site.source.dsn())
        .spawn();
    let plan = site
        .command("restore --dry-run")
        .option("--time", site.source.now());
    archiver.wait_until("the time is covered", || plan.run().code == Some(0));
    let time = site.source.now();
    assert_eq!(
        site.recover(&["--time", &time]).contents(),
        site.source.contents()
    );
    let objects = files_under(site.repository().join("wal")).len();
    assert!(objects <= 6, "{objects} objects");
}

#[test]
fn a_copy_stays_shut_if_its_wal_is_short_and_leaves_no_target_for_its_own_standbys() {
    let (mut site, archiver) = Site::archived(bounded());
    drop(archiver);
    site.source.sql("ALTER SYSTEM SET max_connections = 40");
    site.source.restart();
    let mut archiver = site.start_archiver(&site.source);
    for _ in 0..3 {
        trade(&site.source);
        site.source.sql("SELECT pg_switch_wal()");
    }
    site.await_archived(&site.source, &mut archiver);

    let short = site.fresh_directory();
    site.restore(&short).succeeds();
    let segments = files_under(short.join("pg_wal"));
    std::fs::remove_file(segments.iter().max().unwrap()).unwrap();
    let log = Postgres::try_start_restored(&short, &[]).unwrap_err();
    assert!(
        log.contains("before configured recovery target") && !log.contains("ready to accept"),
        "{log}"
    );

    let mut copy = site.recover(&[]);
    copy.restart();
    let standby = copy.standby();
    trade(&copy);
    standby.catch_up_with(&copy);
    assert_eq!(standby.sql("SELECT pg_is_in_recovery()"), "t");
}

#[test]
fn a_tablespace_made_after_the_backup_is_replayed_inside_the_copy() {
    for major in [14, 18] {
        let (mut site, mut archiver) = Site::archived(bounded().major(major));
        let location = site.scratch.directory("space");
        site.source.sql(&format!(
            "CREATE TABLESPACE space LOCATION '{}'; ALTER TABLE orders SET TABLESPACE space",
            text(&location)
        ));
        site.await_archived(&site.source, &mut archiver);
        let expected = site.source.contents();
        site.source.stop();
        std::fs::remove_dir_all(&location).unwrap();

        let mut copy = site.recover(&[]);
        copy.crash();
        copy.restart();
        assert_eq!(copy.contents(), expected);
        assert!(!location.exists());
    }
}

#[test]
fn after_a_restore_replaces_the_source_each_time_finds_its_own_timeline() {
    let (mut site, mut archiver) = Site::archived(bounded());
    trade(&site.source);
    let fork = site.source.now();
    trade(&site.source);
    site.take();
    trade(&site.source);
    let (abandoned, at_abandoned) = (site.source.now(), site.source.contents());
    site.await_archived(&site.source, &mut archiver);
    archiver.terminate().expect_code(0);
    site.source.stop();
    let uncovered = jiff::Timestamp::now().to_string();

    let second = site.recover(&["--time", &fork]);
    let mut archiver = site.start_archiver(&second);
    second.sql("DELETE FROM orders WHERE id % 2 = 0");
    let (later, at_later) = (second.now(), second.contents());
    trade(&second);
    site.await_archived(&second, &mut archiver);

    assert_eq!(site.windows().len(), 2);
    site.refuses(&["--time", &uncovered])
        .says("timeline 1, which the source was on then");
    site.command("expire --keep-last 1 --grace 0s").succeeds();
    assert_eq!(site.recover(&[]).contents(), second.contents());
    assert_eq!(site.recover(&["--time", &later]).contents(), at_later);
    let third = site.recover(&["--time", &abandoned]);
    assert_eq!(third.contents(), at_abandoned);
    assert_eq!(
        third.sql("CHECKPOINT; SELECT timeline_id FROM pg_control_checkpoint()"),
        "3"
    );
}

#[test]
fn a_standbys_backup_and_wal_recover_through_its_promotion_and_overwrite_a_copy() {
    let mut site = Site::of(shop(bounded()));
    site.store = site.store.with("PGTHAW_PASSPHRASE", "secret");
    let standby = site.source.standby();
    let mut archiver = site.start_archiver(&standby);
    trade(&site.source);
    standby.catch_up_with(&site.source);
    site.take_from(&standby);
    site.source
        .sql("SELECT pg_create_restore_point('tell-tale'); DELETE FROM orders WHERE id = 77");
    standby.catch_up_with(&site.source);
    standby.promote();
    trade(&standby);
    site.await_archived(&standby, &mut archiver);

    let mut copy = site.recover(&["--name", "tell-tale"]);
    assert_eq!(copy.sql("SELECT count(*) FROM orders WHERE id = 77"), "1");
    copy.stop();
    site.restore(copy.data_directory())
        .arg("--overwrite")
        .succeeds();
    assert_eq!(
        Postgres::start_restored(copy.data_directory()).contents(),
        standby.contents()
    );
}

#[test]
fn a_copy_that_forgets_its_target_still_ends_there() {
    let (site, mut archiver) = Site::archived(bounded());
    site.await_archived(&site.source, &mut archiver);
    let at_backup = site.source.contents();
    let end_of_backup = site.list()[0]["endLsn"].as_str().unwrap().to_owned();
    let script =
        "DELETE FROM orders WHERE id > 9; SELECT pg_current_wal_insert_lsn(); DROP TABLE orders";
    let before_the_drop = site.source.sql(script);
    site.await_archived(&site.source, &mut archiver);
    assert_eq!(
        site.recover(&["--lsn", &end_of_backup]).contents(),
        at_backup
    );

    let data = site.fresh_directory();
    site.restore(&data)
        .option("--lsn", before_the_drop)
        .succeeds();
    // As a server does before the checkpoint that ends recovery, in which it may be killed.
    std::fs::remove_file(data.join("recovery.signal")).unwrap();
    assert_eq!(
        Postgres::start_restored(data).sql("SELECT count(*) FROM orders"),
        "9"
    );
}

#[test]
fn a_time_has_the_prepared_transactions_of_that_time_though_the_backup_allowed_none() {
    let (mut site, mut archiver) = Site::archived(bounded());
    site.source
        .sql("ALTER SYSTEM SET max_prepared_transactions = 2");
    site.source.restart();
    site.source.sql(
        "BEGIN; DELETE FROM orders WHERE id = 1; PREPARE TRANSACTION 'dropped';
         DELETE FROM orders WHERE id = 2; ROLLBACK PREPARED 'dropped';
         BEGIN; DELETE FROM orders WHERE id = 3; PREPARE TRANSACTION 'open'",
    );
    let time = site.source.now();
    site.source.sql("COMMIT PREPARED 'open'");
    site.await_archived(&site.source, &mut archiver);
    assert_eq!(
        site.recover(&["--time", &time])
            .sql("SELECT gid FROM pg_prepared_xacts"),
        "open"
    );
}
