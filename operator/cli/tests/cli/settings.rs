//! A started copy does not act as production.

use std::fs;

use pgthaw_testkit::{Postgres, Scratch, files_under, give_to_test_user};

use crate::support::{Site, assert_right, shop, text, trade};

#[test]
fn a_copy_neither_archives_nor_subscribes_nor_waits_for_standbys() {
    let scratch = Scratch::new();
    let archive = scratch.directory("archive");
    let builder = Postgres::builder()
        .setting("archive_mode", "on")
        .setting("archive_command", &format!("cp %p {}/%f", text(&archive)));
    let mut site = Site::of(shop(builder));
    let publisher = Postgres::builder().setting("wal_level", "logical").start();
    publisher.sql("CREATE TABLE feed (n int); CREATE PUBLICATION feed FOR TABLE feed");
    site.source.sql(&format!(
        "CREATE TABLE feed (n int);
         CREATE SUBSCRIPTION feed CONNECTION '{}' PUBLICATION feed WITH (copy_data = false);
         ALTER SYSTEM SET synchronous_standby_names = 'absent';
         ALTER SYSTEM SET recovery_target_name = 'stale';
         ALTER SYSTEM SET work_mem = '7MB';",
        publisher.dsn()
    ));
    let taken = site.take();
    site.source.stop();
    let archived = files_under(&archive);
    assert!(!archived.is_empty());

    let data = site.scratch.join("data");
    let result = site.restore(&data).json();
    for setting in [
        "archive_mode",
        "synchronous_standby_names",
        "max_logical_replication_workers",
    ] {
        let neutralised = result["neutralised"].as_array().unwrap();
        assert!(
            neutralised.contains(&setting.into()),
            "{setting} is not in {result}"
        );
    }
    let mut copy = assert_right(&data, &taken.contents);
    copy.restart();
    assert_eq!(copy.sql("SHOW synchronous_standby_names"), "");
    assert_eq!(copy.sql("SHOW max_logical_replication_workers"), "0");
    assert_eq!(copy.sql("SHOW work_mem"), "7MB");
    trade(&copy);
    copy.sql("SELECT pg_switch_wal()");
    // A clean shutdown archives all that is pending.
    copy.stop();
    assert_eq!(files_under(&archive), archived);
}

#[test]
fn a_copy_of_a_delayed_standby_opens_for_writes_and_loads_no_stale_page_list() {
    let site = Site::new();
    let standby = site.source.standby();
    standby.catch_up_with(&site.source);
    standby.sql("ALTER SYSTEM SET recovery_min_apply_delay = '1d'; ALTER SYSTEM SET primary_slot_name = 'taken'");
    let list = standby.data_directory().join("autoprewarm.blocks");
    fs::write(&list, "<<0>>\n").unwrap();
    give_to_test_user(list);
    let taken = site.take_from(&standby);

    let copy = site.assert_restores(&taken);
    assert!(!copy.data_directory().join("autoprewarm.blocks").exists());
    assert_eq!(copy.sql("SELECT pg_is_in_recovery()"), "f");
    assert_eq!(
        copy.sql("SHOW primary_conninfo; SHOW primary_slot_name"),
        ""
    );
}

#[test]
fn a_source_that_keeps_its_configuration_elsewhere_restores_to_a_server_that_starts() {
    let mut site = Site::new();
    site.source.stop();
    let data = site.source.data_directory();
    let etc = site.scratch.directory("etc");
    let files = [
        ("config_file", "postgresql.conf"),
        ("hba_file", "pg_hba.conf"),
        ("ident_file", "pg_ident.conf"),
    ];
    let settings = files.map(|(setting, name)| {
        fs::rename(data.join(name), etc.join(name)).unwrap();
        format!("{setting}={}", text(&etc.join(name)))
    });
    let conf = etc.join("postgresql.conf");
    let archiving = "archive_mode = on\narchive_command = 'true'\n";
    fs::write(&conf, fs::read_to_string(&conf).unwrap() + archiving).unwrap();
    let debian =
        Postgres::try_start_restored(data, &settings.each_ref().map(String::as_str)).unwrap();
    let taken = site.take_from(&debian);

    let data = site.restored(taken.id());
    // Who may connect is the user's to say; all else must be there.
    let hba = settings[1].as_str();
    let copy = Postgres::try_start_restored(&data, &[hba]).unwrap();
    assert_eq!(copy.contents(), taken.contents);
    assert!(data.join("pg_hba.conf").exists());

    drop(copy);
    let as_the_source = settings.each_ref().map(String::as_str);
    let copy = Postgres::try_start_restored(&data, &as_the_source).unwrap();
    assert_eq!(copy.sql("SHOW archive_mode"), "off");
}

#[test]
fn a_copy_never_runs_on_the_directory_that_the_sources_configuration_names() {
    let mut site = Site::new();
    let data = site.source.data_directory().to_owned();
    let conf = data.join("postgresql.conf");
    let pinned = format!(
        "{}\ndata_directory = '{}'\n",
        fs::read_to_string(&conf).unwrap(),
        text(&data)
    );
    fs::write(&conf, pinned).unwrap();
    let taken = site.take();
    site.source.restart();

    let restored = site.restored(taken.id());
    let copy = Postgres::start_restored(&restored);
    assert_eq!(copy.sql("SHOW data_directory"), text(&restored));
}
