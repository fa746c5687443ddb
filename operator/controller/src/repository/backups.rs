//! The Backups that a Repository takes by itself.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{Resource, ResourceExt};
use pgthaw_api::{Backup, BackupSpec};

use super::Facts;
use crate::{Change, job};

/// How far the archiver's clock may be ahead of the operator's.
const SKEW: SignedDuration = SignedDuration::from_secs(2);

fn finished_at(backup: &Backup) -> Option<Timestamp> {
    Some(backup.status.as_ref()?.run.finished_at.as_ref()?.0)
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
    backup.metadata.namespace = repository.namespace();
    backup
        .owner_references_mut()
        .extend(repository.controller_owner_ref(&()));
    let exists = facts.seen.backups.iter().any(|it| it.name_any() == name);
    (!exists).then(|| Change::create(&backup))
}

/// At most one an hour for each gap, and none while another Backup may have closed it.
pub(super) fn after_gap(facts: &Facts, place: &str, seen_at: Timestamp) -> Option<Change> {
    let is_past = |backup| finished_at(backup).is_some_and(|at| seen_at.duration_since(at) > SKEW);
    let name = job::name(
        facts.repository,
        "gap",
        (place, facts.now.as_second() / 3600),
    );
    new(facts, &name).filter(|_| facts.seen.backups.iter().all(|backup| is_past(backup)))
}
