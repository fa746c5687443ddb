//! What a restored directory inherits, judged by the server that starts on it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pgthaw_postgres::{DataPath, Prepared, RecoveryPlan, amend_manifest, prepare_recovery};
use pgthaw_testkit::{
    Postgres, Scratch, command, files_under, for_seeds, give_to_test_user, postgres_program, run,
    verify_backup,
};

use crate::support::{Copy, assert_fails, awkward_text, dsn, jumble};

fn names(prepared: &Prepared) -> Vec<&str> {
    let mut names: Vec<_> = prepared
        .neutralised
        .iter()
        .map(|n| n.name.as_str())
        .collect();
    names.sort();
    names
}

// A dropped stream hangs up on the runtime, which must be free while this waits for a shutdown.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_copy_starts_cut_off_from_everything_its_source_was_tied_to() {
    for major in [14, 18] {
        let source = Postgres::builder()
            .major(major)
            .setting("max_prepared_transactions", "3")
            .start();
        let production = Scratch::new();
        let theirs = production.path().display();
        let included = production.file("site.conf", "work_mem = 77MB");
        let copy = Copy::of(&source).await;
        copy.append(
            "postgresql.conf",
            &format!(
                "Data_Directory '{}'\r\n\
                 hba_file = '{theirs}/pg_hba.conf' # a comment\n\
                 external_pid_file = '{theirs}/pid'\n\
                 include '{theirs}/site.conf'\n\
                 include 'absent.conf'\n\
                 include_if_exists 'absent.conf'\n\
                 include_dir 'conf.d'\n\
                 recovery_end_command = 'touch {theirs}/hunter2'\n\
                 max_prepared_transactions = 0\n\
                 ssl = on",
                source.data_directory().display()
            ),
        );
        let archive = format!("ARCHIVE_MODE = always\narchive_command = 'cp %p {theirs}/%f'\n");
        copy.append(
            "conf.d/1.conf",
            &(archive + "primary_slot_name = theirs\ninclude '../more'\n"),
        );
        copy.append(
            "conf.d/2.conf",
            "primary_slot_name = ''\nrecovery_min_apply_delay = 0ms\n",
        );
        copy.append("conf.d/3.conf.off", "restore_command = 'false'\n");
        copy.append(
            "more",
            &format!("logging_collector on\nlog_directory '{theirs}'\n"),
        );
        let by_hand =
            "synchronous_standby_names = '*'\nrecovery_target_name = 'old'\nwork_mem = 5MB";
        copy.append("postgresql.auto.conf", by_hand);
        let added = [
            "conf.d/1.conf",
            "conf.d/2.conf",
            "conf.d/3.conf.off",
            "more",
        ];
        amend_manifest(&copy.data, &added.map(|p| DataPath::new(p).unwrap())).unwrap();

        let prepared = copy.prepare(None);
        let expected = "archive_command archive_mode data_directory external_pid_file hba_file \
                        log_directory max_logical_replication_workers recovery_end_command \
                        recovery_target_name synchronous_standby_names";
        assert_eq!(names(&prepared).join(" "), expected);
        assert_eq!(prepared.notes.len(), 4, "{:?}", prepared.notes);
        assert!(!format!("{prepared:?}").contains("hunter2"));
        verify_backup(&copy.data);

        let mut restored = Postgres::start_restored(&copy.data);
        let settings = "CREATE TABLE t (); SHOW work_mem; SHOW max_logical_replication_workers; \
                        SHOW max_prepared_transactions; SHOW data_directory";
        assert_eq!(
            restored.sql(settings),
            format!("5MB\n0\n3\n{}", copy.data.display())
        );
        assert_eq!(files_under(production.path()), [included]);

        let second = Copy::of(&restored).await;
        restored.stop();
        let again = second.prepare(None);
        assert_eq!((names(&again), &again.notes), (vec![], &vec![]));
        let lines = |copy: &Copy| copy.read("postgresql.auto.conf").lines().count();
        assert_eq!(lines(&second), lines(&copy));
        let restored_again = Postgres::start_restored(&second.data);
        assert_eq!(restored_again.sql("SELECT count(*) FROM t"), "0");
    }
}

#[tokio::test]
async fn a_backup_without_configuration_files_starts_and_trusts_nobody() {
    let source = Postgres::builder()
        .setting("max_connections", "120")
        .start();
    let copy = Copy::of(&source).await;
    for name in [
        "postgresql.conf",
        "pg_hba.conf",
        "pg_ident.conf",
        "postgresql.auto.conf",
    ] {
        fs::remove_file(copy.data.join(name)).unwrap();
    }
    assert_eq!(copy.prepare(None).notes.len(), 4);
    verify_backup(&copy.data);

    // The test kit logs in as `postgres`, whoever runs it, so only that login is added.
    let rules = format!("local all postgres trust\n{}", copy.read("pg_hba.conf"));
    fs::write(copy.data.join("pg_hba.conf"), rules).unwrap();
    let restored = Postgres::start_restored(&copy.data);
    let methods =
        "SELECT string_agg(auth_method, ' ') FROM pg_hba_file_rules WHERE line_number > 1";
    assert_eq!(
        restored.sql(methods),
        "peer peer scram-sha-256 scram-sha-256"
    );
    assert_eq!(restored.sql("SHOW max_connections"), "120");
}

#[tokio::test]
async fn a_standby_follows_its_primary_with_a_password_that_needs_quoting() {
    let primary = Postgres::builder()
        .setting("wal_keep_size", "1GB")
        .hba("host replication follower 127.0.0.1/32 scram-sha-256")
        .start();
    primary.sql(r"CREATE USER follower REPLICATION PASSWORD 'it''s a \ #'");
    let copy = Copy::of(&primary).await;
    let login = format!(r"{} user=follower password='it\'s a \\ #'", primary.dsn());
    copy.prepare(Some(&dsn(&login)));
    let file = copy.data.join("postgresql.auto.conf").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    let standby = Postgres::start_restored(&copy.data);
    primary.sql("CREATE TABLE t AS SELECT 7");
    standby.catch_up_with(&primary);
    assert_eq!(standby.sql("SELECT *, pg_is_in_recovery() FROM t"), "7|t");
}

#[test]
fn whatever_the_files_hold_the_server_reads_safe_and_exact_values() {
    let source = Postgres::start();
    let control_file = fs::read(source.data_directory().join("global/pg_control")).unwrap();
    let lines = [
        "archive_command = 'a''b\\'c' # d'\n",
        "Archive_Command x\r\n",
        "archive_command=''\n",
        "#archive_command = ''\n",
        "archive_command = '\\170'\n",
        "data_directory '/nowhere'\n",
        "include 'postgresql.conf'\n",
        "include 'other'\n",
        "INCLUDE_DIR 'd'\n",
        "include '../x'\n",
        "'\n",
        "archive_command = 'open\n",
        "= é\n",
        "primary_conninfo 'host=old'\n",
        "\n",
    ];
    for_seeds(60, |rng| {
        let data = Scratch::new();
        data.directory("d");
        for name in [
            "postgresql.conf",
            "postgresql.auto.conf",
            "other",
            "d/a.conf",
        ] {
            data.file(name, jumble(rng, &lines, 6));
        }
        let password = awkward_text(rng);
        let password = utf8_percent_encode(&password, NON_ALPHANUMERIC);
        let primary = dsn(&format!("postgres://u:{password}@127.0.0.1"));
        let plan = RecoveryPlan {
            major: source.major(),
            standby: Some(&primary),
            timeline: None,
            last_record: None,
            later_limits: Default::default(),
            makes_tablespace: false,
            control_file: &control_file,
        };
        prepare_recovery(data.path(), &plan).unwrap();
        files_under(data.path()).iter().for_each(give_to_test_user);
        let show = |name| {
            let mut server = command(postgres_program(source.major(), "postgres"));
            run(server
                .args(["-C", name, "-c", "archive_mode=on", "-D"])
                .arg(data.path()))
        };
        assert_eq!(show("archive_command"), "");
        assert_eq!(show("primary_conninfo"), primary.to_conninfo());
    });
}

#[tokio::test]
async fn a_damaged_manifest_is_refused_and_left_as_it_is() {
    let copy = Copy::of(&Postgres::start()).await;
    let sound = copy.read("backup_manifest");
    amend_manifest(&copy.data, &[]).unwrap();
    assert!(copy.read("backup_manifest") == sound);
    for damaged in [
        sound.replacen("base/", "case/", 1),
        sound[..sound.len() / 2].into(),
    ] {
        fs::write(copy.data.join("backup_manifest"), &damaged).unwrap();
        assert_fails(
            amend_manifest(&copy.data, &[]),
            "InvalidFile",
            "backup_manifest",
        );
        assert!(copy.read("backup_manifest") == damaged);
    }
}

#[tokio::test]
async fn missing_access_rules_are_reported_rather_than_skipped() {
    let copy = Copy::of(&Postgres::builder().major(16).start()).await;
    copy.append(
        "pg_hba.conf",
        "include \"pg_ident.conf\" # present\ninclude_dir absent\n",
    );
    let notes = copy.prepare(None).notes;
    assert!(
        matches!(&notes[..], [only] if only.contains("pg_hba.conf")),
        "{notes:?}"
    );
    assert!(copy.read("pg_hba.conf").ends_with("\ninclude_dir absent\n"));
}
