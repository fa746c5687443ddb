//! Verification and expiry of archived WAL, and restores that meet damage in it.

use std::fs;

use pgthaw_testkit::{Fault, files_under};

use crate::archiving::bounded;
use crate::support::{PERMANENT, Site, assert_cannot_start, shop, trade};

#[test]
fn damaged_or_missing_wal_is_named_and_never_taken_for_the_end() {
    let (site, mut archiver) = Site::archived(bounded());
    let mut moments = Vec::new();
    for _ in 0..4 {
        trade(&site.source);
        moments.push((site.source.now(), site.source.contents()));
        site.await_archived(&site.source, &mut archiver);
    }
    archiver.kill();
    assert!(site.command("verify").json()["walPieces"].as_u64() >= Some(4));
    let mut pieces = files_under(site.repository().join("wal"));
    pieces.retain(|path| !path.to_str().unwrap().contains('#'));
    pieces.sort();
    let name = |index: usize| {
        pieces[index]
            .strip_prefix(site.repository())
            .unwrap()
            .to_str()
            .unwrap()
    };

    let last = pieces.len() - 1;
    for (index, flipped) in [(last, 30), (last - 1, usize::MAX)] {
        let sound = fs::read(&pieces[index]).unwrap();
        let mut damaged = sound.clone();
        damaged[flipped.min(sound.len() - 1)] ^= 1;
        fs::write(&pieces[index], damaged).unwrap();
        site.command("verify")
            .run()
            .expect_code(PERMANENT)
            .says(name(index));
        let data = site.fresh_directory();
        site.restore(&data)
            .run()
            .expect_code(PERMANENT)
            .says(name(index));
        assert_cannot_start(&data);
        fs::write(&pieces[index], sound).unwrap();
    }
    fs::remove_file(&pieces[last - 1]).unwrap();
    site.command("verify --quick")
        .run()
        .expect_code(PERMANENT)
        .says(name(last - 1));
    site.refuses(&[]).says(name(last - 1));
    assert_eq!(
        site.recover(&["--time", &moments[0].0]).contents(),
        moments[0].1
    );
}

#[test]
fn a_listing_that_omits_the_wal_loses_none_of_it() {
    let (mut site, proxy, _minio) = Site::behind_proxy();
    site.source = shop(bounded());
    site.take();
    let mut archiver = site.start_archiver(&site.source);
    for _ in 0..2 {
        trade(&site.source);
        site.await_archived(&site.source, &mut archiver);
    }
    proxy.inject(|request| {
        request
            .lists()
            .then(|| Fault::OmitFromListing("wal/".into()))
    });
    site.command("expire --keep-last 1 --grace 0s").succeeds();
    assert_eq!(site.recover(&[]).contents(), site.source.contents());
}

#[test]
fn expiry_keeps_the_window_and_older_backups_do_without_their_wal() {
    let site = Site::of(shop(bounded()));
    let mut days = Vec::new();
    for _ in 0..3 {
        let taken = site.take();
        let mut archiver = site.start_archiver(&site.source);
        trade(&site.source);
        days.push((taken, site.source.now(), site.source.contents()));
        site.await_archived(&site.source, &mut archiver);
        archiver.terminate().expect_code(0);
    }
    let reels = || fs::read_dir(site.repository().join("wal")).unwrap().count();
    for keeping_all in ["", "--keep-last 1 --keep-wal 1h"] {
        site.command(&format!("expire --grace 0s {keeping_all}"))
            .succeeds();
        assert_eq!(reels(), 3);
        assert_eq!(site.recover(&["--time", &days[0].1]).contents(), days[0].2);
    }
    assert_eq!(site.ids(), [days[0].0.id(), days[2].0.id()]);

    site.command("expire --grace 0s --keep-wal 0s").succeeds();
    assert_eq!(reels(), 1);
    site.refuses(&["--time", &days[0].1]);
    site.assert_restores(&days[0].0);
    assert_eq!(site.recover(&[]).contents(), days[2].2);
    site.command("verify").succeeds();
}
