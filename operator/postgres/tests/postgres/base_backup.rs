//! Base backups of real servers, proved by starting them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, symlink};

use pgthaw_postgres::{BackupEvent, BaseBackupOptions, DataPath, Error, Timeline, amend_manifest};
use pgthaw_testkit::{MAJORS, Postgres, Scratch, verify_backup};

use crate::support::{Copy, assert_fails, connect, has_file_named};

#[tokio::test]
async fn every_major_is_copied_with_its_tablespaces_and_recovers_on_a_new_timeline() {
    for major in MAJORS {
        let scratch = Scratch::new();
        let location = scratch.directory("space").display().to_string();
        let server = Postgres::builder()
            .major(major)
            .file("autoprewarm.blocks", "<<0>>\n")
            .start();
        server.sql(&format!(
            "CREATE TABLESPACE outside LOCATION '{location}';
             SET allow_in_place_tablespaces = on;
             CREATE TABLESPACE in_place LOCATION '';
             CREATE TABLE a TABLESPACE outside AS SELECT generate_series(1, 20000);
             CREATE TABLE b TABLESPACE in_place AS SELECT generate_series(1, 20000);"
        ));
        let source = server.data_directory();
        fs::write(source.join(OsStr::from_bytes(b"not \xFF text")), "x").unwrap();
        fs::write(source.join("left.out"), "x").unwrap();
        symlink("nowhere", source.join("a_link")).unwrap();

        let facts = connect(&server).await.server().clone();
        assert_eq!(facts.system_id.to_string(), server.system_id());
        assert_eq!(
            (facts.major, facts.timeline, facts.in_recovery),
            (major, Timeline(1), false)
        );
        assert_eq!(
            (facts.block_size, facts.wal_segment_size.bytes()),
            (8192, 1 << 20)
        );

        let copy = Copy::of(&server).await;
        let locations: Vec<_> = copy.tablespaces.iter().map(|t| &t.location).collect();
        assert_eq!(locations, [&location]);
        assert!((15 << 20..40 << 20).contains(&copy.estimated_bytes));
        assert!(copy.end.checksum_failures.is_empty());
        assert!(matches!(&copy.end.warnings[..], [only] if only.contains("a_link")));
        assert!(copy.read("backup_label").contains("LABEL: it's a test\n"));

        fs::remove_file(copy.data.join("left.out")).unwrap();
        amend_manifest(&copy.data, &[DataPath::new("left.out").unwrap()]).unwrap();
        let prepared = copy.prepare(None);
        assert!(prepared.notes.is_empty(), "{prepared:?}");
        assert!(!has_file_named(&copy.data, "autoprewarm.blocks"));
        verify_backup(&copy.data);
        let restored = Postgres::start_restored(&copy.data);
        assert_eq!(restored.contents(), server.contents());
        assert_eq!(connect(&restored).await.server().timeline, Timeline(2));
    }
}

#[tokio::test]
async fn a_standby_is_copied_into_a_server_that_takes_writes() {
    let primary = Postgres::start();
    let standby = primary.standby();
    primary.sql("CREATE TABLE t AS SELECT generate_series(1, 1000)");
    standby.catch_up_with(&primary);
    let copy = Copy::of(&standby).await;
    let neutralised = copy.prepare(None).neutralised;
    for name in ["primary_conninfo", "standby.signal"] {
        assert!(
            neutralised.iter().any(|entry| entry.name == name),
            "{neutralised:?}"
        );
    }
    let restored = Postgres::start_restored(&copy.data);
    assert_eq!(
        restored.sql("INSERT INTO t VALUES (0); SELECT count(*) FROM t"),
        "1001"
    );
}

#[tokio::test]
async fn a_page_that_fails_its_checksum_is_traced_to_its_file() {
    for major in [14, 18] {
        let server = Postgres::builder().major(major).start();
        server.sql("CREATE TABLE t AS SELECT generate_series(1, 5000); CHECKPOINT");
        let table = server.relation_file("t");
        let file = File::options().write(true).open(&table).unwrap();
        for page in [0, 1, file.metadata().unwrap().len() / 8192 - 1] {
            file.write_all_at(b"damage", page * 8192 + 8000).unwrap();
        }
        let expected = table.strip_prefix(server.data_directory()).unwrap();
        assert_eq!(
            Copy::of(&server).await.end.checksum_failures,
            [expected.to_str().unwrap()]
        );
    }
}

async fn outcome_of_backup(server: &Postgres, once_started: impl FnOnce()) -> Result<(), Error> {
    let mut backup = connect(server)
        .await
        .base_backup(BaseBackupOptions::default())
        .await?;
    once_started();
    while !matches!(backup.next().await?, BackupEvent::End(_)) {}
    Ok(())
}

#[tokio::test]
async fn a_backup_that_is_torn_or_cut_off_never_ends_well() {
    // The big file keeps the server, which sends pg_control last, waiting for the reader.
    let server = Postgres::builder()
        .file("ballast", vec![0; 64 << 20])
        .start();
    let control = server.data_directory().join("global/pg_control");
    let tear = || {
        File::options()
            .write(true)
            .open(control)
            .unwrap()
            .write_all_at(b"torn", 24)
            .unwrap()
    };
    let torn = assert_fails(
        outcome_of_backup(&server, tear).await,
        "TornControlFile",
        "again",
    );

    let cut = || drop(server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_replication"));
    let cut_off = outcome_of_backup(&server, cut).await.unwrap_err();
    assert!(!torn.is_permanent() && !cut_off.is_permanent(), "{cut_off}");
}
