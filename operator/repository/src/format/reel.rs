//! What the repository records about archived WAL.

use jiff::Timestamp;
use pgthaw_postgres::{History, Limits, Lsn, WalGeometry};
use serde::{Deserialize, Serialize};

use super::{
    LAST_LSN,
    manifest::Cluster,
    object::{ObjectId, ObjectKind, RunId},
};

/// An unbroken stretch of one timeline's WAL, which one archiver stores as numbered pieces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reel {
    pub id: RunId,
    pub cluster: Cluster,
    pub wal_page_size: u32,
    pub history: History,
    pub start: Lsn,
    pub opened_at: Timestamp,
    /// When the source's WAL was last found not to continue the archive's on the same timeline, as
    /// after the rollback of a volume. Nothing from before then goes with this reel.
    pub rewound_at: Option<Timestamp>,
    /// The highest that its WAL says the source was restarted with.
    #[serde(default)]
    pub limits: Limits,
    /// A copy of its last piece's, unless it is still being written or its archiver was killed.
    pub closed: Option<Tip>,
}

impl Reel {
    /// One listing holds them all.
    pub const MAX_PIECES: u32 = 1000;

    pub(crate) fn is_plausible(&self) -> bool {
        self.start <= LAST_LSN && self.closed.iter().all(Tip::is_plausible)
    }

    pub fn piece(&self, number: u32) -> ObjectId {
        ObjectId {
            kind: ObjectKind::Wal,
            run: self.id,
            number,
        }
    }

    pub fn geometry(&self) -> WalGeometry {
        WalGeometry {
            segment_size: self.cluster.wal_segment_size,
            page_size: self.wal_page_size,
        }
    }
}

/// A reel as of one of its pieces. Each figure only grows, so pieces can be searched by it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tip {
    pub pieces: u32,
    pub end: Lsn,
    /// By the archiver's clock. The other times are by the server's.
    pub stored_at: Timestamp,
    /// The last whole record, which may lie in the reel before.
    pub last_record: Option<Record>,
    pub first_commit: Option<Timestamp>,
    pub latest_commit: Option<Timestamp>,
    /// All that had been committed by then lies before `end`.
    pub covered_until: Option<Timestamp>,
    pub restore_points: Vec<(String, Record)>,
    /// The records that create tablespaces.
    pub tablespaces: Vec<Record>,
}

impl Tip {
    pub(crate) fn is_plausible(&self) -> bool {
        self.pieces <= Reel::MAX_PIECES && self.end <= LAST_LSN
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub start: Lsn,
    pub end: Lsn,
    pub len: u32,
    pub crc: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub start: Lsn,
    pub end: Lsn,
    pub time: Timestamp,
}
