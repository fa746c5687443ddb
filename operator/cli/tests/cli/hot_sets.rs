//! How a backup gets its hot set, and what a restore does with it.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use pgthaw_testkit::{Postgres, measured, verify_backup};

use crate::sidecar::{Sidecar, sidecar};
use crate::support::{Site, number, pgthaw, shop};
use crate::warmth::{assert_holds, buffered, prewarm, warm_site};

#[test]
fn the_statement_that_a_backup_gives_provides_a_hot_set() {
    let site = Site::new();
    site.source.sql("CREATE ROLE \"Back up\" LOGIN REPLICATION");
    let backup = pgthaw().backup(
        &site.store,
        &format!("{} user='Back up'", site.source.dsn()),
    );
    let without = backup.json();
    assert!(without["hotSet"].is_null());
    let advice = without["hotSetAdvice"].as_str().unwrap();
    site.source.sql(advice.split_once("run: ").unwrap().1);

    let with = backup.json();
    assert_eq!(with["hotSet"]["origin"], "pg_buffercache");
    assert_eq!(
        number(&with["hotSet"], "sizeBytes"),
        8192 * number(&with["hotSet"], "pages")
    );
    assert!(
        pgthaw()
            .on("list", &site.store)
            .succeeds()
            .stdout
            .contains(" s old")
    );
}

#[test]
fn a_role_that_may_only_replicate_gets_autoprewarms_list_if_that_is_fresh() {
    let builder = Postgres::builder().setting("shared_preload_libraries", "pg_prewarm");
    let site = warm_site(builder.hba("host all all all reject"));
    site.source.sql("CREATE EXTENSION pg_prewarm");
    // It is refused while the list from the last start is being loaded.
    pgthaw_testkit::wait_until("a dump", || {
        site.source.try_sql("SELECT autoprewarm_dump_now()").is_ok()
    });
    let (hot, taken) = (buffered(&site.source), site.take());
    assert_eq!(taken.result["hotSet"]["origin"], "autoprewarm");
    let copy = Postgres::start_restored(site.restored(taken.id()));
    pgthaw_testkit::wait_until("autoprewarm", || hot.is_subset(&buffered(&copy)));

    let list = fs::File::open(site.source.data_directory().join("autoprewarm.blocks")).unwrap();
    list.set_modified(SystemTime::now() - Duration::from_secs(90 * 86400))
        .unwrap();
    let stale = site.take();
    assert!(
        stale.result["hotSetAdvice"]
            .as_str()
            .unwrap()
            .contains("pg_hba.conf")
    );
    assert!(
        !site
            .restored(stale.id())
            .join("autoprewarm.blocks")
            .exists()
    );
}

#[test]
fn a_standby_keeps_its_libraries_and_the_switch_leaves_no_list() {
    let site =
        warm_site(Postgres::builder().setting("shared_preload_libraries", "pg_stat_statements"));
    let hot = buffered(&site.source);
    site.take();
    let standby = |name| {
        site.restore(&site.scratch.join(name))
            .option("--standby", site.source.dsn())
    };
    standby("warm").succeeds();
    verify_backup(site.scratch.join("warm"));
    let copy = Postgres::start_restored(site.scratch.join("warm"));
    assert_eq!(
        copy.sql("SHOW shared_preload_libraries"),
        "pg_stat_statements,pg_prewarm"
    );
    assert_eq!(prewarm(&copy).json()["byAutoprewarm"], true);
    assert_holds(&copy, &hot);

    assert!(standby("cold").arg("--no-prewarm").json()["hotSetPages"].is_null());
    verify_backup(site.scratch.join("cold"));
    let copy = Postgres::start_restored(site.scratch.join("cold"));
    assert_eq!(
        copy.sql("SHOW shared_preload_libraries"),
        "pg_stat_statements"
    );
    assert_eq!(prewarm(&copy).json()["loadedPages"], 0);
}

#[test]
fn millions_of_buffers_are_captured_and_listed_in_bounded_memory() {
    // As many as 24 GiB of buffers hold: 60 MB as plain addresses, and six sorted runs.
    const PAGES: u64 = 3 << 20;
    let site = Site::of(shop(Postgres::builder()));
    site.source.sql(&format!(
        "CREATE EXTENSION pg_buffercache;
         ALTER VIEW pg_buffercache RENAME TO real_buffers;
         CREATE VIEW pg_buffercache AS SELECT 5 AS reldatabase, 1663 AS reltablespace,
           20000 + g % 7 AS relfilenode, 0 AS relforknumber, g * 7919 % 100000007 AS relblocknumber,
           g % 6 AS usagecount FROM (SELECT generate_series(1::int8, {PAGES}) AS g) s;
         ALTER EXTENSION pg_buffercache ADD VIEW pg_buffercache"
    ));
    let (_, backup) = measured(&site.backup().command());
    let data = site.scratch.join("data");
    assert_eq!(site.restore(&data).json()["hotSetPages"], PAGES);
    fs::write(data.join("standby.signal"), "").unwrap();
    let place = pgthaw()
        .arg("prewarm")
        .option("--data-dir", &data)
        .arg("--before-start");
    let (said, placing) = measured(&place.option("--shared-buffers", "16GB").command());
    assert!(said.contains("Listed 20"), "{said}");
    assert!(
        backup.peak_bytes < 110 << 20 && placing.peak_bytes < 48 << 20,
        "{backup:?} {placing:?}"
    );

    fs::remove_file(data.join("standby.signal")).unwrap();
    let _copy = Postgres::start_restored(&data);
    let beside = Sidecar::start(sidecar(&data));
    let status = beside.until("a load and a save", |it| it["savedPages"] == PAGES);
    assert_eq!(status["listedPages"], PAGES);
    let process = fs::read_to_string(format!("/proc/{}/status", beside.process.id())).unwrap();
    let peak_kib = process
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    assert!(
        peak_kib.parse::<u64>().unwrap() < 60 << 10,
        "{peak_kib} KiB"
    );
}
