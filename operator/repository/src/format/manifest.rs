//! What the repository records about a backup.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use pgthaw_postgres::{History, Lsn, Server, SystemId, Timeline, WalSegmentSize};
use serde::{Deserialize, Serialize};

use super::{LAST_LSN, are_plausible, chunk::PAGE_BYTES, object::BlobRef};

/// The start time in UTC and a random suffix, as in `20270105T095410Z-3fa9c1`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BackupId(String);

impl BackupId {
    pub fn generate(started_at: Timestamp) -> Self {
        Self(format!(
            "{}-{:06x}",
            started_at.strftime("%Y%m%dT%H%M%SZ"),
            fastrand::u32(..1 << 24)
        ))
    }
}

impl FromStr for BackupId {
    type Err = !;

    fn from_str(text: &str) -> Result<Self, !> {
        let text = text.trim();
        Ok(Self(match text.split_once('-') {
            Some((time, suffix)) => format!("{}-{}", time.to_uppercase(), suffix.to_lowercase()),
            None => text.to_owned(),
        }))
    }
}

impl fmt::Display for BackupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub id: BackupId,
    /// The backup whose unchanged pages this one shares. A restore never reads the parent's index.
    pub parent: Option<BackupId>,
    /// Lets a repeated request find the backup that it already made.
    pub request_id: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub cluster: Cluster,
    pub from_standby: bool,
    pub start_timeline: Timeline,
    /// Of the timeline on which the backup ended.
    pub history: History,
    pub start_lsn: Lsn,
    /// Where the files become consistent.
    pub end_lsn: Lsn,
    /// Where the backup's own WAL ends.
    pub wal_end: Lsn,
    pub tablespaces: Vec<Tablespace>,
    /// Files in which the server found pages that fail their checksums.
    pub checksum_failures: Vec<String>,
    pub data: FileSetRef,
    pub wal: FileSetRef,
    pub hot_set: Option<HotSetRef>,
    /// If there is no hot set, how to get one.
    pub hot_set_advice: Option<String>,
    /// What this backup added to the store.
    pub stored_bytes: u64,
    /// No expiry removes it.
    #[serde(default)]
    pub pinned: bool,
    /// `verify` found that it needs damaged objects.
    #[serde(default)]
    pub broken: bool,
    /// It was incremental until a merge.
    #[serde(default)]
    pub merged: bool,
}

impl Manifest {
    pub(crate) fn is_plausible(&self) -> bool {
        let totals = self.file_sets().map(|FileSetRef { totals, .. }| {
            let reads = totals.extra_reads.saturating_mul(Totals::READ_BYTES);
            [
                totals.files,
                totals.bytes,
                totals.frame_bytes,
                totals.live_bytes,
                reads,
            ]
        });
        let hot_bytes = self
            .hot_set
            .iter()
            .map(|it| it.pages.saturating_mul(PAGE_BYTES as u64));
        are_plausible(
            totals
                .into_iter()
                .flatten()
                .chain(hot_bytes)
                .chain([self.stored_bytes]),
        ) && [self.start_lsn, self.end_lsn, self.wal_end]
            .iter()
            .all(|lsn| (Lsn(1)..=LAST_LSN).contains(lsn))
    }

    pub fn is_sound(&self) -> bool {
        self.checksum_failures.is_empty()
    }

    pub fn is_restorable(&self) -> bool {
        self.is_sound() && !self.broken
    }

    pub fn file_sets(&self) -> [&FileSetRef; 2] {
        [&self.data, &self.wal]
    }

    pub fn size_bytes(&self) -> u64 {
        self.data.totals.bytes + self.wal.totals.bytes
    }

    pub fn files(&self) -> u64 {
        self.data.totals.files + self.wal.totals.files
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub system_id: SystemId,
    pub major: u32,
    pub block_size: u32,
    pub wal_segment_size: WalSegmentSize,
}

impl From<&Server> for Cluster {
    fn from(server: &Server) -> Self {
        Self {
            system_id: server.system_id,
            major: server.major,
            block_size: server.block_size,
            wal_segment_size: server.wal_segment_size,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tablespace {
    pub oid: u32,
    /// Its path at the source.
    pub location: String,
    pub size_bytes: u64,
    pub files: u64,
}

/// The pages that were in the source's buffers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HotSetRef {
    /// `pg_buffercache`, `sidecar` or `autoprewarm`, which says which of the files holds it.
    pub origin: String,
    pub pages: u64,
    pub captured_at: Timestamp,
}

/// A stored set of files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileSetRef {
    pub root: BlobRef,
    pub totals: Totals,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub files: u64,
    pub bytes: u64,
    /// The stored size of the frames that it needs.
    pub frame_bytes: u64,
    /// The share of those bytes that is not superseded pages.
    pub live_bytes: u64,
    /// About how many more requests a restore makes than if one backup had stored it all.
    #[serde(default)]
    pub extra_reads: u64,
}

impl Totals {
    /// What a request costs a restore, in bytes that it could have fetched and decoded instead.
    const READ_BYTES: u64 = 64 << 10;

    /// Needed bytes over what fetching them costs, from 0 to 1.
    pub fn fetch_efficiency(&self) -> f64 {
        let cost = self.frame_bytes + self.extra_reads * Self::READ_BYTES;
        if cost == 0 {
            1.0
        } else {
            self.live_bytes as f64 / cost as f64
        }
    }
}
