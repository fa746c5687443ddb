//! The archived WAL that a restore puts into `pg_wal`, for the server to replay by itself.

use std::{
    fs::{self, File},
    ops::Range,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::future::try_join_all;
use jiff::Timestamp;
use pgthaw_postgres::{History, Lsn, Stop, WalGeometry, WalSegmentSize, confine_tablespace};
use pgthaw_repository::{Catalog, Manifest, ObjectId, Pieces, Record, Repository};

use crate::{
    Progress, Resources, Result,
    error::At,
    pieces::{PieceUse, read_pieces},
    survey::{Leg, Line},
};

pub struct Replay {
    /// Of the timeline that it ends on.
    pub history: History,
    /// From the end of the backup's own WAL.
    pub range: Range<Lsn>,
    pub stop: Option<Stop>,
    pub last_commit: Option<Timestamp>,
    segment_size: WalSegmentSize,
    pieces: Vec<PieceUse>,
    tablespaces: Vec<(WalGeometry, Record)>,
    histories: Vec<History>,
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
        let tablespaces = legs.flat_map(|leg| {
            let (part, reel) = (within(leg), &leg.archived.reel);
            let records = leg.archived.tip.tablespaces.iter();
            let replayed = records.filter(move |it| it.end > part.start && it.end <= part.end);
            replayed.map(|record| (reel.geometry(), *record))
        });
        let history = line
            .history
            .as_of(line.history.timeline_at(Lsn(range.end.0 - 1)));
        let ancestors = history
            .ancestors()
            .map(|(timeline, _)| history.as_of(timeline));
        Ok(Self {
            histories: ancestors.chain([history.clone()]).collect(),
            tablespaces: tablespaces.collect(),
            pieces: pieces.concat(),
            segment_size: backup.cluster.wal_segment_size,
            stop: None,
            last_commit: None,
            history,
            range,
        })
    }

    /// For a copy that opens for writing. Shown the later timelines, it takes an unused number.
    pub(super) fn stopping(
        mut self,
        stop: Option<Stop>,
        last_commit: Option<Timestamp>,
        catalog: &Catalog,
    ) -> Self {
        let known = catalog.reels.iter().map(|reel| &reel.history);
        for history in known.chain(catalog.backups.iter().map(|backup| &backup.history)) {
            if self
                .histories
                .iter()
                .all(|it| it.timeline() != history.timeline())
                && history.timeline() > self.history.timeline()
            {
                self.histories.push(history.clone());
            }
        }
        Self {
            stop,
            last_commit,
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

    fn segments(&self) -> impl Iterator<Item = Lsn> + use<> {
        let first = self.segment_size.segment_start(self.range.start);
        (first.0..self.range.end.0)
            .step_by(self.segment_size.bytes() as usize)
            .map(Lsn)
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.size).sum()
    }

    pub(super) fn makes_tablespaces(&self) -> bool {
        !self.tablespaces.is_empty()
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

    /// The backup's own WAL must be in `pg_wal` already.
    pub(super) async fn stage(
        &self,
        repository: &Repository,
        backup: &Manifest,
        pg_wal: &Path,
        resources: Resources,
        progress: &Progress,
    ) -> Result<()> {
        let files = Arc::new(Segments {
            directory: pg_wal.to_owned(),
            history: self.history.clone(),
            size: self.segment_size,
        });
        for history in self.histories.iter().filter(|it| !it.content().is_empty()) {
            let path = pg_wal.join(history.file_name());
            if !path.exists() {
                open(&path)?
                    .write_all_at(history.content(), 0)
                    .at("write", &path)?;
            }
        }
        for segment in self.segments() {
            let path = files.path(segment);
            let own = pg_wal.join(
                self.segment_size
                    .file_name(backup.history.timeline(), segment),
            );
            if segment < self.range.start && own != path {
                fs::copy(&own, &path).at("write", &path)?;
            }
            open(&path)?
                .set_len(self.segment_size.bytes())
                .at("write", &path)?;
        }
        let write = {
            let (files, progress) = (Arc::clone(&files), progress.clone());
            move |lsn: Lsn, wal: &[u8]| {
                progress.advance(wal.len() as u64);
                files.at(lsn, |file, offset| file.write_all_at(wal, offset))
            }
        };
        read_pieces(repository, &self.pieces, resources, write, |outcome| {
            outcome
        })
        .await?;
        self.tablespaces
            .iter()
            .try_for_each(|(geometry, record)| files.confine(*geometry, *record))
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

struct Segments {
    directory: PathBuf,
    history: History,
    size: WalSegmentSize,
}

impl Segments {
    /// A segment in which the timeline changes is read under the newer one's name.
    fn path(&self, lsn: Lsn) -> PathBuf {
        let last_byte = self.size.segment_start(lsn).plus(self.size.bytes() - 1);
        self.directory.join(
            self.size
                .file_name(self.history.timeline_at(last_byte), lsn),
        )
    }

    fn at(&self, lsn: Lsn, act: impl FnOnce(&File, u64) -> std::io::Result<()>) -> Result<()> {
        let path = self.path(lsn);
        act(&open(&path)?, lsn.0 % self.size.bytes()).at("write", &path)
    }

    /// Replayed as it is, the record would write into the source's own path.
    fn confine(&self, geometry: WalGeometry, Record { start, len, .. }: Record) -> Result<()> {
        /// The longest path is 1,024 bytes.
        const MAX_LEN: u32 = 2048;
        let (parts, mut record) = (geometry.parts(start, len.min(MAX_LEN)), Vec::new());
        for (lsn, len) in &parts {
            let mut part = vec![0; *len];
            self.at(*lsn, |file, offset| file.read_exact_at(&mut part, offset))?;
            record.extend(part);
        }
        confine_tablespace(start, &mut record)?;
        for (lsn, len) in parts {
            let part = Vec::from_iter(record.drain(..len));
            self.at(lsn, |file, offset| file.write_all_at(&part, offset))?;
        }
        Ok(())
    }
}

fn open(path: &Path) -> Result<File> {
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600);
    options.open(path).at("write", path)
}
