//! Streaming and scanning WAL, with `pg_waldump` as the oracle.

use std::fs::{self, File};
use std::time::Duration;

use pgthaw_postgres::{
    Effect, Error, Lsn, Timeline, WalEvent, WalGeometry, WalRecord, WalScanner, WalSegmentSize,
    WalStream,
};
use pgthaw_testkit::{MAJORS, Postgres, PostgresBuilder, Scratch, for_seeds, run};

use crate::support::{assert_fails, chunks, connect, flush_lsn};

fn segment_size() -> WalSegmentSize {
    WalSegmentSize::new(1 << 20).unwrap()
}

fn geometry() -> WalGeometry {
    WalGeometry {
        segment_size: segment_size(),
        page_size: 8192,
    }
}

fn keeping_wal() -> PostgresBuilder {
    Postgres::builder().setting("wal_keep_size", "1GB")
}

fn redo_point(server: &Postgres) -> Lsn {
    server
        .sql("CHECKPOINT; SELECT redo_lsn FROM pg_control_checkpoint()")
        .parse()
        .unwrap()
}

/// Writes one record of about this many bytes, and flushes it.
fn emit(server: &Postgres, bytes: usize) -> Lsn {
    server.sql(&format!(
        "SELECT pg_logical_emit_message(true, 'test', repeat('x', {bytes}))"
    ));
    flush_lsn(server)
}

async fn stream_from(server: &Postgres, lsn: Lsn) -> WalStream {
    let start = segment_size().segment_start(lsn);
    connect(server)
        .await
        .stream_wal(None, Timeline(1), start)
        .await
        .unwrap()
}

/// The WAL from the start of `first`'s segment up to `end`.
async fn receive(server: &Postgres, first: Lsn, end: Lsn) -> Vec<u8> {
    let len = (end.0 - segment_size().segment_start(first).0) as usize;
    let mut stream = stream_from(server, first).await;
    let mut wal = Vec::new();
    while wal.len() < len {
        if let WalEvent::Data { bytes, .. } = stream.next().await.unwrap() {
            wal.extend_from_slice(&bytes);
        }
    }
    wal.truncate(len);
    wal
}

type Summary = (Lsn, u32, Option<Effect>);

fn summarise(record: &WalRecord) -> Summary {
    (record.start, record.len, record.effect.clone())
}

fn scan(first: Lsn, pieces: Vec<&[u8]>) -> Result<Vec<Summary>, Error> {
    let mut scanner = WalScanner::new(geometry(), first);
    let (mut at, mut records) = (segment_size().segment_start(first), Vec::new());
    for piece in pieces {
        scanner.feed(at, piece, |record| records.push(summarise(record)))?;
        at = at.plus(piece.len() as u64);
    }
    Ok(records)
}

fn waldump(server: &Postgres, timeline: u32, first: Lsn, end: Lsn) -> Vec<Summary> {
    let mut dump = server.client("pg_waldump");
    dump.env("TZ", "UTC")
        .arg("--path")
        .arg(server.data_directory().join("pg_wal"));
    dump.args([
        format!("--start={first}"),
        format!("--end={end}"),
        format!("--timeline={timeline}"),
    ]);
    let summarise = |line: &str| {
        let after = |label: &str| line.split_once(label).unwrap().1.split(',').next().unwrap();
        let len = after("tot):")
            .split_once('/')
            .unwrap()
            .1
            .trim()
            .parse()
            .unwrap();
        let description = Vec::from_iter(line.split_once("desc: ").unwrap().1.split([' ', ':']));
        let effect = match description[..] {
            ["CREATE", ..] if line.starts_with("rmgr: Tablespace") => {
                Some(Effect::CreateTablespace)
            }
            ["RESTORE_POINT", name] => Some(Effect::RestorePoint(name.into())),
            ["COMMIT", day, hour, minute, second, ..]
            | [
                "COMMIT_PREPARED" | "ABORT_PREPARED",
                _,
                _,
                day,
                hour,
                minute,
                second,
                ..,
            ]
            | ["PREPARE", "gid", _, _, day, hour, minute, second, ..] => {
                let time = format!("{day}T{hour}:{minute}:{second}Z");
                Some(Effect::Commit(time.parse().unwrap()))
            }
            _ => None,
        };
        (after("lsn:").parse().unwrap(), len, effect)
    };
    run(&mut dump).lines().map(summarise).collect()
}

#[tokio::test]
async fn the_scanner_finds_the_records_that_pg_waldump_finds_on_every_major() {
    for major in MAJORS {
        let scratch = Scratch::new();
        let server = keeping_wal()
            .major(major)
            .setting("max_prepared_transactions", "1")
            .start();
        let first = redo_point(&server);
        server.sql(&format!(
            "CREATE TABLE t AS SELECT repeat('x', g % 700) FROM generate_series(1, 2000) g;
             SELECT pg_switch_wal(), pg_create_restore_point('here');
             BEGIN; DELETE FROM t; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';
             BEGIN; DROP TABLE t; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p';
             CREATE TABLESPACE space LOCATION '{}';
             DROP TABLESPACE space;",
            scratch.directory("space").display()
        ));
        let end = emit(&server, 1_200_000);
        let wal = receive(&server, first, end).await;
        let expected = waldump(&server, 1, first, end);
        for effect in [
            Effect::CreateTablespace,
            Effect::RestorePoint("here".into()),
        ] {
            assert!(
                expected
                    .iter()
                    .any(|record| record.2.as_ref() == Some(&effect))
            );
        }
        for page in (first.0.next_multiple_of(8192)..end.0)
            .step_by(8192 * 7)
            .map(Lsn)
        {
            // Pages after a switch are blank.
            if expected
                .iter()
                .any(|it| it.0 < page && page.0 < it.0.0 + u64::from(it.1))
            {
                let skipped = (segment_size().segment_start(page).0
                    - segment_size().segment_start(first).0) as usize;
                let later = expected.iter().filter(|record| record.0 >= page);
                assert!(scan(page, vec![&wal[skipped..]]).unwrap().iter().eq(later));
            }
        }
        for_seeds(10, |rng| {
            assert!(scan(first, chunks(rng, &wal)).unwrap() == expected)
        });

        let offset = |lsn: Lsn| (lsn.0 - segment_size().segment_start(first).0) as usize;
        for_seeds(20, |rng| {
            // A record's link to its predecessor, unless a page header is in the way.
            let mut damaged = wal.clone();
            let at = offset(expected[rng.usize(1..expected.len())].0);
            damaged[at + 8..at + 56]
                .iter_mut()
                .for_each(|byte| *byte ^= rng.u8(1..));
            assert_fails(
                scan(first, chunks(rng, &damaged)),
                "InvalidWal",
                "not valid",
            );
            rng.fill(&mut damaged[offset(first)..][..20_000]);
            assert_fails(
                scan(first, chunks(rng, &damaged)),
                "InvalidWal",
                "not valid",
            );
        });
    }
}

#[tokio::test]
async fn the_scanner_forgets_a_record_that_the_old_timeline_left_unfinished() {
    let server = keeping_wal().start();
    let first = redo_point(&server);
    server.sql("CREATE TABLE t AS SELECT repeat('x', 900) FROM generate_series(1, 2000)");
    let wal = receive(&server, first, flush_lsn(&server)).await;
    let expected = scan(first, vec![&wal]).unwrap();
    let base = segment_size().segment_start(first);
    let offset = |lsn: Lsn| (lsn.0 - base.0) as usize;
    for_seeds(100, |rng| {
        let at = expected[rng.usize(..expected.len())].0;
        let other_length = 5000u32.to_ne_bytes();
        let old = [&wal[..offset(at)], &other_length[..rng.usize(0..=4)]].concat();
        let again = segment_size().segment_start(at);
        let (mut scanner, mut records) = (WalScanner::new(geometry(), first), Vec::new());
        for (start, bytes) in [(base, &old[..]), (again, &wal[offset(again)..])] {
            scanner
                .feed(start, bytes, |record| records.push(summarise(record)))
                .unwrap();
        }
        assert!(records == expected);
    });
}

#[tokio::test]
async fn the_scanner_skips_a_record_whose_end_a_crash_lost() {
    let mut server = keeping_wal().start();
    let first = redo_point(&server);
    let lost = emit(&server, 1_500_000);
    server.crash();
    let name = segment_size().file_name(Timeline(1), lost);
    fs::remove_file(server.data_directory().join("pg_wal").join(name)).unwrap();
    server.restart();
    let end = emit(&server, 10);
    let records = scan(first, vec![&receive(&server, first, end).await]).unwrap();
    assert!(records.iter().all(|record| record.1 < 1_000_000));
    assert_eq!(records, waldump(&server, 1, first, end));
}

#[tokio::test]
async fn the_stream_and_the_scanner_follow_a_promotion() {
    for major in [14, 18] {
        let primary = keeping_wal().major(major).start();
        let standby = primary.standby();
        let first = redo_point(&primary);
        emit(&primary, 1_200_000);
        standby.catch_up_with(&primary);
        let mut stream = stream_from(&standby, first).await;
        standby.promote();
        let end = emit(&standby, 10_000);

        let mut scanner = WalScanner::new(geometry(), first);
        let (mut records, mut switches) = (Vec::<WalRecord>::new(), Vec::new());
        while records.last().is_none_or(|last| last.end < end) {
            match stream.next().await.unwrap() {
                WalEvent::Data {
                    timeline,
                    start,
                    bytes,
                } => {
                    assert_eq!(timeline.0 as usize, switches.len() + 1);
                    scanner
                        .feed(start, &bytes, |record| records.push(record.clone()))
                        .unwrap();
                }
                WalEvent::Switched { history, at } => {
                    scanner.switch_at(at);
                    switches.push((history, at));
                }
                WalEvent::Keepalive { .. } => {}
            }
        }
        let [(history, at)] = &switches[..] else {
            panic!("{switches:?}");
        };
        let file = standby
            .data_directory()
            .join("pg_wal")
            .join(history.file_name());
        assert_eq!(history.content(), fs::read(file).unwrap());
        assert_eq!(
            history.ancestors().collect::<Vec<_>>(),
            [(Timeline(1), *at)]
        );
        let expected = [
            waldump(&primary, 1, first, *at),
            waldump(&standby, 2, *at, end),
        ]
        .concat();
        let found = records
            .iter()
            .filter(|record| record.end <= end)
            .map(summarise);
        assert_eq!(found.collect::<Vec<_>>(), expected);

        // From the very end of a timeline the server skips the COPY.
        let mut at_end = connect(&standby)
            .await
            .stream_wal(None, Timeline(1), *at)
            .await
            .unwrap();
        let (history, at) = switches.remove(0);
        assert_eq!(
            at_end.next().await.unwrap(),
            WalEvent::Switched { history, at }
        );
    }
}

#[tokio::test]
async fn a_recycled_segment_is_its_own_error() {
    let server = Postgres::start();
    let start = segment_size().segment_start(flush_lsn(&server));
    server.sql("SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal(); CHECKPOINT");
    let segment = segment_size().file_name(Timeline(1), start);
    assert!(File::open(server.data_directory().join("pg_wal").join(segment)).is_err());
    let error = end_of(stream_from(&server, start).await).await;
    assert!(
        matches!(error, Error::WalRemoved { lsn, .. } if lsn == start),
        "{error}"
    );
}

async fn end_of(mut stream: WalStream) -> Error {
    loop {
        if let Err(error) = stream.next().await {
            return error;
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_stream_is_never_a_synchronous_standby_and_its_slot_goes_with_it() {
    let server = keeping_wal()
        .setting("synchronous_standby_names", "*")
        .start();
    let mut session = connect(&server).await;
    let (slot, start) = (
        session.create_temporary_slot().await.unwrap(),
        session.server().flush_lsn,
    );
    let stream = session
        .stream_wal(Some(&slot), Timeline(1), start)
        .await
        .unwrap();
    server
        .wait_for("SELECT write_lsn IS NOT NULL AND state = 'streaming' FROM pg_stat_replication");
    let query = "SELECT application_name, flush_lsn, sync_state FROM pg_stat_replication";
    assert_eq!(server.sql(query), "pgthaw||async");
    drop(stream);
    server.wait_for("SELECT count(*) = 0 FROM pg_replication_slots");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_stalled_consumer_neither_times_out_nor_holds_up_a_shutdown() {
    let mut server = keeping_wal().setting("wal_sender_timeout", "4s").start();
    let stalled = stream_from(&server, flush_lsn(&server)).await;
    // More than the queue and the sockets hold.
    let end = emit(&server, 50 << 20);
    let caught_up = stream_from(&server, end).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    let behind = format!("SELECT count(*) FROM pg_stat_replication WHERE write_lsn < '{end}'");
    assert_eq!(server.sql(&behind), "1");

    server.stop();
    for stream in [stalled, caught_up] {
        assert!(matches!(end_of(stream).await, Error::ServerShutDown));
    }
}
