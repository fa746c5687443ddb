//! A store that misbehaves for a while costs time, and nothing else.

use std::time::Duration;

use pgthaw_testkit::{Fault, Request};

use crate::support::{PERMANENT, Site, Taken, assert_right, trade};

#[test]
fn throttling_is_waited_out() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let throttle = |matches: fn(&Request) -> bool| {
        let mut replies = [503, 429, 500, 503].into_iter();
        proxy.inject(move |request| matches(request).then(|| replies.next().map(Fault::Status))?);
    };
    throttle(|request| request.writes("packs/"));
    let taken = site.take();
    assert_eq!(proxy.take_traffic().faults, 4);

    throttle(|request| request.reads("packs/"));
    site.assert_restores(&taken);
    assert_eq!(proxy.take_traffic().faults, 4);
}

#[test]
fn a_store_that_serves_one_request_at_a_time_is_enough() {
    let (site, proxy, _minio) = Site::behind_proxy();
    for _ in 0..4 {
        trade(&site.source);
        site.take();
    }
    // Slow enough that requests overlap.
    proxy.shape(Duration::from_millis(50), None);
    proxy.inject(|request| (request.concurrency > 1).then_some(Fault::Status(503)));
    let target = site.scratch.join("data");
    let restore = site.restore(&target).env("PGTHAW_LOG", "pgthaw=debug");
    restore.succeeds().says("throttling concurrency=7");
    assert!(proxy.faults() > 0, "no requests overlapped");
    assert_right(&target, &site.source.contents());
}

#[test]
fn a_transfer_that_stalls_breaks_or_ends_short_is_fetched_again() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let taken = site.take();
    let mut packs = [Fault::Stall, Fault::Reset, Fault::EndShort].into_iter();
    let mut indexes = [Fault::EndShort, Fault::Reset].into_iter();
    let mut catalog = [Fault::EndShort].into_iter();
    proxy.inject(move |request| match request {
        _ if request.reads("packs/") => packs.next(),
        _ if request.reads("index/") => indexes.next(),
        _ if request.reads("catalog/") => catalog.next(),
        _ => None,
    });
    site.assert_restores(&taken);
    assert_eq!(proxy.faults(), 6);
}

#[test]
fn a_bit_that_flips_on_the_way_never_reaches_a_copy() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let taken = site.take();
    let target = site.scratch.join("data");
    proxy.inject(|request| request.reads("packs/").then_some(Fault::FlipBit));
    site.restore(&target).run().says("is damaged");
    crate::support::assert_cannot_start(&target);
    proxy.heal();
    site.restore(&target).succeeds();
    assert_right(&target, &taken.contents);
}

#[test]
fn writes_whose_answers_are_lost_make_one_backup() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let mut written = Vec::new();
    proxy.inject(move |request| {
        (request.writes("") && !written.contains(&request.target)).then(|| {
            written.push(request.target.clone());
            Fault::LoseResponse
        })
    });
    let taken = site.take();
    assert!(proxy.faults() >= 4);
    assert_eq!(site.ids(), [taken.id()]);
    site.assert_restores(&taken);
}

#[test]
fn a_bucket_that_refuses_to_overwrite_takes_a_write_whose_answer_was_lost() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let mut written = std::collections::HashSet::new();
    proxy.inject(move |request| {
        request
            .writes("packs/")
            .then(|| match written.insert(request.target.clone()) {
                true => Fault::LoseResponse,
                false => Fault::Status(403),
            })
    });
    site.assert_restores(&site.take());
    assert!(proxy.faults() >= 2);
}

#[test]
fn a_gateway_that_has_lost_the_store_makes_no_object_missing() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let taken = site.take();
    proxy.inject_next(2, Fault::NoRoute, |request| request.reads("index/"));
    site.command("verify").succeeds();
    proxy.inject_next(2, Fault::NoRoute, |request| request.reads("packs/"));
    site.assert_restores(&taken);
    assert_eq!(proxy.faults(), 4);
}

#[test]
fn a_store_that_denies_writes_fails_the_backup_but_still_restores() {
    let (site, proxy, _minio) = Site::behind_proxy();
    let taken = site.take();
    proxy.inject(|request| {
        (!["GET", "HEAD"].contains(&&*request.method)).then_some(Fault::Status(403))
    });
    site.backup().run().expect_code(PERMANENT);
    assert_eq!(site.ids(), [taken.id()]);
    site.assert_restores(&taken);
}

#[test]
fn a_wrong_listing_makes_nothing_disappear() {
    let (site, proxy, minio) = Site::behind_proxy();
    let mut chain: Vec<Taken> = vec![site.take()];
    for fault in [
        Fault::OmitFromListing("catalog/".into()),
        Fault::BackdateListing,
    ] {
        let (before, faults) = (minio.objects(), proxy.faults());
        proxy.inject_next(usize::MAX, fault, Request::lists);
        trade(&site.source);
        chain.push(site.take());
        assert!(proxy.faults() > faults);
        let after = minio.objects();
        assert!(
            before.iter().all(|object| after.contains(object)),
            "{before:?} became {after:?}"
        );
    }
    assert!(!proxy.take_traffic().requests.iter().any(Request::deletes));

    proxy.heal();
    assert_eq!(site.ids(), chain.iter().map(Taken::id).collect::<Vec<_>>());
    site.assert_restores(&chain[0]);
    site.assert_restores(&chain[2]);
}
