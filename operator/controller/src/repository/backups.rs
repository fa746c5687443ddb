//! A Repository's Backups.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use pgthaw_api::{Backup, BackupSpec, RepositoryStatus};

use super::{Facts, timetable};
use crate::{Change, Decision, job::NODE_LOST, owner};

/// How far the archiver's clock may be ahead of the operator's.
const SKEW: SignedDuration = SignedDuration::from_secs(2);

const DEFAULT_HISTORY: i32 = 5;

/// Starts the scheduled Backup, and deletes old resources.
pub(super) fn amend(decision: &mut Decision<RepositoryStatus>, facts: &Facts) {
    let Decision {
        status, actions, ..
    } = decision;
    let Facts {
        repository,
        seen,
        now,
        ..
    } = *facts;
    let schedule = repository.spec.schedule.as_ref();
    let next = status.next_backup.clone();
    let name = next.as_ref().map(|next| {
        owner::name(
            repository,
            &next.at.0.strftime("%Y%m%d%H%M").to_string(),
            (),
        )
    });
    let mut others = seen.backups.iter().filter(|it| it.metadata.name != name);
    let is_busy = others.any(|it| is_under_way(it, facts));
    let timetable = schedule.map(|it| &it.timetable);
    let due = timetable::take_due(timetable, &mut status.next_backup, is_busy, now, actions);
    // It stays due until the Backup exists, since creating that may be refused.
    if let Some(creation) = due.and(name).and_then(|name| new(facts, &name)) {
        actions.changes.push(creation);
        status.next_backup = next;
    }

    let own = seen
        .backups
        .iter()
        .filter(|it| owner::works_for(it.as_ref(), repository));
    let mut finished = Vec::from_iter(own.filter(|it| finished_at(it).is_some()));
    finished.sort_by_key(|backup| finished_at(backup));
    let history = schedule
        .and_then(|it| it.history)
        .unwrap_or(DEFAULT_HISTORY);
    let old = finished.into_iter().rev().skip(history.max(1) as usize);
    actions
        .changes
        .extend(old.map(|backup| Change::delete(backup.as_ref())));
}

pub(super) fn finished_at(backup: &Backup) -> Option<Timestamp> {
    Some(backup.status.as_ref()?.run.finished_at.as_ref()?.0)
}

/// One that someone else applied and that cannot start must not hold up the Repository's own, nor
/// must one whose node is gone.
fn is_under_way(backup: &Backup, facts: &Facts) -> bool {
    let ready = backup
        .status
        .as_ref()
        .and_then(|it| it.health.condition("Ready"));
    let is_stuck = ready.is_some_and(|it| !matches!(&*it.reason, "Starting" | "BackingUp"));
    finished_at(backup).is_none()
        && ready.is_none_or(|it| it.reason != NODE_LOST)
        && backup.metadata.deletion_timestamp.is_none()
        && (!is_stuck || owner::works_for(backup, facts.repository))
}

fn new(facts: &Facts, name: &str) -> Option<Change> {
    let repository = facts.repository;
    let mut backup = Backup::new(
        name,
        BackupSpec {
            repository: repository.name_any(),
            ..Default::default()
        },
    );
    backup.metadata = owner::owned_by(repository, name);
    let exists = facts.seen.backups.iter().any(|it| it.name_any() == name);
    (!exists).then(|| Change::create(&backup))
}

/// At most one an hour for each gap, and none while another Backup may have closed it.
pub(super) fn after_gap(facts: &Facts, place: &str, seen_at: Timestamp) -> Option<Change> {
    let is_past = |backup| match finished_at(backup) {
        Some(at) => seen_at.duration_since(at) > SKEW,
        None => !is_under_way(backup, facts),
    };
    let name = owner::name(
        facts.repository,
        "gap",
        (place, facts.now.as_second() / 3600),
    );
    new(facts, &name).filter(|_| facts.seen.backups.iter().all(|backup| is_past(backup)))
}
