//! The facts pgthaw reads from `global/pg_control`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, Result, SystemId};

pub(crate) const PATH: &str = "global/pg_control";
/// The contents fit in one disk sector; the rest of the file is zeros.
pub(crate) const MAX_CONTENT_LEN: usize = 512;

/// Offsets in `ControlFileData`, the same from PostgreSQL 14 to 18.
const LIMITS_AT: usize = 180;
const FLOAT_FORMAT_AT: usize = 208;
const FLOAT_FORMAT: f64 = 1234567.0;
const FIRST_CRC_AT: usize = 288;

/// Settings that recovery needs at least as high as the source had them, in the file's order and
/// with their defaults.
const LIMITS: [(&str, u32); 5] = [
    ("max_connections", 100),
    ("max_worker_processes", 8),
    ("max_wal_senders", 10),
    ("max_prepared_transactions", 0),
    ("max_locks_per_transaction", 64),
];

pub(crate) struct Limit {
    pub name: &'static str,
    pub default: u32,
    pub at_source: u32,
}

impl SystemId {
    /// Of the cluster in a data directory. It never changes, so a torn read cannot get it wrong.
    pub fn of_directory(data_dir: &Path) -> Result<Self> {
        let (path, mut id) = (data_dir.join(PATH), [0; 8]);
        let read = File::open(&path).and_then(|mut file| file.read_exact(&mut id));
        read.map_err(Error::file("read", &path))?;
        Ok(Self(u64::from_ne_bytes(id)))
    }
}

pub(crate) struct ControlFile<'a>(&'a [u8; MAX_CONTENT_LEN]);

impl<'a> ControlFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = Self(bytes.first_chunk().ok_or(Error::TornControlFile)?);
        // The CRC ends the structure, whose length depends on the version and the vendor.
        let mut places = (FIRST_CRC_AT..MAX_CONTENT_LEN).step_by(4);
        let sound = places.any(|at| crc_fast::crc32_iscsi(&file.0[..at]) == file.word(at));
        sound.then_some(file).ok_or(Error::TornControlFile)
    }

    pub fn system_id(&self) -> SystemId {
        SystemId(u64::from_ne_bytes(field(self.0, 0)))
    }

    /// Nothing, if a vendor has moved the fields.
    pub fn limits(&self) -> Vec<Limit> {
        if f64::from_ne_bytes(field(self.0, FLOAT_FORMAT_AT)) != FLOAT_FORMAT {
            return Vec::new();
        }
        let limit = |((name, default), at)| Limit {
            name,
            default,
            at_source: self.word(at),
        };
        let offsets = (LIMITS_AT..).step_by(4);
        LIMITS.into_iter().zip(offsets).map(limit).collect()
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_ne_bytes(field(self.0, at))
    }
}

/// The bytes of a field at a fixed place in a C structure.
pub(crate) fn field<const N: usize>(structure: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&structure[at..at + N]);
    bytes
}
