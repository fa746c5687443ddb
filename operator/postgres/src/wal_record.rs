//! The few kinds of WAL record that pgthaw understands.

use jiff::Timestamp;

use crate::c_struct::field;
use crate::{Error, Limits, Lsn, Result, WalSegmentSize};

pub(crate) const RECORD_HEADER: usize = 24;
/// Enough of a record's start to hold all that is read of it.
pub(crate) const RECORD_HEAD: usize = 112;
const CRC_AT: usize = 20;
/// From 1970 to 2000, where PostgreSQL's clock starts.
pub(crate) const EPOCH_MICROS: i64 = 946_684_800_000_000;

/// Resource managers with one of their operations.
const XLOG_SWITCH: (u8, u8) = (0, 0x40);
const PARAMETER_CHANGE: (u8, u8) = (0, 0x60);
const RESTORE_POINT: (u8, u8) = (0, 0x70);
const TABLESPACE_CREATE: (u8, u8) = (5, 0x00);
const TRANSACTION: u8 = 1;
const TRANSACTION_OPERATION: u8 = 0x70;
const COMMIT: u8 = 0x00;
const PREPARE: u8 = 0x10;
const COMMIT_PREPARED: u8 = 0x30;
const ROLLBACK_PREPARED: u8 = 0x40;
/// Places in the data of a `PREPARE` and of a `PARAMETER_CHANGE`.
const PREPARED_AT: usize = 16;
const WAL_LEVEL_AT: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WalRecord {
    pub start: Lsn,
    /// Where replay stands after this record.
    pub end: Lsn,
    /// Its length, header included.
    pub len: u32,
    pub crc: u32,
    pub effect: Option<Effect>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// By the server's clock. Each step of a two-phase commit counts, since each is promised to last.
    Commit(Timestamp),
    /// The server was started with other settings.
    Restart(Limits),
    /// With `wal_level = minimal`, which no recovery can pass.
    RestartUnlogged,
    RestorePoint(String),
    /// Replaying it writes to the path that the tablespace has at the source.
    CreateTablespace,
}

fn operation(header: &[u8]) -> (u8, u8) {
    (header[17], header[16] & 0xF0)
}

pub(crate) fn is_switch(header: &[u8]) -> bool {
    operation(header) == XLOG_SWITCH
}

pub(crate) fn server_time(micros: i64) -> Option<Timestamp> {
    Timestamp::from_microsecond(micros.checked_add(EPOCH_MICROS)?).ok()
}

/// Where the main data starts, in a record that refers to no page.
fn main_data_at(record: &[u8]) -> Option<usize> {
    let mut at = RECORD_HEADER;
    loop {
        match record.get(at)? {
            255 => return Some(at + 2),
            254 => return Some(at + 5),
            // A replication origin, and a top-level transaction.
            253 => at += 3,
            252 => at += 5,
            _ => return None,
        }
    }
}

impl WalRecord {
    /// `head` is the record's first bytes, without page headers.
    pub(crate) fn parse(start: Lsn, end: Lsn, head: &[u8]) -> Self {
        // Few records have an effect, so the others' data is never looked for.
        let data = || {
            main_data_at(head)
                .and_then(|at| head.get(at..))
                .unwrap_or_default()
        };
        let commit = |time_at: usize| {
            let micros = i64::from_ne_bytes(*data().get(time_at..)?.first_chunk()?);
            server_time(micros).map(Effect::Commit)
        };
        let effect = match operation(head) {
            TABLESPACE_CREATE => Some(Effect::CreateTablespace),
            RESTORE_POINT => data().get(size_of::<i64>()..).map(|name| {
                let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
                Effect::RestorePoint(String::from_utf8_lossy(name).into())
            }),
            PARAMETER_CHANGE => match data().get(WAL_LEVEL_AT..) {
                Some([0, 0, 0, 0, ..]) => Some(Effect::RestartUnlogged),
                _ => Limits::read(data()).map(Effect::Restart),
            },
            (TRANSACTION, info) => match info & TRANSACTION_OPERATION {
                COMMIT | COMMIT_PREPARED | ROLLBACK_PREPARED => commit(0),
                PREPARE => commit(PREPARED_AT),
                _ => None,
            },
            _ => None,
        };
        Self {
            start,
            end,
            len: u32::from_ne_bytes(field(head, 0)),
            crc: u32::from_ne_bytes(field(head, CRC_AT)),
            effect,
        }
    }
}

/// How WAL is cut into pages and files.
#[derive(Clone, Copy, Debug)]
pub struct WalGeometry {
    pub segment_size: WalSegmentSize,
    pub page_size: u32,
}

impl WalGeometry {
    pub(crate) fn page_bytes(self) -> u64 {
        self.page_size.max(1024).into()
    }

    /// The first page of a segment also describes the cluster.
    pub(crate) fn header_len(self, page: Lsn) -> u64 {
        if self.segment_size.segment_start(page) == page {
            40
        } else {
            24
        }
    }

    /// Where the `len` bytes of the record at `start` lie, between the pages' headers.
    pub fn parts(self, start: Lsn, len: u32) -> Vec<(Lsn, usize)> {
        let (mut parts, mut at, mut left) = (Vec::new(), start, u64::from(len));
        while left > 0 && at.0 < u64::MAX {
            if at.0.is_multiple_of(self.page_bytes()) {
                at = at.plus(self.header_len(at));
            }
            let part = left.min(self.page_bytes() - at.0 % self.page_bytes());
            parts.push((at, part as usize));
            (at, left) = (at.plus(part), left - part);
        }
        parts
    }
}

/// Blanks the path in a record that creates a tablespace, so that replay makes a directory inside
/// `pg_tblspc` instead.
pub fn confine_tablespace(start: Lsn, record: &mut [u8]) -> Result<()> {
    let crc = |record: &[u8]| {
        crc_fast::crc32_iscsi(&[&record[RECORD_HEADER..], &record[..CRC_AT]].concat())
    };
    let path_at = main_data_at(record).map(|at| at + size_of::<u32>());
    let path_at = path_at.filter(|at| {
        *at < record.len()
            && operation(record) == TABLESPACE_CREATE
            && crc(record) == u32::from_ne_bytes(field(record, CRC_AT))
    });
    let path_at = path_at.ok_or(Error::InvalidWal {
        lsn: start,
        problem: "it is not the record of a new tablespace",
    })?;
    record[path_at..].fill(0);
    let crc = crc(record);
    record[CRC_AT..RECORD_HEADER].copy_from_slice(&crc.to_ne_bytes());
    Ok(())
}
