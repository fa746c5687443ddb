//! Decides which archived WAL stays.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use pgthaw_repository::{BackupId, Manifest, RunId};

use crate::survey::{Archived, Survey};

/// No archiver writes to a reel for this long, and no backup that is under way began before it.
const SETTLED: SignedDuration = SignedDuration::from_hours(24);

/// The backups from which the whole window, and the source's present, can be replayed.
pub(super) fn anchors(
    survey: &Survey,
    backups: &[Manifest],
    window: Option<Duration>,
    now: Timestamp,
) -> BTreeSet<BackupId> {
    let last_before = |archived: &Archived, time: Timestamp| {
        let mut usable = backups
            .iter()
            .filter(|it| it.is_restorable() && archived.can_follow(it));
        let before = usable.clone().rfind(|it| it.finished_at <= time);
        Some(before.or(usable.next())?.id.clone())
    };
    // A source that was itself restored may have left the newest backup behind.
    let newest = backups
        .iter()
        .filter(|it| it.is_restorable())
        .map(|it| it.finished_at)
        .max();
    let present = survey.0.iter().filter(|it| it.tip.covered_until > newest);
    let mut anchors = BTreeSet::from_iter(present.filter_map(|it| last_before(it, Timestamp::MAX)));
    if let Some(opens) = window.map(|window| now.checked_sub(window).unwrap_or(Timestamp::MIN)) {
        let recent = survey.0.iter().filter(|it| it.tip.stored_at >= opens);
        anchors.extend(recent.filter_map(|it| last_before(it, opens)));
    }
    anchors
}

/// The reels that can go, given the backups that stay.
pub(super) fn unneeded(
    survey: &Survey,
    backups: &[Manifest],
    window: Option<Duration>,
    now: Timestamp,
) -> BTreeSet<RunId> {
    let opens = window.and_then(|window| now.checked_sub(window).ok());
    let anchors = anchors(survey, backups, window, now);
    // The newest backup keeps its WAL however old it is: that may be all there is of the last days.
    let is_base = |backup: &&Manifest| {
        let replaces = |later: &Manifest| {
            later.is_restorable()
                && later.cluster == backup.cluster
                && later.finished_at > backup.finished_at
                && Some(later.finished_at) <= opens
        };
        anchors.contains(&backup.id) || !backups.iter().any(replaces)
    };
    let bases = Vec::from_iter(backups.iter().filter(is_base));
    let can_go = |(position, archived): &(usize, &Archived)| {
        let Archived {
            reel, tip, damage, ..
        } = archived;
        let is_needed = bases.iter().any(|base| {
            base.cluster == reel.cluster
                && reel.history.contains(&base.history, base.wal_end)
                && (tip.end >= base.wal_end || (damage.is_some() && archived.can_follow(base)))
        });
        let is_finished = reel.closed.is_some()
            || survey.0[position + 1..]
                .iter()
                .any(|it| it.reel.cluster == reel.cluster);
        let is_passed = bases
            .iter()
            .any(|base| base.cluster == reel.cluster && base.started_at > tip.stored_at);
        !is_needed && ((is_finished && is_passed) || now.duration_since(tip.stored_at) > SETTLED)
    };
    survey
        .0
        .iter()
        .enumerate()
        .filter(can_go)
        .map(|(_, it)| it.reel.id)
        .collect()
}
