//! The files in a copy's `pg_wal`.

use std::{
    fs::{self, File},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use pgthaw_postgres::{
    History, Lsn, Timeline, WalGeometry, WalScanner, WalSegmentSize, confine_tablespace,
};
use pgthaw_repository::{Manifest, Record};
use rustix::fs::OFlags;

use super::write;
use crate::{Result, error::At};

/// The smallest segment size.
const READ_BYTES: u64 = 1 << 20;

pub(super) struct Segments {
    directory: PathBuf,
    /// Of the timeline that the copy's WAL ends on.
    history: History,
    /// What the backup's own last segment is named after.
    backup_timeline: Timeline,
    size: WalSegmentSize,
}

impl Segments {
    pub fn new(data_dir: &Path, backup: &Manifest, history: &History) -> Self {
        Self {
            directory: data_dir.join("pg_wal"),
            history: history.clone(),
            backup_timeline: backup.history.timeline(),
            size: backup.cluster.wal_segment_size,
        }
    }

    /// A segment in which the timeline changes is read under the newer one's name.
    fn path(&self, lsn: Lsn) -> PathBuf {
        let last_byte = self.size.segment_start(lsn).plus(self.size.bytes() - 1);
        self.path_on(self.history.timeline_at(last_byte), lsn)
    }

    fn path_on(&self, timeline: Timeline, lsn: Lsn) -> PathBuf {
        self.directory.join(self.size.file_name(timeline, lsn))
    }

    fn starts(&self, range: &Range<Lsn>) -> impl Iterator<Item = Lsn> + use<> {
        let first = self.size.segment_start(range.start);
        (first.0..range.end.0)
            .step_by(self.size.bytes() as usize)
            .map(Lsn)
    }

    /// Those that the backup brought stay as they are.
    pub fn add_histories(&self, histories: &[History]) -> Result<()> {
        for history in histories {
            let path = self.directory.join(history.file_name());
            if !path.exists() {
                open(&path)?
                    .write_all_at(history.content(), 0)
                    .at("write", &path)?;
            }
        }
        Ok(())
    }

    /// Makes room for the WAL that follows the backup's own.
    pub fn create(&self, range: &Range<Lsn>) -> Result<()> {
        for segment in self.starts(range) {
            let (path, own) = (
                self.path(segment),
                self.path_on(self.backup_timeline, segment),
            );
            if segment < range.start && own != path {
                fs::copy(&own, &path).at("write", &path)?;
            }
            open(&path)?.set_len(self.size.bytes()).at("write", &path)?;
        }
        Ok(())
    }

    /// Within one segment.
    pub fn write(&self, lsn: Lsn, wal: &[u8]) -> Result<()> {
        let path = self.path(lsn);
        open(&path)?
            .write_all_at(wal, lsn.0 % self.size.bytes())
            .at("write", &path)
    }

    /// Within one segment.
    pub fn read(&self, lsn: Lsn, len: usize) -> Result<Vec<u8>> {
        let (path, mut wal) = (self.path(lsn), vec![0; len]);
        let read = File::open(&path)
            .and_then(|file| file.read_exact_at(&mut wal, lsn.0 % self.size.bytes()));
        read.at("read", &path).map(|()| wal)
    }

    /// Replayed as it is, the record would write into the source's own path.
    pub fn confine(&self, geometry: WalGeometry, Record { start, len, .. }: Record) -> Result<()> {
        /// The longest path is 1,024 bytes.
        const MAX_LEN: u32 = 2048;
        let (parts, mut record) = (geometry.parts(start, len.min(MAX_LEN)), Vec::new());
        for (lsn, len) in &parts {
            record.extend(self.read(*lsn, *len)?);
        }
        confine_tablespace(start, &mut record)?;
        for (lsn, len) in parts {
            self.write(lsn, &Vec::from_iter(record.drain(..len)))?;
        }
        Ok(())
    }

    /// Where the last record that starts before `lsn` lies. A record must start where `within` does.
    pub fn last_record_before(
        &self,
        lsn: Lsn,
        within: Range<Lsn>,
        geometry: WalGeometry,
    ) -> Result<Range<Lsn>> {
        let (mut scanner, mut at) = (WalScanner::new(geometry, within.start), within.start);
        let (mut last, mut has_passed) = (None, false);
        while at < within.end && !has_passed {
            let end = at.plus(READ_BYTES - at.0 % READ_BYTES).min(within.end);
            scanner.feed(at, &self.read(at, (end.0 - at.0) as usize)?, |record| {
                has_passed = record.start >= lsn;
                if !has_passed {
                    last = Some(record.start..record.end);
                }
            })?;
            at = end;
        }
        let problem = "no record starts before it";
        Ok(last.ok_or(pgthaw_postgres::Error::InvalidWal { lsn, problem })?)
    }

    /// Blanks a range that reaches to the end of the copy's WAL.
    pub fn erase(&self, range: Range<Lsn>) -> Result<()> {
        for segment in self.starts(&range).filter(|_| !range.is_empty()) {
            let kept = range.start.0.saturating_sub(segment.0);
            for path in [
                self.path(segment),
                self.path_on(self.backup_timeline, segment),
            ] {
                if !path.exists() {
                    continue;
                }
                // pg_waldump stumbles over a segment without a header.
                let erased = if kept == 0 {
                    fs::remove_file(&path)
                } else {
                    let file = open(&path)?;
                    file.set_len(kept)
                        .and_then(|()| file.set_len(self.size.bytes()))
                };
                erased.at("write", &path)?;
            }
        }
        Ok(())
    }
}

fn open(path: &Path) -> Result<File> {
    write::open(path, OFlags::empty()).at("write", path)
}
