//! Cuts a stream of one timeline's WAL into pieces, and the pieces into reels.

use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use pgthaw_postgres::{Effect, Lsn, WalRecord, WalScanner};
use pgthaw_repository::{Commit, Keys, PieceBuilder, Record, Reel, RunId, Tip};

use super::start::Start;
use crate::{Error, Result};

/// Expiry removes whole reels, and relies on none being written for long.
const MAX_REEL_AGE: SignedDuration = SignedDuration::from_hours(1);
/// Every header repeats them.
const MAX_LANDMARKS: usize = 256;
/// How often an idle source costs an object, which says that it was idle.
const HEARTBEAT: Duration = Duration::from_secs(9);

pub(super) struct Recorder {
    reel: Reel,
    tip: Tip,
    scanner: WalScanner,
    piece: PieceBuilder,
    /// Nothing is stored until the source has repeated this record.
    expected: Option<Record>,
    continues: bool,
    unsaved_since: Option<Instant>,
    /// There is no new WAL, but the archive is known to cover more time.
    has_news: bool,
    last_cut: Option<Instant>,
}

pub(super) struct Upload {
    pub reel: Reel,
    pub tip: Tip,
    pub content: Bytes,
}

impl Recorder {
    pub fn new(reel: Reel, start: Start) -> Self {
        Self {
            tip: Tip {
                end: reel.start,
                ..Default::default()
            },
            scanner: WalScanner::new(reel.geometry(), start.stream_from()),
            piece: PieceBuilder::new(reel.start),
            reel,
            expected: start.after,
            continues: start.continues,
            unsaved_since: None,
            has_news: false,
            last_cut: None,
        }
    }

    /// After [`Error::Unlogged`] it holds the WAL before that, which is still worth storing.
    pub fn accept(&mut self, start: Lsn, bytes: &[u8]) -> Result<()> {
        let Self {
            reel,
            tip,
            piece,
            expected,
            continues,
            ..
        } = self;
        let (mut differs, mut unlogged_from) = (false, None);
        let scanned = self.scanner.feed(start, bytes, |found| {
            let WalRecord {
                start,
                end,
                len,
                crc,
                ..
            } = *found;
            let record = Record {
                start,
                end,
                len,
                crc,
            };
            match expected.take() {
                Some(expected) => differs = record != expected,
                None if unlogged_from.is_some() => return,
                None if *continues && found.effect == Some(Effect::RestartUnlogged) => {
                    unlogged_from = Some(start);
                    return;
                }
                None => note(reel, tip, piece, record, found.effect.as_ref()),
            }
            tip.last_record = Some(record);
        });
        if differs || (scanned.is_err() && self.expected.is_some()) {
            return Err(Error::Rewound);
        }
        if let Some(end) = unlogged_from {
            self.append(start, &bytes[..end.0.saturating_sub(start.0) as usize]);
            return Err(Error::Unlogged);
        }
        scanned?;
        self.append(start, bytes);
        Ok(())
    }

    fn append(&mut self, start: Lsn, bytes: &[u8]) {
        let known = self.piece.end().0.saturating_sub(start.0) as usize;
        if let Some(new @ [_, ..]) = bytes.get(known..) {
            self.piece.append(new);
            self.unsaved_since.get_or_insert_with(Instant::now);
        }
    }

    /// Takes note that at `time` the source's WAL ended at or before `end`, once it has that much.
    pub fn cover(&mut self, end: Lsn, time: Timestamp) -> bool {
        let has_it = self.expected.is_none() && self.piece.end() >= end;
        if has_it {
            self.tip.covered_until = self.tip.covered_until.max(Some(time));
            self.has_news = self.last_cut.is_none_or(|at| at.elapsed() >= HEARTBEAT);
        }
        has_it
    }

    pub fn is_due(&self, wait: Duration) -> bool {
        let has_waited = self
            .unsaved_since
            .is_some_and(|since| since.elapsed() >= wait);
        self.expected.is_none()
            && (has_waited || self.has_news || self.piece.is_full() || self.has_many_landmarks())
    }

    fn has_many_landmarks(&self) -> bool {
        self.tip.restore_points.len() + self.tip.tablespaces.len() >= MAX_LANDMARKS
    }

    pub fn cut(&mut self, keys: &Keys) -> Upload {
        let (object, now) = (self.reel.piece(self.tip.pieces), Timestamp::now());
        self.tip.pieces += 1;
        (self.tip.end, self.tip.stored_at) = (self.piece.end(), now);
        (self.unsaved_since, self.has_news, self.last_cut) = (None, false, Some(Instant::now()));
        let upload = Upload {
            content: self.piece.finish(keys, object, &self.tip),
            reel: self.reel.clone(),
            tip: self.tip.clone(),
        };
        let is_old = now.duration_since(self.reel.opened_at) >= MAX_REEL_AGE;
        if is_old || self.tip.pieces == Reel::MAX_PIECES || self.has_many_landmarks() {
            let Tip {
                end,
                last_record,
                covered_until,
                ..
            } = self.tip;
            (self.reel.id, self.reel.start, self.reel.opened_at) = (RunId::generate(), end, now);
            self.tip = Tip {
                end,
                last_record,
                covered_until,
                ..Default::default()
            };
            self.piece = PieceBuilder::new(end);
        }
        upload
    }
}

fn note(
    reel: &mut Reel,
    tip: &mut Tip,
    piece: &mut PieceBuilder,
    record: Record,
    effect: Option<&Effect>,
) {
    match effect {
        Some(&Effect::Commit(time)) => {
            piece.note(Commit {
                start: record.start,
                end: record.end,
                time,
            });
            tip.first_commit.get_or_insert(time);
            tip.latest_commit = tip.latest_commit.max(Some(time));
            // Another may follow within the same microsecond.
            let before = time.checked_sub(SignedDuration::from_micros(1)).ok();
            tip.covered_until = tip.covered_until.max(before);
        }
        Some(Effect::RestorePoint(name)) => tip.restore_points.push((name.clone(), record)),
        Some(Effect::CreateTablespace) => tip.tablespaces.push(record),
        Some(&Effect::Restart(limits)) => reel.limits = reel.limits.covering(limits),
        Some(Effect::RestartUnlogged) | None => {}
    }
}
