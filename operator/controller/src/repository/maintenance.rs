//! Runs `pgthaw expire` after each successful Backup, and for Backups that take their data along.

use k8s_openapi::api::batch::v1::Job;
use pgthaw_api::{Backup, Cause, Maintenance, MaintenanceResult, Repository, RepositoryStatus};

use super::{Facts, Observed};
use crate::job::{self, Image, JobBuilder, Jobs, Outcome, bytes};
use crate::{Decision, State, owner};

const DEFAULT_MERGE_BELOW: i32 = 80;

pub(super) fn decide(facts: &Facts, jobs: &Jobs) -> Decision<RepositoryStatus> {
    let Facts {
        repository,
        seen,
        image,
        now,
    } = *facts;
    let mut status = repository.status.clone().unwrap_or_default();
    let Some(current) = status
        .maintenance
        .as_mut()
        .filter(|it| it.run.finished_at.is_none())
    else {
        // What is to be done is stored before it starts, and storing it wakes us again.
        status.maintenance = due(status.maintenance.as_ref(), seen).or(status.maintenance);
        return Decision {
            status,
            state: None,
            actions: jobs.clean_up(),
        };
    };
    let name = owner::name(repository, "expire", (&current.after, &current.removing));
    let wanted = Ok(expire_job(&name, repository, current, image));
    let running = Cause::new("Expiring", format!("Job {name} is applying the retention"));
    let outcome =
        job::follow::<MaintenanceResult>(jobs, &name, wanted, running, &mut current.run, now);
    let outcome = match outcome.map(|result| record(current, result)) {
        Outcome::Failed(mut cause) => {
            cause.message = format!(
                "expiry failed, and is tried again after the next Backup: {}",
                cause.message
            );
            Outcome::Failed(current.failure.insert(cause).clone())
        }
        other => other,
    };
    let (state, actions) = job::conclude(outcome, jobs, &mut current.run, now);
    status.stored = current
        .result
        .as_ref()
        .map(|result| bytes(result.stored_bytes));
    // Routine work does not make the Repository unready.
    let state = Some(state).filter(|state| !matches!(state, State::Working(_)));
    Decision {
        status,
        state,
        actions,
    }
}

fn due(last: Option<&Maintenance>, seen: &Observed) -> Option<Maintenance> {
    let id = |backup: &std::sync::Arc<Backup>| backup.status.as_ref()?.backup_id.clone();
    let leaving = seen
        .backups
        .iter()
        .filter(|it| it.spec.remove_on_delete && it.metadata.deletion_timestamp.is_some());
    let mut removing: Vec<_> = leaving.filter_map(id).collect();
    removing.sort();
    let last = last.cloned().unwrap_or_default();
    // Ids start with their time.
    let after = seen
        .backups
        .iter()
        .filter_map(id)
        .max()?
        .max(last.after.clone());
    let is_due = after != last.after || removing.iter().any(|id| !last.removing.contains(id));
    is_due.then(|| Maintenance {
        after,
        removing,
        result: last.result,
        ..Default::default()
    })
}

fn expire_job(name: &str, repository: &Repository, work: &Maintenance, image: &Image) -> Job {
    let mut job = JobBuilder::writing("expire", &repository.spec);
    let retention = repository.spec.retention.clone().unwrap_or_default();
    let text = |count: Option<i32>| count.map(|count| count.to_string());
    for (option, value) in [
        ("keep-last", text(retention.keep_last)),
        ("keep-within", retention.keep_within),
        ("keep-hourly", text(retention.keep_hourly)),
        ("keep-daily", text(retention.keep_daily)),
        ("keep-weekly", text(retention.keep_weekly)),
        ("keep-monthly", text(retention.keep_monthly)),
        ("keep-wal", retention.keep_wal),
        ("grace", retention.grace),
        (
            "merge-below",
            text(retention.merge_below.or(Some(DEFAULT_MERGE_BELOW))),
        ),
    ] {
        value.iter().for_each(|value| job.option(option, value));
    }
    work.removing.iter().for_each(|id| job.option("backup", id));
    job.flag("missing-ok", !work.removing.is_empty());
    job.build(name, repository, image)
}

fn record(work: &mut Maintenance, result: MaintenanceResult) -> Cause {
    let message = format!(
        "the store holds {} backups in {}",
        result.kept,
        bytes(result.stored_bytes)
    );
    work.result = Some(result);
    Cause::new("Reachable", message)
}
