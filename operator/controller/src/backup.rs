//! Turns a Backup into a Job, and the Job into the Backup's status.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use pgthaw_api::{Backup, BackupResult, BackupStatus, Cause, Health, Repository};

use crate::cache::{Context, sibling};
use crate::job::{self, Image, JobBuilder, Jobs, Wanted, bytes};
use crate::reconcile::Reconciled;
use crate::{Actions, Decision, State, owner};

/// Deletion always completes, even if the store cannot be reached.
const REMOVAL_PATIENCE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub repository: Option<Arc<Repository>>,
    pub jobs: Jobs,
}

impl Reconciled for Backup {
    fn health(status: &mut BackupStatus) -> &mut Health {
        &mut status.health
    }

    async fn next(
        &self,
        context: &Context,
        now: Timestamp,
    ) -> kube::Result<Decision<BackupStatus>> {
        let run = self.status.as_ref().map(|status| &status.run);
        let seen = Observed {
            repository: sibling(&context.repositories, self, &self.spec.repository),
            jobs: job::observe(context, self, run, now).await,
        };
        Ok(decide(self, &seen, &context.config.image, now))
    }
}

/// The next step of a Backup. A restarted operator sees the same facts and picks the same step.
pub fn decide(
    backup: &Backup,
    seen: &Observed,
    image: &Image,
    now: Timestamp,
) -> Decision<BackupStatus> {
    if let Some(deleted) = &backup.metadata.deletion_timestamp {
        let actions = Actions {
            finalizer: awaits_removal(backup, seen)
                && now.duration_since(deleted.0) < REMOVAL_PATIENCE,
            again: Some(Duration::from_secs(30)),
            ..Default::default()
        };
        return Decision {
            status: backup.status.clone().unwrap_or_default(),
            state: None,
            actions,
        };
    }
    let mut decision = take(backup, seen, image, now);
    decision.actions.finalizer = backup.spec.remove_on_delete;
    decision
}

/// Whether the Repository's maintenance has yet to remove this deleted Backup's data, and can.
fn awaits_removal(backup: &Backup, seen: &Observed) -> bool {
    let id = backup
        .status
        .as_ref()
        .and_then(|status| status.backup_id.as_ref());
    let repository = seen
        .repository
        .as_ref()
        .filter(|it| it.spec.source.is_some() && it.metadata.deletion_timestamp.is_none());
    id.zip(repository).is_some_and(|(id, repository)| {
        let last = repository
            .status
            .as_ref()
            .and_then(|status| status.maintenance.as_ref());
        !last.is_some_and(|last| last.run.finished_at.is_some() && last.removing.contains(id))
    })
}

fn take(backup: &Backup, seen: &Observed, image: &Image, now: Timestamp) -> Decision<BackupStatus> {
    let mut status = backup.status.clone().unwrap_or_default();
    if status.run.finished_at.is_some() {
        return Decision {
            status,
            state: None,
            actions: seen.jobs.clean_up(),
        };
    }
    let name = owner::name(backup, "backup", ());
    let wanted = wanted(&name, backup, seen, image);
    let running = Cause::new("BackingUp", format!("Job {name} is taking the backup"));
    let outcome = job::follow(&seen.jobs, &name, wanted, running, &mut status.run, now);
    let outcome = outcome.map(|result| record(&mut status, result));
    let (state, actions) = job::conclude(outcome, &seen.jobs, &mut status.run, now);
    Decision {
        status,
        state: Some(state),
        actions,
    }
}

fn wanted(name: &str, backup: &Backup, seen: &Observed, image: &Image) -> Wanted {
    let spec = &backup.spec;
    let repository = job::usable_repository(seen.repository.as_deref(), &spec.repository)?;
    let source = repository.source.as_ref().ok_or_else(|| {
        let message = format!(
            "Repository {} is read-only; give it a source",
            spec.repository
        );
        State::Stalled(Cause::new("NoSource", message))
    })?;
    let mut job = JobBuilder::writing("backup", repository);
    job.settings(spec.job.as_deref());
    job.connection("PGTHAW_SOURCE", &source.connection);
    // By its UID a retry finds the backup it already made, and a recreated Backup does not.
    job.option("request-id", &backup.uid().unwrap_or_default());
    job.flag("full", spec.full);
    job.flag("pin", spec.pin);
    job.flag("keep-damaged", spec.keep_damaged);
    if let Some(system_id) = &source.new_cluster {
        job.option("new-cluster", system_id);
    }
    Ok(job.build(name, backup, image))
}

fn record(status: &mut BackupStatus, result: BackupResult) -> Cause {
    let (size, stored) = (bytes(result.size_bytes), bytes(result.stored_bytes));
    let mut message = format!(
        "{} backup {} of {size} stored {stored} in {:.1} s",
        result.kind, result.id, result.seconds
    );
    if let Some(set) = &result.hot_set {
        message += &format!(
            ", with a hot set of {}, {} s old",
            bytes(set.size_bytes),
            set.age_seconds
        );
    } else if let Some(advice) = &result.hot_set_advice {
        message += &format!(", with no hot set ({advice})");
    }
    let cause = if result.damaged {
        Cause::new(
            "KeptDamaged",
            message + "; pages failed their checksums at the source",
        )
    } else {
        Cause::new("Succeeded", message)
    };
    status.backup_id = Some(result.id.clone());
    (status.size, status.stored) = (Some(size), Some(stored));
    status.result = Some(result);
    cause
}
