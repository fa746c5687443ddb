//! Which backup the next one builds on, when the source is no longer the same server.

use pgthaw_testkit::Postgres;

use crate::support::{PERMANENT, Site, Taken, assert_right, shop, trade};

#[test]
fn after_a_failover_the_chain_goes_on_from_the_last_shared_backup() {
    let site = Site::new();
    let standby = site.source.standby();
    let shared = site.take();
    standby.catch_up_with(&site.source);
    standby.promote();
    site.source.sql("DELETE FROM orders WHERE id % 2 = 0");
    let stranded = site.take();

    trade(&standby);
    let next = site.take_from(&standby);
    assert_eq!(next.result["timeline"], 2);
    assert_eq!(next.result["parent"], shared.id());
    site.assert_restores(&next);
    site.assert_restores(&stranded);
}

#[test]
fn a_source_restored_to_an_earlier_point_builds_on_that_point() {
    let site = Site::new();
    let earlier = site.take();
    site.source
        .sql("DELETE FROM orders WHERE id > 100; VACUUM orders");
    site.take();

    let rewound = site.assert_restores(&earlier);
    trade(&rewound);
    site.backup_of(&rewound).succeeds().says(earlier.id());
    assert_eq!(site.list()[2]["parent"], earlier.id());

    let target = site.scratch.join("newest");
    site.restore(&target).succeeds();
    let again = assert_right(&target, &rewound.contents());
    assert_eq!(
        again.sql("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"),
        "00000003"
    );
}

#[test]
fn two_copies_on_the_same_timeline_number_each_restore_as_themselves() {
    let site = Site::new();
    site.take();
    let copies = ["= 0", "= 1"].map(|parity| (site.recover(&[]), parity));
    let backups = copies.map(|(copy, parity)| {
        copy.sql(&format!("DELETE FROM orders WHERE id % 2 {parity}"));
        site.take_from(&copy)
    });
    assert!(backups.iter().all(|taken| taken.result["timeline"] == 2));
    for taken in &backups {
        site.assert_restores(taken);
    }
}

#[test]
fn another_cluster_is_refused_until_confirmed_and_then_starts_its_own_chain() {
    let site = Site::of(shop(Postgres::builder().major(17)));
    let old = site.take();
    let upgraded = shop(Postgres::builder().major(18));
    trade(&upgraded);
    let (old_id, new_id) = (site.source.system_id(), upgraded.system_id());

    let backup = site.backup_of(&upgraded);
    backup
        .run()
        .expect_code(PERMANENT)
        .says(&old_id)
        .says(&format!("--new-cluster {new_id}"));
    backup.arg("--full").run().expect_code(PERMANENT);
    backup
        .option("--new-cluster", &old_id)
        .run()
        .expect_code(PERMANENT);
    assert_eq!(site.ids(), [old.id()]);

    let result = backup.option("--new-cluster", &new_id).json();
    let first = Taken {
        result,
        contents: upgraded.contents(),
    };
    assert_eq!(first.result["kind"], "full");
    trade(&upgraded);
    let second = site.take_from(&upgraded);
    assert_eq!(second.result["parent"], first.id());
    site.assert_restores(&second);
    site.assert_restores(&old);
}

#[test]
fn a_copy_takes_a_timeline_that_no_backup_has_even_if_lower_ones_have_expired() {
    let site = Site::new();
    let first = site.take();
    let next_copy = || site.take_from(&site.recover(&["--backup", first.id()]));
    let second = next_copy();
    assert_eq!(next_copy().result["timeline"], 3);
    site.command("expire")
        .option("--backup", second.id())
        .succeeds();
    assert_eq!(next_copy().result["timeline"], 4);
}

#[test]
fn a_source_that_has_lost_its_history_file_is_told_what_to_put_back() {
    let site = Site::new();
    let promoted = site.source.standby();
    promoted.promote();
    std::fs::remove_file(promoted.data_directory().join("pg_wal/00000002.history")).unwrap();
    site.backup_of(&promoted)
        .run()
        .expect_code(PERMANENT)
        .says("copy 00000002.history");
}
