//! Keeps a Repository's newest good backup current between checks.

use k8s_openapi::jiff::SignedDuration;
use pgthaw_api::{LastBackup, RepositoryStatus};

use super::{Observed, backups::finished_at};

const CHECK_TIME: SignedDuration = SignedDuration::from_mins(1);

pub(super) fn note(status: &mut RepositoryStatus, seen: &Observed) {
    // The check has seen the earlier ones, unless they went to a URL that has since been changed.
    let checked = status
        .last_check
        .as_ref()
        .map(|check| check.at.0 - CHECK_TIME);
    let recent = seen.backups.iter().filter(|it| finished_at(it) >= checked);
    let results = recent.filter_map(|it| it.status.as_ref()?.result.as_ref());
    let sound = results
        .filter(|result| !result.damaged)
        .map(|result| LastBackup {
            id: result.id.clone(),
            finished_at: result.finished_at.clone(),
        });
    let removed = status.maintenance.as_ref().map(|it| &it.removing);
    status.last_backup = sound
        .chain(status.last_backup.take())
        .filter(|it| !removed.is_some_and(|ids| ids.contains(&it.id)))
        .max_by_key(|it| it.finished_at.0.as_second());
}
