//! A path that cannot lead out of the data directory.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use crate::byte_string::ByteString;
use crate::{Error, Result};

/// PostgreSQL's `MAXPGPATH`.
const MAX_LEN: usize = 1024;

/// A path relative to the data directory. It need not be UTF-8, and sorts by its bytes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct DataPath(ByteString);

impl DataPath {
    pub fn new(path: impl AsRef<[u8]>) -> Result<Self> {
        let path = path.as_ref();
        let plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        if path.len() <= MAX_LEN && path.split(|&byte| byte == b'/').all(plain) {
            return Ok(Self(ByteString(path.into())));
        }
        Err(Error::invalid(
            "path in a data directory",
            String::from_utf8_lossy(&path[..path.len().min(MAX_LEN)]),
            "a relative path of at most 1024 bytes with no empty, `.` or `..` parts",
        ))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.as_bytes()))
    }
}

impl<'de> Deserialize<'de> for DataPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(ByteString::deserialize(deserializer)?.0).map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for DataPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self.as_bytes()))
    }
}

impl fmt::Debug for DataPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_path().fmt(f)
    }
}
