//! Chains of backups restore at every link, on every supported PostgreSQL.

use pgthaw_testkit::{Authority, Postgres};
use serde_json::Value;

use crate::support::{Site, Taken, assert_right, number, pgthaw, shop, trade};

/// Full from the primary, then increments from the primary and from its standby.
fn chain_restores_on(major: u32) {
    let site = Site::of(shop(Postgres::builder().major(major)));
    let standby = site.source.standby();
    let full = site.take();
    assert_eq!(full.result["kind"], "full");
    assert_eq!(full.result["postgresMajor"], major);
    assert_eq!(full.result["systemId"], site.source.system_id());

    trade(&site.source);
    site.source.sql("CREATE DATABASE later");
    site.source.sql_in(
        "later",
        "CREATE TABLE t AS SELECT generate_series(1, 1000) AS n",
    );
    let second = site.take();
    assert_eq!(second.result["kind"], "incremental");
    assert_eq!(second.result["parent"], full.id());
    assert_eq!(second.result["fromStandby"], false);

    trade(&site.source);
    site.source
        .sql("DROP DATABASE later; VACUUM FULL orders; CHECKPOINT");
    standby.catch_up_with(&site.source);
    let third = site.take_from(&standby);
    assert_eq!(third.result["parent"], second.id());
    assert_eq!(third.result["fromStandby"], true);

    site.assert_restores(&second);
    let restored = site.assert_restores(&third);
    trade(&restored);
    assert_eq!(
        restored.sql("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"),
        "00000002"
    );
}

#[test]
fn a_chain_restores_on_postgres_14() {
    chain_restores_on(14);
}

#[test]
fn a_chain_restores_on_postgres_15() {
    chain_restores_on(15);
}

#[test]
fn a_chain_restores_on_postgres_16() {
    chain_restores_on(16);
}

#[test]
fn a_chain_restores_on_postgres_17() {
    chain_restores_on(17);
}

#[test]
fn a_chain_restores_on_postgres_18() {
    chain_restores_on(18);
}

#[test]
fn an_increment_stores_little_and_the_newest_restores_by_default_writing_each_byte_once() {
    let site = Site::new();
    let full = site.take();
    trade(&site.source);
    let newest = site.take();
    assert!(number(&newest.result, "storedBytes") < number(&full.result, "storedBytes") / 4);

    let target = site.scratch.join("data");
    let result = site.restore(&target).json();
    assert_eq!(result["backup"], newest.id());
    assert_eq!(result["writeEfficiency"], 1.0);
    let fetch_efficiency = result["fetchEfficiency"].as_f64().unwrap();
    assert!(
        0.5 < fetch_efficiency && fetch_efficiency <= 1.0,
        "{result}"
    );
    assert_right(&target, &newest.contents);
    site.assert_restores(&full);
}

#[test]
fn a_full_backup_can_be_asked_for() {
    let site = Site::new();
    site.take();
    let again = site.backup().arg("--full").json();
    assert_eq!(
        (&again["kind"], &again["parent"]),
        (&"full".into(), &Value::Null)
    );
}

#[test]
fn an_idle_standby_gives_two_backups_that_share_a_start() {
    let site = Site::of(shop(Postgres::builder().initdb_arg("--wal-segsize=16")));
    let standby = site.source.standby();
    standby.catch_up_with(&site.source);
    let first = site.take_from(&standby);
    trade(&site.source);
    standby.catch_up_with(&site.source);
    // A standby's backup ends at the last change that it wrote out, not at the last it replayed.
    standby.sql("CHECKPOINT");
    let second = site.take_from(&standby);
    assert_eq!(second.result["startLsn"], first.result["startLsn"]);
    site.assert_restores(&first);
    site.assert_restores(&second);
}

#[test]
fn any_number_of_jobs_gives_the_same_database() {
    let site = Site::new();
    site.backup().option("--jobs", "1").succeeds();
    trade(&site.source);
    site.backup().option("--jobs", "7").succeeds();
    for jobs in ["1", "16"] {
        let target = site.scratch.join(jobs);
        site.restore(&target)
            .option("--jobs", jobs)
            .arg("--no-sync")
            .succeeds();
        assert_right(&target, &site.source.contents());
    }
}

#[test]
fn a_repeated_request_returns_the_backup_that_it_made() {
    let site = Site::new();
    let request = |token| site.backup().option("--request-id", token).json()["id"].clone();
    let (monday, tuesday) = (request("monday"), request("tuesday"));
    assert_ne!(monday, tuesday);
    assert_eq!(request("monday"), monday);
    assert_eq!(site.list().len(), 2);
}

#[test]
fn backups_that_run_at_once_are_both_kept() {
    let site = Site::new();
    let backup = site.backup().option("--output", "json");
    let results = [backup.spawn(), backup.spawn()].map(|run| run.wait().expect_code(0).json());
    assert_eq!(site.list().len(), 2);
    for result in results {
        site.assert_restores(&Taken {
            result,
            contents: site.source.contents(),
        });
    }
}

#[test]
fn a_role_that_may_only_replicate_backs_up_over_verified_tls() {
    let authority = Authority::new();
    let builder = Postgres::builder()
        .tls(&authority)
        .hba("hostssl replication copier 127.0.0.1/32 scram-sha-256")
        .hba("host all,replication all 127.0.0.1/32 reject");
    let site = Site::of(shop(builder));
    site.source
        .sql("CREATE ROLE copier LOGIN REPLICATION PASSWORD 'hunter2'");
    let uri = format!(
        "postgresql://copier@127.0.0.1:{}?sslmode=verify-full",
        site.source.port()
    );
    let backup = pgthaw()
        .backup(&site.store, &uri)
        .env("PGPASSWORD", "hunter2");
    let result = backup.env("PGSSLROOTCERT", authority.certificate()).json();
    site.assert_restores(&Taken {
        result,
        contents: site.source.contents(),
    });
}
