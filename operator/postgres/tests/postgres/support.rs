//! The simplest possible backup tool, and random input.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use pgthaw_postgres::{
    BackupEnd, BackupEvent, BaseBackupOptions, Dsn, Error, Lsn, Prepared, RecoveryPlan,
    Replication, Tablespace, Timeline, WalEvent, amend_manifest, prepare_recovery,
};
use pgthaw_testkit::{Postgres, Scratch, files_under, give_to_test_user};

/// Parses with no environment, so that a developer's own settings cannot matter.
pub fn dsn(text: &str) -> Dsn {
    Dsn::parse_with_env(text, |_| None).unwrap()
}

pub async fn connect(server: &Postgres) -> Replication {
    Replication::connect(&dsn(&server.dsn())).await.unwrap()
}

/// Connects with `options` added to the superuser's connection string.
pub async fn try_connect(server: &Postgres, options: &str) -> Result<Replication, Error> {
    Replication::connect(&dsn(&format!("{} {options}", server.dsn()))).await
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, Error>, reason: &str, words: &str) -> Error {
    let Err(error) = outcome else {
        panic!("expected {reason} with {words:?}, but it worked");
    };
    assert_eq!(error.reason(), reason, "{error}");
    assert!(
        error.to_string().contains(words),
        "no {words:?} in: {error}"
    );
    error
}

pub fn flush_lsn(server: &Postgres) -> Lsn {
    server
        .sql("SELECT pg_current_wal_flush_lsn()")
        .parse()
        .unwrap()
}

/// A backup written out as a data directory, with its WAL.
pub struct Copy {
    pub data: PathBuf,
    pub tablespaces: Vec<Tablespace>,
    pub estimated_bytes: u64,
    pub end: BackupEnd,
    major: u32,
    scratch: Scratch,
}

impl Copy {
    pub async fn of(server: &Postgres) -> Self {
        let scratch = Scratch::new();
        let data = scratch.directory("data");
        let mut wal = connect(server).await;
        let slot = wal.create_temporary_slot().await.unwrap();
        let options = BaseBackupOptions {
            label: "it's a\ntest".into(),
            estimate_size: true,
        };
        let second = wal.connect_again().await.unwrap();
        let mut backup = second.base_backup(options).await.unwrap();
        let tablespaces = backup.tablespaces().to_vec();
        let mut file = None;
        let end = loop {
            match backup.next().await.unwrap() {
                BackupEvent::Directory(path) => {
                    let is_link =
                        |t: &&Tablespace| path.to_string() == format!("pg_tblspc/{}", t.oid);
                    let path = data.join(path.as_path());
                    match tablespaces.iter().find(is_link) {
                        Some(t) => symlink(scratch.directory(t.oid.to_string()), path).unwrap(),
                        None => fs::create_dir(path).unwrap(),
                    }
                }
                BackupEvent::File { path, len, .. } => {
                    let created = File::create_new(data.join(path.as_path())).unwrap();
                    assert!(file.replace((created, len)).is_none());
                }
                BackupEvent::Data(bytes) => file.as_mut().unwrap().0.write_all(&bytes).unwrap(),
                BackupEvent::FileEnd => {
                    let (file, len) = file.take().unwrap();
                    assert!(len.is_none_or(|len| len == file.metadata().unwrap().len()));
                }
                BackupEvent::End(end) => break end,
            }
        };
        let (start, timeline) = backup.start();
        stage_wal(wal, &slot, timeline, start..end.lsn, &data.join("pg_wal")).await;
        Self {
            data,
            tablespaces,
            estimated_bytes: backup.estimated_bytes().unwrap(),
            end,
            major: server.major(),
            scratch,
        }
    }

    pub fn append(&self, name: &str, text: &str) {
        let path = self.data.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.data.join(name)).unwrap()
    }

    pub fn prepare(&self, standby: Option<&Dsn>) -> Prepared {
        let plan = RecoveryPlan {
            major: self.major,
            standby,
            timeline: standby.is_none().then_some(self.end.timeline),
            last_record: None,
            later_limits: Default::default(),
            makes_tablespace: false,
            control_file: &fs::read(self.data.join("global/pg_control")).unwrap(),
        };
        let prepared = prepare_recovery(&self.data, &plan).unwrap();
        amend_manifest(&self.data, &prepared.changed).unwrap();
        give_away(self.scratch.path());
        prepared
    }
}

async fn stage_wal(
    mut session: Replication,
    slot: &str,
    timeline: Timeline,
    range: std::ops::Range<Lsn>,
    directory: &Path,
) {
    let size = session.server().wal_segment_size;
    let history = session.history(timeline).await.unwrap();
    if timeline > Timeline(1) {
        fs::write(directory.join(history.file_name()), history.content()).unwrap();
    }
    let first = size.segment_start(range.start);
    let mut stream = session
        .stream_wal(Some(slot), timeline, first)
        .await
        .unwrap();
    let mut wal = Vec::new();
    while first.plus(wal.len() as u64) < range.end {
        if let WalEvent::Data { bytes, .. } = stream.next().await.unwrap() {
            wal.extend_from_slice(&bytes);
        }
    }
    for (index, segment) in (0..).zip(wal.chunks(size.bytes() as usize)) {
        let name = size.file_name(timeline, first.plus(index * size.bytes()));
        let file = File::create_new(directory.join(name)).unwrap();
        file.write_all_at(segment, 0).unwrap();
        file.set_len(size.bytes()).unwrap();
    }
}

fn give_away(path: &Path) {
    give_to_test_user(path);
    if path.symlink_metadata().unwrap().is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            give_away(&entry.unwrap().path());
        }
    }
}

pub fn has_file_named(directory: &Path, name: &str) -> bool {
    files_under(directory)
        .iter()
        .any(|file| file.ends_with(name))
}

/// Cuts `bytes` into pieces, tiny and large.
pub fn chunks<'a>(rng: &mut Rng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    while !bytes.is_empty() {
        let longest = 1 << rng.usize(0..14);
        let len = rng.usize(1..=longest).min(bytes.len());
        pieces.extend(bytes.split_off(..len));
    }
    pieces
}

/// Up to `most` of `pieces`, at random.
pub fn jumble(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(0..=most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

/// Text made of what quoting rules get wrong.
pub fn awkward_text(rng: &mut Rng) -> String {
    let pieces = [
        "a", "Z", "7", " ", "'", "\\", "=", "@", ":", "/", "?", "&", "%", "#", "\n", "é", ",",
    ];
    format!("x{}", jumble(rng, &pieces, 12))
}
