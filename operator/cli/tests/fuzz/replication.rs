//! What a real server said, replayed with changes: messages, tar and WAL records.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use pgthaw_postgres::{
    BackupEvent, BaseBackupOptions, Dsn, Lsn, Replication, Result, Timeline, WalEvent, WalScanner,
};
use pgthaw_testkit::{Postgres, mutate};

use crate::fuzz;

const TAR_HEADER: usize = 512;

/// A message's type and body.
type Message = (u8, Vec<u8>);

/// Has `client` talk to `server` over loopback.
fn converse<T: Send>(
    client: &impl AsyncFn(Replication) -> Result<()>,
    server: impl FnOnce(TcpStream) -> T + Send,
) -> (Result<()>, T) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    let dsn = format!("host=127.0.0.1 port={port} user=postgres sslmode=disable");
    let dsn = Dsn::parse_with_env(&dsn, |_| None).unwrap();
    thread::scope(|scope| {
        let served = scope.spawn(move || server({ listener }.accept().unwrap().0));
        let talk = async {
            let talk = async { client(Replication::connect(&dsn).await?).await };
            tokio::time::timeout(Duration::from_secs(120), talk).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let outcome = runtime.unwrap().block_on(talk).expect("no hang");
        (outcome, served.join().unwrap())
    })
}

fn record(server: &Postgres, client: &impl AsyncFn(Replication) -> Result<()>) -> Vec<Message> {
    let port = server.port();
    let (outcome, said) = converse(client, |client| {
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        let (mut said, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = io::copy(&mut &client, &mut &server);
                server.shutdown(Shutdown::Both)
            });
            while let Ok(len @ 1..) = (&server).read(&mut buffer) {
                said.extend(&buffer[..len]);
                let _ = (&client).write_all(&buffer[..len]);
            }
        });
        said
    });
    outcome.unwrap();
    let mut rest = &said[..];
    let next = || {
        let ([kind, len @ ..], after) = rest.split_first_chunk::<5>()?;
        let body;
        (body, rest) = after.split_at_checked(u32::from_be_bytes(*len) as usize - 4)?;
        Some((*kind, body.to_vec()))
    };
    std::iter::from_fn(next).collect()
}

/// Since 15 a byte precedes it.
fn tar_header((kind, body): &mut Message) -> Option<&mut [u8]> {
    let at = body.len().checked_sub(TAR_HEADER).filter(|at| *at <= 1)?;
    Some(&mut body[at..]).filter(|header| *kind == b'd' && header[257..].starts_with(b"ustar"))
}

/// Leaves out the relations' files, which are nearly all of a backup.
fn shorten(messages: &mut Vec<Message>) {
    let mut is_left_out = false;
    messages.retain_mut(|message| {
        if let Some(header) = tar_header(message) {
            let name = header[..100].rsplit(|byte| *byte == b'/').next().unwrap();
            is_left_out = header[156] == b'0' && name[0].is_ascii_digit();
        }
        !is_left_out
    });
}

fn changed(random: &mut Rng, mut messages: Vec<Message>) -> Vec<u8> {
    // Each type of message is as likely as any other, but for the data.
    let kinds = std::collections::BTreeSet::from_iter(messages.iter().map(|(kind, _)| *kind));
    let kind = [b'd', random.choice(kinds).unwrap()][random.usize(..2)];
    let of_kind = Vec::from_iter(messages.iter_mut().filter(|message| message.0 == kind));
    let message = random.choice(of_kind).unwrap();
    if let Some(header) = tar_header(message) {
        let mut fields = header[..157].to_vec();
        fields.rotate_left(100);
        mutate(random, &mut fields);
        fields.resize(157, 0);
        fields.rotate_right(100);
        header[..157].copy_from_slice(&fields);
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:07o}").as_bytes());
    } else {
        mutate(random, &mut message.1);
    }
    let frame = |(kind, body): &Message| {
        [&[*kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    };
    let mut frames = Vec::from_iter(messages.iter().map(frame));
    if random.u8(..8) == 0 {
        let frame = random.choice(&mut frames).unwrap();
        mutate(random, frame);
    }
    frames.concat()
}

fn replay_changed(messages: &[Message], client: &impl AsyncFn(Replication) -> Result<()>) {
    fuzz(500, |random| {
        let said = changed(random, messages.to_vec());
        let (outcome, _) = converse(client, |mut client| {
            client.write_all(&said)?;
            client.shutdown(Shutdown::Write)?;
            io::copy(&mut client, &mut io::sink())
        });
        outcome.is_ok()
    });
}

#[test]
fn base_backups() {
    let client = async |replication: Replication| {
        let options = BaseBackupOptions {
            label: "fuzz".into(),
            estimate_size: true,
        };
        let mut backup = replication.base_backup(options).await?;
        while !matches!(backup.next().await?, BackupEvent::End(_)) {}
        Ok(())
    };
    // The protocol changed in 15.
    for major in [14, 18] {
        let mut messages = record(&Postgres::builder().major(major).start(), &client);
        shorten(&mut messages);
        replay_changed(&messages, &client);
    }
}

#[test]
fn streams_of_wal() {
    let server = Postgres::start();
    server.sql("CREATE TABLE t (id int); SELECT pg_switch_wal()");
    let position = || {
        server
            .sql("SELECT pg_current_wal_flush_lsn()")
            .parse::<Lsn>()
    };
    let first = position().unwrap();
    server.sql(&"INSERT INTO t VALUES (1); SELECT pg_create_restore_point('a');".repeat(60));
    let end = position().unwrap();
    let client = async |replication: Replication| {
        let geometry = replication.server().wal_geometry();
        let first = geometry.segment_size.segment_start(first);
        let mut scanner = WalScanner::new(geometry, first);
        let mut stream = replication.stream_wal(None, Timeline(1), first).await?;
        loop {
            if let WalEvent::Data { start, bytes, .. } = stream.next().await? {
                scanner.feed(start, &bytes, |_| {})?;
                if start.plus(bytes.len() as u64) >= end {
                    return Ok(());
                }
            }
        }
    };
    replay_changed(&record(&server, &client), &client);
}
