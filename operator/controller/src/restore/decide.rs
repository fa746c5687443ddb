//! Chooses a Restore's next step from what was observed.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pgthaw_api::{Cause, RepositorySpec, Restore, RestorePlan, RestoreResult, RestoreStatus};

use super::receipt::Receipt;
use super::{Observed, claims, jobs};
use crate::job::{self, Image, JobState, Outcome, bytes};
use crate::owner::OWNER_UID;
use crate::{Actions, Decision, State};

/// From this version the official image keeps each major version in a directory of its own.
const VERSIONED_LAYOUT: i32 = 18;

/// `Err` ends the deciding early, with the outcome to report.
type Step<T> = Result<T, Outcome<Cause>>;

/// The next step of a Restore. A restarted operator sees the same facts and picks the same step.
pub fn decide(
    restore: &Restore,
    seen: &Observed,
    image: &Image,
    now: Timestamp,
) -> Decision<RestoreStatus> {
    let mut status = restore.status.clone().unwrap_or_default();
    // Finished Jobs are deleted; a missing one must not start a second restore.
    if status.run.finished_at.is_some() {
        return Decision {
            status,
            state: None,
            actions: seen.jobs.clean_up(),
        };
    }
    let target = seen.claims.get(claims::target_name(&restore.spec));
    let receipt = target.and_then(|claim| Receipt::read(restore, claim));
    let facts = Facts {
        restore,
        seen,
        image,
        now,
        receipt,
    };
    let (Ok(outcome) | Err(outcome)) = facts.advance(&mut status);
    let (state, mut actions) = job::conclude(outcome, &seen.jobs, &mut status.run, now);
    if let (Some(claim), Some(path), Some(result)) = (target, &status.path, &status.result) {
        actions.annotate = Some(Receipt::write(restore, claim, path, result));
    }
    Decision {
        status,
        state: Some(state),
        actions,
    }
}

struct Facts<'a> {
    restore: &'a Restore,
    seen: &'a Observed,
    image: &'a Image,
    now: Timestamp,
    /// What an identical, earlier Restore left on the target claim.
    receipt: Option<Receipt>,
}

impl Facts<'_> {
    fn advance(&self, status: &mut RestoreStatus) -> Step<Outcome<Cause>> {
        let name = jobs::restore_name(self.restore);
        let mut new_claims = Vec::new();
        if matches!(self.seen.jobs.state(&name, self.now), JobState::Absent) {
            self.await_free_claims(status)?;
            self.choose_backup(status)?;
            new_claims = self.lay_out(status)?;
        } else if self.seen.jobs.job(&name).is_some() {
            self.require_claims()?;
            if status.path.is_none() {
                // The operator stopped between creating the Job and saying so.
                self.choose_backup(status)?;
            }
        }

        let (backup, path) = (status.backup_id.as_deref(), status.path.as_deref());
        let path = path.unwrap_or_default();
        let build = |repository| jobs::restore(self.restore, repository, backup, path, self.image);
        let wanted = self.repository().map(build);
        let running = Cause::new("Restoring", format!("Job {name} is restoring"));
        let run = &mut status.run;
        let mut outcome = job::follow(&self.seen.jobs, &name, wanted, running, run, self.now);
        if let Outcome::Unfinished(_, actions) = &mut outcome
            && actions.start.is_some()
        {
            actions.claims = new_claims;
        }
        Ok(outcome.map(|result| self.record(status, result)))
    }

    fn repository(&self) -> Result<&RepositorySpec, State> {
        job::usable_repository(
            self.seen.repository.as_deref(),
            &self.restore.spec.repository,
        )
    }

    /// A started Job whose claim is deleted would otherwise hold up the deletion, or wait for ever.
    fn require_claims(&self) -> Step<()> {
        let gone = claims::all(&self.restore.spec).find(|wanted| {
            let found = self.seen.claims.get(&wanted.claim_name);
            found.is_none_or(|claim| claim.metadata.deletion_timestamp.is_some())
        });
        gone.map_or(Ok(()), |gone| {
            let message = format!("claim {} was deleted during the restore", gone.claim_name);
            Err(Outcome::Failed(Cause::new("ClaimDeleted", message)))
        })
    }

    /// Even mounting a server's volume can harm it, since `fsGroup` may rewrite its files' modes.
    fn await_free_claims(&self, status: &mut RestoreStatus) -> Step<()> {
        let volume = self.repository().ok().and_then(|spec| spec.volume.as_ref());
        let mut wanted = claims::all(&self.restore.spec).map(|claim| &claim.claim_name);
        if let Some(name) = wanted.find(|name| volume.is_some_and(|it| it.claim_name == **name)) {
            let message = format!("claim {name} holds the repository; restore to another claim");
            return Err(Outcome::Failed(Cause::new("ClaimHoldsRepository", message)));
        }
        let waiting =
            |message| Outcome::waiting(State::Working(Cause::new("WaitingForClaim", message)));
        let mut existing = self.seen.claims.iter();
        if let Some((name, _)) = existing.find(|(_, it)| it.metadata.deletion_timestamp.is_some()) {
            return Err(waiting(format!(
                "claim {name} is being deleted; a new one will be made"
            )));
        }

        let owner = |pod: &Pod| pod.labels().get(OWNER_UID).cloned();
        let others = self
            .seen
            .mounting
            .iter()
            .filter(|pod| owner(pod) != self.restore.uid());
        // A pending pod may be the server itself, with an init container waiting for this restore.
        let overwrites = self.restore.spec.overwrite.is_some();
        let mut holders = others
            .filter(|pod| overwrites || owner(pod).is_some() || job::is_in_running_phase(pod));
        let Some(pod) = holders.next() else {
            return Ok(());
        };
        let claim = claims::mounted_by(pod).find(|name| self.seen.claims.contains_key(name));
        let used = format!(
            "claim {} is in use by pod {}",
            claim.unwrap_or_default(),
            pod.name_any()
        );
        Err(match &self.receipt {
            Some(receipt) => {
                status.path = Some(receipt.path.clone());
                Outcome::Done(self.record(status, receipt.result.clone()))
            }
            None if owner(pod).is_some() || pod.metadata.deletion_timestamp.is_some() => {
                waiting(used)
            }
            // Waiting would overwrite the database whenever its pod next restarts.
            None if overwrites => {
                let message =
                    format!("{used}; stop that pod, then delete this Restore and apply it again");
                Outcome::Failed(Cause::new("ClaimInUse", message))
            }
            None => {
                let message = format!("{used}; restore to another claim, or stop that pod");
                Outcome::waiting(State::Stalled(Cause::new("ClaimInUse", message)))
            }
        })
    }

    /// Settles the backup and the path, as far as they are known without asking the repository.
    fn choose_backup(&self, status: &mut RestoreStatus) -> Step<()> {
        let spec = &self.restore.spec;
        let mut major = status.plan.as_ref().map(|plan| plan.postgres_major);
        if status.backup_id.is_none() {
            status.backup_id = spec.backup_id.as_deref().map(|id| id.trim().to_owned());
        }
        if let (None, Some(name)) = (&status.backup_id, &spec.backup) {
            let (id, backup_major) = self.named_backup(name)?;
            (status.backup_id, major) = (Some(id), Some(backup_major));
        }
        let given = spec
            .path
            .as_deref()
            .map(|path| path.trim_end_matches('/').to_owned());
        let earlier = self.receipt.as_ref().map(|receipt| receipt.path.clone());
        status.path = status
            .path
            .take()
            .or(given)
            .or(earlier)
            .or(major.map(default_path));
        Ok(())
    }

    /// The id and major version of the backup that the Backup resource took.
    fn named_backup(&self, name: &str) -> Step<(String, i32)> {
        let Some(backup) = &self.seen.backup else {
            let earlier = self.receipt.as_ref().map(|receipt| &receipt.result);
            return earlier
                .map(|it| (it.backup.clone(), it.postgres_major))
                .ok_or_else(|| {
                    let message = format!("there is no Backup {name} in this namespace");
                    Outcome::waiting(State::Hindered(Cause::new("BackupNotFound", message)))
                });
        };
        let status = backup.status.clone().unwrap_or_default();
        match (status.result, status.run.finished_at) {
            (Some(result), _) => Ok((result.id, result.postgres_major)),
            (None, None) => {
                let message = format!("Backup {name} has not finished");
                Err(Outcome::waiting(State::Working(Cause::new(
                    "WaitingForBackup",
                    message,
                ))))
            }
            (None, Some(_)) => {
                let why = status
                    .health
                    .condition("Ready")
                    .map_or("", |ready| &ready.message);
                let message = format!("Backup {name} failed: {why}");
                Err(Outcome::Failed(Cause::new("BackupFailed", message)))
            }
        }
    }

    /// The claims to create. A dry run comes first if a size or the path depends on the backup.
    fn lay_out(&self, status: &mut RestoreStatus) -> Step<Vec<PersistentVolumeClaim>> {
        let spec = &self.restore.spec;
        let absent = |claim: &pgthaw_api::Claim| !self.seen.claims.contains_key(&claim.claim_name);
        if status.path.is_some() && !claims::all(spec).any(absent) {
            return Ok(Vec::new());
        }
        let Some(plan) = &status.plan else {
            return Err(self.plan(status));
        };
        if self.restore.labels().contains_key(OWNER_UID) {
            let message = "waiting for the data source to make the claim";
            return Err(Outcome::waiting(State::Working(Cause::new(
                "WaitingForClaim",
                message,
            ))));
        }
        let needs = claims::needs(spec, plan).map_err(Outcome::Failed)?;
        let new = needs.into_iter().filter(|(claim, _)| absent(claim));
        let built = new.map(|(claim, need)| claims::build(claim, need));
        built.collect::<Result<_, _>>().map_err(Outcome::Failed)
    }

    fn plan(&self, status: &mut RestoreStatus) -> Outcome<Cause> {
        let name = jobs::plan_name(self.restore);
        let backup = status.backup_id.as_deref();
        let wanted = self
            .repository()
            .map(|it| jobs::plan(self.restore, it, backup, self.image));
        let running = Cause::new(
            "Planning",
            format!("Job {name} is reading the backup's size"),
        );
        let run = &mut status.run;
        match job::follow::<RestorePlan>(&self.seen.jobs, &name, wanted, running, run, self.now) {
            Outcome::Failed(cause) => Outcome::Failed(cause),
            Outcome::Unfinished(state, actions) => Outcome::Unfinished(state, actions),
            // The plan is stored before anything is made from it; storing it wakes us again.
            Outcome::Done(plan) => {
                let need = bytes(plan.required_bytes);
                let message = format!("backup {} needs {need}", plan.backup);
                status.backup_id = Some(plan.backup.clone());
                status.plan = Some(plan);
                status.run.first_failure = None;
                let actions: Actions = self.seen.jobs.clean_up();
                Outcome::Unfinished(
                    State::Working(Cause::new("Planned", message)),
                    actions.into(),
                )
            }
        }
    }

    fn record(&self, status: &mut RestoreStatus, result: RestoreResult) -> Cause {
        let mount_path = match result.postgres_major {
            VERSIONED_LAYOUT.. => "/var/lib/postgresql",
            _ => "/var/lib/postgresql/data",
        };
        let pgdata = format!(
            "{mount_path}/{}",
            status.path.as_deref().unwrap_or_default()
        );
        let size = bytes(result.size_bytes);
        let mut message = format!(
            "restored backup {} ({size}) in {:.1} s; mount claim {} at {mount_path} and run \
             PostgreSQL {} with PGDATA={pgdata}",
            result.backup,
            result.seconds,
            claims::target_name(&self.restore.spec),
            result.postgres_major,
        );
        if let Some(recovery) = &result.recovery {
            message += &format!(", which first replays {} of WAL", bytes(recovery.wal_bytes));
        }
        message += &warnings(&result);
        // A volume that was restored before reports that backup, which need not be the newest.
        status.backup_id = Some(result.backup.clone());
        status.mount_path = Some(mount_path.into());
        status.pgdata = Some(pgdata);
        status.size = Some(size);
        status.speed = Some(format!("{}/s", bytes(result.bytes_per_second as i64)));
        status.result = Some(result);
        Cause::new("Succeeded", message)
    }
}

/// For the end of a message about the result.
pub(crate) fn warnings(result: &RestoreResult) -> String {
    let each = result.warnings.iter();
    each.map(|warning| format!(". Warning: {warning}"))
        .collect()
}

fn default_path(major: i32) -> String {
    match major {
        VERSIONED_LAYOUT.. => format!("{major}/docker"),
        _ => "pgdata".into(),
    }
}
