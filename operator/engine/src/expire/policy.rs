//! Decides which backups stay.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use pgthaw_repository::{BackupId, Manifest};
use serde::Serialize;

/// A backup stays if any rule keeps it. With no rule, all stay.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    pub last: Option<usize>,
    pub within: Option<Duration>,
    pub hourly: Option<usize>,
    pub daily: Option<usize>,
    pub weekly: Option<usize>,
    pub monthly: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub id: BackupId,
    pub finished_at: Timestamp,
    /// Empty if it goes.
    pub kept_by: Vec<&'static str>,
}

impl Policy {
    /// A verdict for each of `backups`, which are oldest first. Only restorable ones count towards
    /// a rule, so that damage never takes the place of a good backup.
    pub fn judge(&self, backups: &[Manifest], now: Timestamp) -> Vec<Verdict> {
        let mut kept_by = vec![Vec::new(); backups.len()];
        let good = || {
            backups
                .iter()
                .enumerate()
                .rev()
                .filter(|(_, backup)| backup.is_restorable())
        };
        let mut clusters = BTreeSet::new();
        for (position, _) in good().filter(|(_, backup)| clusters.insert(backup.cluster.system_id))
        {
            kept_by[position].push("newest");
        }
        for (position, _) in good().take(self.last.unwrap_or(0)) {
            kept_by[position].push("last");
        }
        // Damage may yet be mended, so a damaged backup stays as long as its neighbours do.
        let oldest_recent = good()
            .take(self.last.unwrap_or(1).max(1))
            .last()
            .map(|(position, _)| position);
        for (position, backup) in backups.iter().enumerate() {
            let age = now
                .duration_since(backup.finished_at)
                .try_into()
                .unwrap_or_default();
            let is_all_there_is = !clusters.contains(&backup.cluster.system_id);
            let rules = [
                ("within", self.within.is_some_and(|within| within >= age)),
                (
                    "damaged, but recent",
                    !backup.is_restorable() && (is_all_there_is || Some(position) > oldest_recent),
                ),
                ("pinned", backup.pinned),
                ("no policy", *self == Self::default()),
            ];
            kept_by[position].extend(
                rules
                    .into_iter()
                    .filter(|(_, holds)| *holds)
                    .map(|(rule, _)| rule),
            );
        }
        for (rule, count, period) in [
            ("hourly", self.hourly, "%F %H"),
            ("daily", self.daily, "%F"),
            ("weekly", self.weekly, "%G %V"),
            ("monthly", self.monthly, "%Y %m"),
        ] {
            let lasts = |all: &mut dyn Iterator<Item = (usize, &Manifest)>| {
                let mut periods = BTreeSet::new();
                let lasts = all.filter(|(_, backup)| {
                    periods.insert(backup.finished_at.strftime(period).to_string())
                });
                Vec::from_iter(lasts.map(|(position, _)| position).take(count.unwrap_or(0)))
            };
            for position in lasts(&mut good()) {
                kept_by[position].push(rule);
            }
            // One lost pack can break years of backups, and putting it back mends them all.
            for position in lasts(&mut backups.iter().enumerate().rev()) {
                if !backups[position].is_restorable() && kept_by[position].is_empty() {
                    kept_by[position].push("damaged, but may be mended");
                }
            }
        }
        let verdict = |(backup, kept_by): (&Manifest, _)| Verdict {
            id: backup.id.clone(),
            finished_at: backup.finished_at,
            kept_by,
        };
        backups.iter().zip(kept_by).map(verdict).collect()
    }
}
