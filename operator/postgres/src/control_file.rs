//! The facts pgthaw reads from `global/pg_control`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::c_struct::field;
use crate::{Error, Limits, Result, SystemId};

/// The server refuses to start without it.
pub const CONTROL_FILE: &str = "global/pg_control";
/// The contents fit in one disk sector; the rest of the file is zeros.
pub(crate) const MAX_CONTENT_LEN: usize = 512;

/// Offsets in `ControlFileData`, the same from PostgreSQL 14 to 18.
const LIMITS_AT: usize = 180;
const FLOAT_FORMAT_AT: usize = 208;
const FLOAT_FORMAT: f64 = 1234567.0;
const FIRST_CRC_AT: usize = 288;

impl SystemId {
    /// Of the cluster in a data directory. It never changes, so a torn read cannot get it wrong.
    pub fn of_directory(data_dir: &Path) -> Result<Self> {
        let (path, mut id) = (data_dir.join(CONTROL_FILE), [0; 8]);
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

    /// Zeros, if a vendor has moved the fields.
    pub fn limits(&self) -> Limits {
        let is_in_place = f64::from_ne_bytes(field(self.0, FLOAT_FORMAT_AT)) == FLOAT_FORMAT;
        let limits = Limits::read(&self.0[LIMITS_AT..]).filter(|_| is_in_place);
        limits.unwrap_or_default()
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_ne_bytes(field(self.0, at))
    }
}
