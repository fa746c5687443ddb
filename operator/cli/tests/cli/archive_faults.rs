//! Restores to random times, after a load that ran through kills, an outage and a failover.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{sync::Arc, thread};

use pgthaw_testkit::{Fault, Postgres, pgbench, run};

use crate::archiving::bounded;
use crate::support::Site;

#[test]
fn twenty_random_times_hold_exactly_what_had_been_committed() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut site, proxy, _minio) = Site::behind_proxy();
    site.source = bounded()
        .setting("track_commit_timestamp", "on")
        .setting("wal_keep_size", "64MB")
        .start();
    run(site
        .source
        .client("pgbench")
        .args(["--initialize", "--quiet"]));
    let successor = site.source.standby();
    site.take();
    let first: jiff::Timestamp = site.source.now().parse().unwrap();

    let both = format!(
        "host=127.0.0.1,127.0.0.1 port={},{} user=postgres target_session_attrs=primary",
        site.source.port(),
        successor.port()
    );
    let archive = site
        .command("archive --max-delay 1s")
        .option("--source", both);
    let is_away = Arc::new(AtomicBool::new(false));
    let away = Arc::clone(&is_away);
    proxy.inject(move |_| away.load(Relaxed).then_some(Fault::Status(503)));
    let mut archiver = archive.spawn();
    let mut load = |server: &Postgres, seconds: u64, longest_life_ms: u64| {
        let mut pgbench = server.client("pgbench");
        pgbench.args([
            "--no-vacuum",
            "--client=3",
            "--rate=60",
            &format!("--time={seconds}"),
        ]);
        let mut pgbench = pgbench.stdout(Stdio::null()).spawn().unwrap();
        let end = Instant::now() + Duration::from_secs(seconds);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            thread::sleep(left.min(Duration::from_millis(random.u64(100..longest_life_ms))));
            assert!(!archiver.has_ended(), "{}", archiver.stderr());
            archiver = archive.spawn();
        }
        assert!(pgbench.wait().unwrap().success());
    };
    load(&site.source, 10, 2500);
    is_away.store(true, Relaxed);
    load(&site.source, 60, 40_000);
    is_away.store(false, Relaxed);
    load(&site.source, 5, 2500);
    successor.catch_up_with(&site.source);
    site.source.crash();
    successor.promote();
    load(&successor, 8, 2500);
    site.take_from(&successor);
    load(&successor, 7, 2500);
    let last: jiff::Timestamp = successor.now().parse().unwrap();
    site.await_archived(&successor, &mut archiver);

    for _ in 0..20 {
        let time = jiff::Timestamp::from_microsecond(
            random.i64(first.as_microsecond()..last.as_microsecond()),
        )
        .unwrap();
        let copy = site.recover(&["--time", &time.to_string()]);
        pgbench::assert_as_of(&successor, &copy, &time.to_string());
        let data = copy.data_directory().to_owned();
        drop(copy);
        std::fs::remove_dir_all(data).unwrap();
    }
    assert_eq!(site.recover(&[]).contents(), successor.contents());
    site.command("verify").succeeds();
}
