//! `merge`, `expire` and `pin`.

use std::fs;

use pgthaw_testkit::{Fault, Request, files_under, give_to_test_user, size_of_files};

use crate::support::{PERMANENT, Site, assert_right, number, snapshot};

#[test]
fn a_merge_needs_no_source_and_rewrites_only_what_is_worth_it() {
    let mut site = Site::new();
    let first = site.take();
    let newest = [20, 20, 500, 500]
        .map(|one_in| site.next_day(one_in))
        .into_iter()
        .last()
        .unwrap();
    site.source.stop();
    let merged = site.command("merge").json();
    assert!(
        merged["fetchEfficiency"].as_f64() > merged["fetchEfficiencyBefore"].as_f64(),
        "{merged}"
    );
    assert!((1..number(&first.result, "storedBytes")).contains(&number(&merged, "writtenBytes")));
    assert_eq!(site.list()[4]["kind"], "merged");
    assert_eq!(site.command("merge").json()["writtenBytes"], 0);
    site.assert_restores(&newest);
    site.assert_restores(&first);
}

#[test]
fn any_backup_can_go_but_a_pinned_one_and_the_dry_run_is_the_real_plan() {
    let site = Site::new();
    let chain = [0; 4].map(|_| site.next_day(2));
    site.command(&format!("pin --backup {}", chain[1].id()))
        .succeeds();
    let named = format!("expire --backup {}", chain[1].id());
    site.command(&named)
        .run()
        .expect_code(PERMANENT)
        .says("unpin");
    site.command("expire --backup nonsense")
        .run()
        .expect_code(PERMANENT)
        .says("no backup");

    let before = snapshot(site.repository());
    let plan = site
        .command("expire --keep-within 0s --grace 0s --dry-run")
        .json();
    assert!(snapshot(site.repository()) == before);
    let done = site.command("expire --keep-within 0s --grace 0s").json();
    assert_eq!(
        (&plan["backups"], &plan["movedBytes"]),
        (&done["backups"], &done["movedBytes"])
    );
    assert_eq!(site.ids(), [chain[1].id(), chain[3].id()]);
    site.assert_restores(&chain[1]);

    site.command(&format!("unpin --backup {}", chain[1].id()))
        .succeeds();
    let waiting = site.command(&named).json();
    assert!(number(&waiting, "waitingBytes") > 0 && waiting["deletedBytes"] == 0);
    site.command("expire --grace 0s").succeeds();
    let left = size_of_files(site.repository());
    site.assert_restores(&chain[3]);
    let fresh = site.backup().arg("--full").json();
    assert!(
        left < number(&fresh, "storedBytes") * 5 / 4,
        "{left} against {fresh}"
    );
}

#[test]
fn the_leftovers_of_killed_runs_go_and_nothing_else_does() {
    let site = Site::new();
    let taken = site.take();
    let run = site.repository().join(format!("packs/{:032}", 7));
    fs::create_dir(&run).unwrap();
    give_to_test_user(&run);
    for name in ["00000000", "00000001#1"] {
        fs::write(run.join(name), "unlisted").unwrap();
    }
    fs::write(site.repository().join("packs/README"), "not ours").unwrap();
    assert_eq!(site.command("expire --grace 0s").json()["deletedBytes"], 16);
    assert!(!run.exists() && site.repository().join("packs/README").exists());
    site.assert_restores(&taken);
}

#[test]
fn a_lost_backup_does_not_count_as_the_newest() {
    let site = Site::new();
    let sound = site.take();
    let before = files_under(site.repository().join("packs"));
    site.next_day(2);
    files_under(site.repository().join("packs"))
        .iter()
        .filter(|it| !before.contains(it))
        .for_each(|it| fs::remove_file(it).unwrap());
    site.command("expire --keep-last 1 --grace 0s").succeeds();
    site.assert_restores(&sound);
}

#[test]
fn a_backup_and_a_restore_both_outlive_an_expiry_of_what_they_use() {
    let (site, proxy, minio) = Site::behind_proxy();
    let (old, parent) = (site.take(), site.next_day(2));
    site.source.sql("DELETE FROM orders WHERE id < 50");
    let contents = site.source.contents();
    proxy.inject(|request| request.writes("catalog/").then_some(Fault::Hold));
    let mut backup = site.backup().spawn();
    backup.wait_until("its commit", || proxy.faults() > 0);
    let slow = pgthaw_testkit::Proxy::start(minio.address());
    slow.inject(|request| request.reads("packs/").then_some(Fault::Hold));
    let target = site.scratch.join("data");
    let mut restore = crate::support::pgthaw()
        .restore(&slow.route(minio.store("shop")), &target)
        .option("--backup", old.id())
        .spawn();
    restore.wait_until("its first read", || slow.faults() > 0);

    let expire = crate::support::pgthaw().on("expire", &minio.store("shop"));
    expire
        .option("--backup", old.id())
        .option("--backup", parent.id())
        .succeeds();
    proxy.heal();
    slow.heal();
    backup.wait().expect_code(0);
    restore.wait().expect_code(0);
    assert_right(&target, &old.contents);
    expire.option("--grace", "0s").succeeds();
    assert_right(&site.restored(&site.ids()[0]), &contents);
}

#[test]
fn a_wrong_listing_deletes_nothing_and_a_full_store_loses_nothing() {
    let (site, proxy, minio) = Site::behind_proxy();
    site.source.sql("CREATE TABLE bulk AS SELECT 0 AS n, md5(g::text) FROM generate_series(1, 200000) g; VACUUM FREEZE");
    let first = site.take();
    site.source
        .sql("UPDATE bulk SET n = 1 WHERE random() < 0.005; VACUUM FREEZE");
    let chain = [first, site.take()];
    let before = minio.objects();
    for fault in ["catalog/", "index/", "packs/"]
        .map(|it| Fault::OmitFromListing(it.into()))
        .into_iter()
        .chain([Fault::BackdateListing])
    {
        proxy.inject_next(usize::MAX, fault, Request::lists);
        site.command("expire --keep-last 2 --grace 0s").succeeds();
        site.command("verify --quick").succeeds();
        assert!(proxy.take_traffic().faults > 0);
        assert_eq!(minio.objects(), before);
    }
    proxy.inject(|request| request.writes("packs/").then_some(Fault::Status(507)));
    site.command("merge")
        .run()
        .expect_code(PERMANENT)
        .says("507");
    site.command("expire --keep-last 1 --grace 0s")
        .run()
        .expect_code(PERMANENT);
    proxy.heal();
    site.command("verify").succeeds();
    site.command("expire --keep-last 1 --grace 0s").succeeds();
    site.assert_restores(&chain[1]);
}
