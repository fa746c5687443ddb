//! Finds the record at which recovery must stop, for each kind of target.
//!
//! Every target becomes a position. The server cannot then depend on a time zone, wait for a
//! commit that an idle database never made, or take a short archive for a finished one.

use jiff::Timestamp;
use pgthaw_postgres::{Lsn, WalGeometry};
use pgthaw_repository::{Commit, Manifest, Pieces, Record, Repository};

use crate::{
    Result,
    survey::{Archived, Leg, Line, Survey},
};

/// Where recovery ends.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// After the record that lies here.
    After { start: Lsn, end: Lsn },
    /// After the last record that starts before `lsn`, which only the WAL itself can tell.
    Before {
        lsn: Lsn,
        /// The start of some earlier record, to read on from.
        earlier: Option<Lsn>,
        geometry: WalGeometry,
    },
}

/// A place on the line of one reel.
pub(super) struct Goal<'a> {
    pub on: &'a Archived,
    /// `None` if the end of the backup will do.
    pub stop: Option<Stop>,
    /// The server reads up to here.
    pub end: Lsn,
    /// The archive must be unbroken up to here, for the stop to be the right one.
    pub proven_to: Lsn,
    pub last_commit: Option<Timestamp>,
}

/// The goal, or why there is none.
pub(super) type Found<'a> = Result<Goal<'a>, String>;

impl<'a> Goal<'a> {
    fn after(on: &'a Archived, record: Record) -> Self {
        let end = on.end_of(record);
        Self {
            on,
            stop: Some(Stop::After {
                start: record.start,
                end,
            }),
            end,
            proven_to: end,
            last_commit: None,
        }
    }
}

pub(super) struct Search<'a> {
    pub repository: &'a Repository,
    pub survey: &'a Survey,
    /// Only what follows this one counts.
    pub backup: Option<&'a Manifest>,
}

impl<'a> Search<'a> {
    fn reels(&self) -> impl DoubleEndedIterator<Item = &'a Archived> + Clone + use<'a> {
        let backup = self.backup;
        self.survey
            .0
            .iter()
            .filter(move |it| backup.is_none_or(|backup| it.can_follow(backup)))
    }

    /// `None` if nothing has been archived since `newest`, the newest backup.
    pub fn latest(&self, newest: &Manifest) -> Option<Found<'a>> {
        let mut reels = self
            .reels()
            .filter(|it| it.tip.last_record.is_some() || it.damage.is_some());
        // After a failover or a restore, the source may have left the newest backup behind.
        let has_moved_on = |last: &&Archived| {
            let was_left = newest.history.shares_until(&last.reel.history);
            last.tip.covered_until > Some(newest.finished_at)
                && (last.reel.cluster != newest.cluster
                    || was_left.is_none_or(|at| at.0 == u64::MAX))
        };
        let last = reels.clone().next_back().filter(has_moved_on);
        let last = last.or_else(|| reels.rfind(|it| it.can_follow(newest)))?;
        if let Some(damage) = &last.damage {
            let end = last
                .tip
                .last_record
                .map_or(last.reel.start, |record| record.end);
            return Some(Err(format!(
                "the archive's end cannot be read: {damage}; or give up what follows with --lsn {end}"
            )));
        }
        let line = self.survey.line_of(&last.reel);
        let last_commit = line
            .members
            .iter()
            .filter_map(|it| it.tip.latest_commit)
            .max();
        let on_its_timeline = line
            .members
            .iter()
            .filter(|it| it.reel.history.timeline() == line.history.timeline());
        let (on, record) = on_its_timeline
            .filter_map(|it| Some((*it, it.tip.last_record?)))
            .max_by_key(|(_, record)| record.start)?;
        Some(Ok(Goal {
            last_commit,
            ..Goal::after(on, record)
        }))
    }

    pub async fn time(&self, time: Timestamp) -> Result<Found<'a>> {
        // The timeline that the source was on then, even if it was abandoned later.
        let reels = Vec::from_iter(self.reels().filter(|it| it.reel.rewound_at <= Some(time)));
        let begun = reels
            .iter()
            .rposition(|it| it.tip.first_commit.is_some_and(|first| first <= time));
        let covering = reels[begun.unwrap_or(0)..]
            .iter()
            .find(|it| it.tip.covered_until >= Some(time));
        let Some(&on) = covering else {
            return Ok(Err(format!("the archive is not known to reach {time}")));
        };
        let line = self.survey.line_of(&on.reel);
        let later = self.first_commit_after(&line, time).await?;
        let proven_to = later.map_or(on.tip.end, |commit| commit.start.min(on.tip.end));
        let last = self.last_commit_before(&line, proven_to).await?;
        // A later timeline covers all earlier times, but does not speak for the one that it replaced.
        if let Some(Archived { reel, tip, .. }) = begun.map(|position| reels[position])
            && line.members.iter().all(|it| it.reel.id != reel.id)
            && time < on.reel.opened_at
            && last.map(|commit| commit.time) < tip.latest_commit
            && let Some(until) = tip.covered_until
        {
            return Ok(Err(format!(
                "the archive of timeline {}, which the source was on then, ends at {until}",
                reel.history.timeline()
            )));
        }
        Ok(Ok(Goal {
            on,
            stop: last.map(|Commit { start, end, .. }| Stop::After { start, end }),
            end: last.map_or(Lsn(0), |commit| commit.end),
            proven_to,
            last_commit: last.map(|commit| commit.time),
        }))
    }

    async fn first_commit_after(&self, line: &Line<'_>, time: Timestamp) -> Result<Option<Commit>> {
        for Leg { archived, range } in &line.legs {
            if archived.tip.latest_commit > Some(time) {
                let pieces = Pieces::find(self.repository, &archived.reel).await?;
                let header = pieces
                    .first_that(|tip| tip.latest_commit > Some(time))
                    .await?;
                let first = pieces
                    .commits(&header)
                    .await?
                    .into_iter()
                    .find(|it| it.time > time);
                if first.is_some_and(|first| first.end <= range.end) {
                    return Ok(first);
                }
            }
        }
        Ok(None)
    }

    async fn last_commit_before(&self, line: &Line<'_>, lsn: Lsn) -> Result<Option<Commit>> {
        for Leg { archived, range } in line.legs.iter().rev() {
            if range.start < lsn && archived.tip.latest_commit.is_some() {
                let end = range.end.min(lsn);
                let pieces = Pieces::find(self.repository, &archived.reel).await?;
                let header = pieces.first_that(|tip| tip.end >= end).await?;
                let commits = header
                    .commit_before
                    .into_iter()
                    .chain(pieces.commits(&header).await?);
                let last = commits
                    .into_iter()
                    .rfind(|it| it.end <= end && it.end > range.start);
                if last.is_some() {
                    return Ok(last);
                }
            }
        }
        Ok(None)
    }

    /// On the newest timeline that has it. All records that start before `lsn` are replayed.
    pub async fn lsn(&self, lsn: Lsn) -> Result<Found<'a>> {
        let reaching =
            |it: &'a Archived| Some((it, it.tip.last_record.filter(|last| last.end >= lsn)?));
        let mut reaching = self.reels().rev().filter_map(reaching);
        let has_it = |(on, _): &(&Archived, _)| {
            self.survey.line_of(&on.reel).stretch(on.tip.end).start <= lsn
        };
        let Some((on, last)) = reaching.clone().find(has_it).or_else(|| reaching.next()) else {
            return Ok(Err(format!("the archive does not reach {lsn}")));
        };
        for Leg { archived, range } in self.survey.line_of(&on.reel).legs {
            let has_passed = |record: Option<Record>| record.is_some_and(|it| it.start >= lsn);
            if range.end > lsn && range.start < on.tip.end && has_passed(archived.tip.last_record) {
                let pieces = Pieces::find(self.repository, &archived.reel).await?;
                let header = pieces.first_that(|tip| has_passed(tip.last_record)).await?;
                let end = header.tip.last_record.map(|record| archived.end_of(record));
                if let Some(end) = end.filter(|end| *end <= range.end) {
                    let stop = Some(Stop::Before {
                        lsn,
                        earlier: header.commit_before.map(|commit| commit.start),
                        geometry: archived.reel.geometry(),
                    });
                    return Ok(Ok(Goal {
                        on,
                        stop,
                        end,
                        proven_to: end,
                        last_commit: None,
                    }));
                }
            }
        }
        Ok(Ok(Goal::after(on, last)))
    }

    pub fn name(&self, name: &str) -> Found<'a> {
        let points = |it: &'a Archived| {
            it.tip
                .restore_points
                .iter()
                .map(move |(name, record)| (name, it, *record))
        };
        let mut found = Vec::from_iter(self.reels().flat_map(points).filter(|it| it.0 == name));
        found.sort_by_key(|(.., record)| record.start);
        found.dedup_by_key(|(.., record)| *record);
        match found[..] {
            [] => Err(format!("the archive has no restore point named {name:?}")),
            [(_, on, record)] => Ok(Goal::after(on, record)),
            _ => {
                let places =
                    Vec::from_iter(found.iter().rev().take(10).map(|it| it.2.end.to_string()));
                Err(format!(
                    "{} restore points are named {name:?}; choose one with --lsn: {}",
                    found.len(),
                    places.join(", ")
                ))
            }
        }
    }
}
