//! Why an operation failed or was refused, in words that say what to do.

use std::{
    io,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use pgthaw_postgres::{Lsn, SystemId};
use pgthaw_repository::BackupId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Repository(#[from] pgthaw_repository::Error),

    #[error(transparent)]
    Postgres(#[from] pgthaw_postgres::Error),

    #[error(transparent)]
    Hibernator(#[from] pgthaw_hibernator::Error),

    #[error(
        "the source has system identifier {found}, but the repository's backups are of {known}: it \
         was recreated or upgraded, or it is another server. If it really is the database to back \
         up, confirm it with --new-cluster {found} (in Kubernetes, in the Repository)"
    )]
    NewCluster { found: SystemId, known: SystemId },

    #[error(
        "pages fail their checksums at the source, in {}; nothing was published. Repair the source, \
         or keep a backup marked as damaged with --keep-damaged",
        files.join(", ")
    )]
    ChecksumFailures { files: Vec<String> },

    #[error(
        "a tablespace was created at {lsn}, during the backup, and replaying that would write into \
         the source's own path; run CHECKPOINT on the primary and back up again"
    )]
    TablespaceCreated { lsn: Lsn },

    #[error("the source's backup is not whole: {0}; back up again")]
    IncompleteBackup(String),

    #[error("the backup has no tablespace {given}; it has {known}")]
    UnknownTablespace { given: String, known: String },

    #[error("tablespace {oid} is given two places; give it one")]
    TablespaceMappedTwice { oid: u32 },

    #[error("{} and {} overlap; give the data, the WAL and each tablespace a directory of its own", one.display(), other.display())]
    OverlappingTargets { one: PathBuf, other: PathBuf },

    #[error("the repository is inside {}, which a restore would clear; move it, or restore elsewhere", path.display())]
    RepositoryInTarget { path: PathBuf },

    #[error("{} is not empty: it holds {holds}. Restore into an empty directory, or bring a stopped copy of the same cluster back with --overwrite", path.display())]
    TargetNotEmpty { path: PathBuf, holds: String },

    #[error("backup {id} is pinned; release it first with `pgthaw unpin --backup {id}`")]
    Pinned { id: BackupId },

    #[error("{} cannot be overwritten: {why}", path.display())]
    CannotOverwrite { path: PathBuf, why: String },

    #[error("another restore is writing to {}; wait for it, or stop it", path.display())]
    TargetBusy { path: PathBuf },

    #[error(
        "{} is too small: the restore needs {} and {} is free; enlarge the volume",
        path.display(), ByteSize(*needed), ByteSize(*free)
    )]
    TargetTooSmall {
        path: PathBuf,
        needed: u64,
        free: u64,
    },

    #[error("{} has room for {free} more files and the restore needs {needed}; use a larger volume", path.display())]
    TooFewInodes {
        path: PathBuf,
        needed: u64,
        free: u64,
    },

    #[error("cannot {action} {}: {source}{}", path.display(), io_hint(source))]
    Target {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },

    #[error("a standby restored from this backup could not follow its primary: {0}")]
    CannotFollow(String),

    #[error(
        "the source has no max_slot_wal_keep_size, so its disk would fill while the archiver is \
         down. Run `ALTER SYSTEM SET max_slot_wal_keep_size = '10GB'; SELECT pg_reload_conf();` \
         with a size that fits that disk, or give --accept-unbounded-slot (in Kubernetes, in the \
         Repository's `walArchive`)"
    )]
    UnboundedSlot,

    #[error(
        "synchronous_standby_names matches the archiver, so commits could wait for the store unless \
         it moves its slot over SQL, and that failed: {0}. Let the role connect to a database too, \
         or list the real standbys by name"
    )]
    WouldBeSynchronous(pgthaw_postgres::Error),

    #[error("{0}")]
    ArchiverInterrupted(&'static str),

    #[error(
        "the source's WAL differs from the archive's on the same timeline, as after the rollback of \
         a volume; the two are kept apart, and what follows needs a new backup"
    )]
    Rewound,

    #[error(
        "the source ran with wal_level=minimal, which no recovery can pass; what follows needs a \
         later backup"
    )]
    Unlogged,

    #[error("backup {backup} failed its drill: {why}")]
    DrillFailed { backup: BackupId, why: String },

    #[error("{why}. {recoverable}")]
    TargetUnreachable { why: String, recoverable: String },
}

fn io_hint(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; enlarge the volume and restore again"
        }
        io::ErrorKind::PermissionDenied => {
            "; restore as the server's user, into a directory that it owns or can create"
        }
        _ => "",
    }
}

/// Names the file and the action in an I/O error.
pub(crate) trait At<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Target {
            action,
            path: path.to_owned(),
            source: error.into(),
        })
    }
}

impl Error {
    /// Whether trying again unchanged is pointless.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Repository(error) => error.is_permanent(),
            Self::Postgres(error) => error.is_permanent(),
            Self::Hibernator(error) => error.is_permanent(),
            Self::TablespaceCreated { .. }
            | Self::IncompleteBackup(_)
            | Self::ArchiverInterrupted(_)
            | Self::TargetBusy { .. } => false,
            Self::Target { .. } => self.reason() != "TargetFailed",
            _ => true,
        }
    }

    /// A stable name for machines.
    pub fn reason(&self) -> &'static str {
        use io::ErrorKind::{
            NotADirectory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
        };
        match self {
            Self::Repository(error) => error.reason(),
            Self::Postgres(error) => error.reason(),
            Self::Hibernator(error) => error.reason(),
            Self::NewCluster { .. } => "NewCluster",
            Self::ChecksumFailures { .. } => "ChecksumFailure",
            Self::TablespaceCreated { .. } => "TablespaceCreated",
            Self::IncompleteBackup(_) => "IncompleteBackup",
            Self::UnknownTablespace { .. }
            | Self::TablespaceMappedTwice { .. }
            | Self::RepositoryInTarget { .. }
            | Self::OverlappingTargets { .. } => "InvalidTarget",
            Self::TargetNotEmpty { .. } => "TargetNotEmpty",
            Self::Pinned { .. } => "BackupPinned",
            Self::CannotOverwrite { .. } => "CannotOverwrite",
            Self::TargetBusy { .. } => "TargetBusy",
            Self::TargetTooSmall { .. } | Self::TooFewInodes { .. } => "TargetTooSmall",
            Self::Target { source, .. } => match source.kind() {
                StorageFull | QuotaExceeded => "TargetFull",
                PermissionDenied | ReadOnlyFilesystem | NotADirectory => "TargetNotWritable",
                _ => "TargetFailed",
            },
            Self::UnboundedSlot => "UnboundedSlot",
            Self::WouldBeSynchronous(_) => "WouldBeSynchronous",
            Self::ArchiverInterrupted(_) => "SourceUnavailable",
            Self::DrillFailed { .. } => "DrillFailed",
            Self::Rewound | Self::Unlogged => "SourceRewound",
            Self::TargetUnreachable { .. } => "TargetUnreachable",
            Self::CannotFollow(_) => "CannotFollowPrimary",
        }
    }
}
