//! The archived WAL that a restore puts into `pg_wal`, for the server to replay by itself.

use std::{ops::Range, sync::Arc};

use futures::future::try_join_all;
use jiff::Timestamp;
use pgthaw_postgres::{History, Limits, Lsn, WalGeometry, WalSegmentSize};
use pgthaw_repository::{Manifest, ObjectId, Pieces, Record, Repository};

use super::{
    goal::{Goal, Stop},
    segments::Segments,
};
use crate::{
    Progress, Resources, Result,
    pieces::{PieceUse, read_pieces},
    survey::{Leg, Line},
};

pub struct Replay {
    /// Of the timeline that it ends on.
    pub history: History,
    /// From the end of the backup's own WAL.
    pub range: Range<Lsn>,
    pub(super) stop: Option<Stop>,
    /// The highest that the source was restarted with along the way.
    pub(super) limits: Limits,
    pub last_commit: Option<Timestamp>,
    segment_size: WalSegmentSize,
    pieces: Vec<PieceUse>,
    tablespaces: Vec<(WalGeometry, Record)>,
}

impl Replay {
    /// The line must be unbroken from the backup to `end`. Fails unless every piece is there.
    pub(super) async fn along(
        repository: &Repository,
        line: &Line<'_>,
        backup: &Manifest,
        end: Lsn,
    ) -> Result<Self> {
        let range = backup.wal_end..end.max(backup.wal_end);
        let within = |leg: &Leg| leg.range.start.max(range.start)..leg.range.end.min(range.end);
        let legs = line.legs.iter().filter(|leg| !within(leg).is_empty());
        let pieces = try_join_all(
            legs.clone()
                .map(|leg| pieces_of(repository, leg, within(leg))),
        )
        .await?;
        let limits = legs.clone().map(|leg| leg.archived.reel.limits);
        let tablespaces = legs.flat_map(|leg| {
            let (part, reel) = (within(leg), &leg.archived.reel);
            let records = leg.archived.tip.tablespaces.iter();
            let replayed = records.filter(move |it| it.end > part.start && it.end <= part.end);
            replayed.map(|record| (reel.geometry(), *record))
        });
        let history = line
            .history
            .as_of(line.history.timeline_at(Lsn(range.end.0 - 1)));
        Ok(Self {
            limits: limits.fold(Limits::default(), Limits::covering),
            tablespaces: tablespaces.collect(),
            pieces: pieces.concat(),
            segment_size: backup.cluster.wal_segment_size,
            stop: None,
            last_commit: None,
            history,
            range,
        })
    }

    pub(super) fn stopping(self, goal: &Goal) -> Self {
        Self {
            stop: goal.stop,
            last_commit: goal.last_commit,
            ..self
        }
    }

    pub fn bytes(&self) -> u64 {
        self.range.end.0 - self.range.start.0
    }

    pub fn segment_count(&self) -> u64 {
        let size = self.segment_size.bytes();
        self.range.end.0.div_ceil(size) - self.range.start.0 / size
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.size).sum()
    }

    pub(super) fn makes_tablespaces(&self) -> bool {
        !self.tablespaces.is_empty()
    }

    /// A standby's stream starts with the whole of that segment.
    pub(super) fn makes_tablespace_in_last_segment(&self) -> bool {
        let last = self.segment_size.segment_start(self.range.end);
        self.tablespaces.iter().any(|(_, record)| record.end > last)
    }

    /// Fetches and checks all of it, and keeps none.
    pub(super) async fn prove(&self, repository: &Repository, resources: Resources) -> Result<()> {
        read_pieces(
            repository,
            &self.pieces,
            resources,
            |_, _| Ok(()),
            |outcome| outcome,
        )
        .await
    }

    /// The backup's own WAL must be in place already.
    pub(super) async fn stage(
        &self,
        repository: &Repository,
        segments: &Arc<Segments>,
        resources: Resources,
        progress: &Progress,
    ) -> Result<()> {
        segments.create(&self.range)?;
        let (segments, progress) = (Arc::clone(segments), progress.clone());
        let write = move |lsn: Lsn, wal: &[u8]| {
            progress.advance(wal.len() as u64);
            segments.write(lsn, wal)
        };
        read_pieces(repository, &self.pieces, resources, write, |outcome| {
            outcome
        })
        .await
    }

    /// Makes the staged WAL safe to replay, and returns where the last record to replay starts.
    pub(super) fn settle(&self, backup: &Manifest, segments: &Segments) -> Result<Option<Lsn>> {
        for (geometry, record) in &self.tablespaces {
            segments.confine(*geometry, *record)?;
        }
        let last = match self.stop {
            None => return Ok(None),
            Some(Stop::After { start, end }) => start..end,
            Some(Stop::Before {
                lsn,
                earlier,
                geometry,
            }) => {
                let from = earlier.unwrap_or(Lsn(0)).max(backup.start_lsn);
                segments.last_record_before(lsn, from..self.range.end, geometry)?
            }
        };
        // A server that is killed as it ends recovery forgets its target, and replays all there is.
        segments.erase(last.end..self.range.end)?;
        Ok(Some(last.start))
    }
}

async fn pieces_of(
    repository: &Repository,
    leg: &Leg<'_>,
    range: Range<Lsn>,
) -> Result<Vec<PieceUse>> {
    let (reel, tip) = (&leg.archived.reel, &leg.archived.tip);
    let pieces = Pieces::find(repository, reel).await?;
    let holding = async |byte: Lsn| {
        let header = pieces.first_that(|tip| tip.end > byte).await?;
        let number = header.tip.pieces.saturating_sub(1);
        if header.start > byte {
            // The search passed over a piece that cannot be read. This names it.
            pieces.header(number.saturating_sub(1)).await?;
        }
        Ok::<_, crate::Error>(number)
    };
    let first = async {
        if range.start == reel.start {
            Ok(0)
        } else {
            holding(range.start).await
        }
    };
    let last = async {
        if range.end == tip.end {
            Ok(tip.pieces.saturating_sub(1))
        } else {
            holding(Lsn(range.end.0 - 1)).await
        }
    };
    let (first, last) = tokio::try_join!(first, last)?;
    let used = |(object, size): (ObjectId, u64)| PieceUse {
        object,
        size,
        wanted: range.clone(),
    };
    Ok(pieces
        .require(first..=last)?
        .into_iter()
        .map(used)
        .collect())
}
