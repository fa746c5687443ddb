//! Mistakes get an error that names the cause, and change nothing.

use std::fs;

use pgthaw_testkit::{Authority, Port, Postgres, Scratch, Store};

use crate::support::{PERMANENT, RETRYABLE, Site, USAGE, pgthaw, shop, snapshot, text};

#[test]
fn mistakes_on_the_command_line_are_usage_errors() {
    let scratch = Scratch::new();
    let store = Store::directory(scratch.join("repository"));
    let restore = pgthaw().restore(&store, scratch.join("data"));
    for (command, culprit) in [
        (pgthaw().on("backup", &store), "--source"),
        (pgthaw().on("restore", &store), "--to"),
        (pgthaw().arg("list"), "--repo"),
        (restore.option("--jobs", "0"), "--jobs"),
        (restore.option("--tablespace", "/only/one"), "--tablespace"),
    ] {
        command.run().expect_code(USAGE).says(culprit);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_url_or_connection_string_that_makes_no_sense_is_refused_without_its_password() {
    let scratch = Scratch::new();
    let store = Store::directory(scratch.join("repository"));
    let closed = Port::reserve();
    for (command, hint) in [
        (
            pgthaw().on("list", &Store::at("ftp://127.0.0.1/backups")),
            "s3://",
        ),
        (
            pgthaw().backup(&store, "postgresql://me:hunter2@127.0.0.1:no/db"),
            "port",
        ),
        (
            pgthaw().backup(
                &store,
                &format!("host=127.0.0.1 port={closed} password=hunter2 sslmode=maybe"),
            ),
            "sslmode",
        ),
    ] {
        let outcome = command.run();
        assert!(matches!(outcome.code, Some(USAGE | PERMANENT)), "{outcome}");
        outcome.says(hint).never_says("hunter2");
    }
}

#[test]
fn help_does_not_show_the_secrets_in_its_environment() {
    let secret = "host=127.0.0.1 password=hunter2";
    for subcommand in ["backup", "restore"] {
        let help = pgthaw().arg(subcommand).arg("--help");
        help.env("PGTHAW_SOURCE", secret)
            .env("PGTHAW_STANDBY", secret)
            .succeeds()
            .never_says("hunter2");
    }
}

#[test]
fn a_source_that_refuses_is_explained_and_nothing_is_published() {
    let builder = Postgres::builder()
        .tls(&Authority::new())
        .hba("host replication copier 127.0.0.1/32 scram-sha-256")
        .hba("host replication barred 127.0.0.1/32 reject");
    let site = Site::of(shop(builder));
    site.source
        .sql("CREATE ROLE copier LOGIN REPLICATION PASSWORD 'right'; CREATE ROLE reader LOGIN");
    let first = site.take();
    let (closed, stranger) = (Port::reserve(), Authority::new());
    let untrusted = format!(
        "sslmode=verify-full sslrootcert={}",
        text(stranger.certificate())
    );
    for (change, code, cause) in [
        (
            format!("port={closed}"),
            RETRYABLE,
            closed.to_string().as_str(),
        ),
        ("user=copier".into(), PERMANENT, "password"),
        ("user=barred".into(), PERMANENT, "pg_hba.conf"),
        ("user=reader".into(), PERMANENT, "REPLICATION"),
        (untrusted, PERMANENT, "certificate"),
    ] {
        let dsn = format!("{} password=hunter2 {change}", site.source.dsn());
        let backup = pgthaw()
            .backup(&site.store, &dsn)
            .env("PGTHAW_LOG", "trace");
        backup
            .run()
            .expect_code(code)
            .says(cause)
            .never_says("hunter2");
    }
    assert_eq!(site.ids(), [first.id()]);
}

#[test]
fn a_source_without_room_for_a_backup_names_the_setting() {
    for (setting, value) in [("max_wal_senders", "1"), ("max_replication_slots", "0")] {
        let site = Site::of(Postgres::builder().setting(setting, value).start());
        let outcome = site.backup().run();
        assert!(
            matches!(outcome.code, Some(RETRYABLE | PERMANENT)),
            "{outcome}"
        );
        outcome.says(setting);
    }
}

#[test]
fn reading_a_repository_that_is_not_there_creates_nothing() {
    let scratch = Scratch::new();
    let store = Store::directory(scratch.join("typo"));
    for command in [
        pgthaw().on("list", &store),
        pgthaw().restore(&store, scratch.join("data")),
    ] {
        command.run().expect_code(PERMANENT).says(&store.url);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn an_unknown_backup_is_refused() {
    let site = Site::new();
    let taken = site.take();
    let other = if taken.id().ends_with('1') { '2' } else { '1' };
    let unknown = format!("{}{other}", &taken.id()[..taken.id().len() - 1]);
    let data = site.scratch.join("data");
    site.restore(&data)
        .option("--backup", &unknown)
        .run()
        .expect_code(PERMANENT)
        .says(&unknown);
    assert!(!data.exists());
}

#[test]
fn a_repository_that_has_lost_its_catalog_is_not_started_afresh() {
    let site = Site::new();
    site.take();
    fs::remove_dir_all(site.repository().join("catalog")).unwrap();
    let before = snapshot(site.repository());
    for command in [site.backup(), site.restore(&site.scratch.join("data"))] {
        command.run().expect_code(PERMANENT).says("catalog");
    }
    assert!(
        snapshot(site.repository()) == before,
        "the repository changed"
    );
}
