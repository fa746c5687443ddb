//! What a base backup consists of.

use bytes::Bytes;

use crate::{DataPath, Lsn, Timeline};

/// Each directory comes once, before its contents. A file is `File`, any `Data`, then `FileEnd`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BackupEvent {
    Directory(DataPath),
    /// Only the last file, `backup_manifest`, has no length.
    File {
        path: DataPath,
        len: Option<u64>,
        modified: Option<jiff::Timestamp>,
    },
    /// A slice of the read buffer. Dropping it before the next event lets the buffer be reused.
    Data(Bytes),
    FileEnd,
    End(BackupEnd),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackupEnd {
    pub lsn: Lsn,
    pub timeline: Timeline,
    /// Files with pages that fail their checksums. If there are any, the backup is whole but a
    /// copy of a damaged database.
    pub checksum_failures: Vec<String>,
    pub warnings: Vec<String>,
}
