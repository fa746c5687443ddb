//! What the WAL archive holds, and how its reels join up with each other and with backups.

mod line;
mod windows;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use pgthaw_postgres::Lsn;
use pgthaw_repository::{Catalog, Manifest, Pieces, Record, Reel, Repository, Tip};

pub(crate) use self::line::{Leg, Line};
pub use self::windows::Window;
use crate::Result;

const REELS_AT_ONCE: usize = 32;
/// How far the clocks of two machines that run pgthaw may differ.
const SKEW: SignedDuration = SignedDuration::from_mins(1);

/// The reels in the order in which they were begun.
#[derive(Debug, Default)]
pub struct Survey(pub Vec<Archived>);

/// A reel, as far as it has been written.
#[derive(Debug, Clone)]
pub struct Archived {
    pub reel: Reel,
    pub tip: Tip,
    /// What is wrong with the pieces after the tip, if there are any.
    pub damage: Option<pgthaw_repository::Error>,
    /// When the source was next found to have been rewound.
    replaced_at: Option<Timestamp>,
}

impl Survey {
    pub async fn take(repository: &Repository, catalog: &Catalog) -> Result<Self> {
        let read = async |reel: &Reel| {
            let (tip, damage) = match &reel.closed {
                Some(tip) => (Some(tip.clone()), None),
                None => Pieces::find(repository, reel).await?.tip().await?,
            };
            let empty = Tip {
                end: reel.start,
                stored_at: reel.opened_at,
                ..Default::default()
            };
            let same_cluster = catalog.reels.iter().filter(|it| it.cluster == reel.cluster);
            let later = same_cluster.filter(|it| it.rewound_at > reel.rewound_at);
            let replaced_at = later.filter_map(|it| it.rewound_at).min();
            let (reel, tip) = (reel.clone(), tip.unwrap_or(empty));
            Ok::<_, crate::Error>(Archived {
                reel,
                tip,
                damage,
                replaced_at,
            })
        };
        let reels = stream::iter(&catalog.reels).map(read);
        reels.buffered(REELS_AT_ONCE).try_collect().await.map(Self)
    }
}

impl Archived {
    /// Whether the backup lies in this reel's past, be there a gap between them or not.
    pub fn can_follow(&self, backup: &Manifest) -> bool {
        let reel = &self.reel;
        // Whatever its positions, WAL that was stored before a primary's backup is not its future.
        let is_older =
            !backup.from_standby && backup.started_at.duration_since(self.tip.stored_at) > SKEW;
        reel.cluster == backup.cluster
            && reel.history.contains(&backup.history, backup.wal_end)
            && reel.rewound_at <= Some(backup.started_at)
            && self.replaced_at.is_none_or(|at| backup.started_at < at)
            && !is_older
    }

    /// Where the stored bytes of one of its records end. A switch needs none of its padding.
    pub(crate) fn end_of(&self, record: Record) -> Lsn {
        record.end.min(self.tip.end)
    }
}
