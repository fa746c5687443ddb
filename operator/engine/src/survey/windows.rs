//! The spans of time that can be restored to.

use std::{collections::BTreeSet, fmt};

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use pgthaw_postgres::{Lsn, SystemId, Timeline};
use pgthaw_repository::{BackupId, Manifest};
use serde::Serialize;

use super::Survey;

/// Unbroken WAL, which may span several timelines.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    pub system_id: SystemId,
    /// The one that it ends on.
    pub timeline: Timeline,
    /// If there is a gap before it, where that begins.
    pub gap_from_lsn: Option<Lsn>,
    pub start_lsn: Lsn,
    pub end_lsn: Lsn,
    /// The oldest that it follows. Without one, none of it can be used.
    pub backup: Option<BackupId>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Survey {
    /// Oldest first.
    pub fn windows(&self, backups: &[Manifest]) -> Vec<Window> {
        let (mut windows, mut shown) = (Vec::new(), BTreeSet::new());
        for last in self.0.iter().rev().filter(|it| it.tip.pieces > 0) {
            if shown.contains(&last.reel.id) {
                continue;
            }
            let line = self.line_of(&last.reel);
            let stretch = line.stretch(last.tip.end);
            let mut members = line.members.clone();
            members.retain(|it| (stretch.start..=stretch.end).contains(&it.tip.end));
            shown.extend(members.iter().map(|it| it.reel.id));
            let backup = backups.iter().find(|backup| {
                backup.is_restorable() && last.can_follow(backup) && backup.wal_end >= stretch.start
            });
            windows.push(Window {
                system_id: last.reel.cluster.system_id,
                timeline: last.reel.history.timeline(),
                gap_from_lsn: line.end_before(stretch.start),
                start_lsn: stretch.start,
                end_lsn: stretch.end,
                backup: backup.map(|backup| backup.id.clone()),
                from: backup.map(|backup| backup.finished_at),
                until: members.iter().filter_map(|it| it.tip.covered_until).max(),
            });
        }
        windows.reverse();
        windows
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounded inwards, so that each end is a time that works.
        let round = |time: Timestamp, mode| {
            let options = TimestampRound::new().smallest(Unit::Second).mode(mode);
            time.round(options).unwrap_or(time)
        };
        let until = self.until.map(|until| round(until, RoundMode::Floor));
        match self.from.map(|from| round(from, RoundMode::Ceil)) {
            Some(from) => match until.filter(|until| *until >= from) {
                Some(until) => write!(f, "{from} to {until}")?,
                None => write!(f, "no time yet, from {from}")?,
            },
            None => write!(f, "no time, for lack of a backup")?,
        }
        write!(
            f,
            " (timeline {}, WAL from {} to {})",
            self.timeline, self.start_lsn, self.end_lsn
        )
    }
}
