//! Puts together all that is done for a Repository.

mod archive;
mod backups;
mod check;
mod drill;
mod last_backup;
mod maintenance;
mod timetable;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pgthaw_api::{Backup, Cause, Health, Repository, RepositoryStatus};

pub use self::archive::ArchiverNews;
use crate::cache::Context;
use crate::job::{self, Image, Jobs};
use crate::reconcile::Reconciled;
use crate::{Actions, Decision, State, owner};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub jobs: Jobs,
    /// Those that name this Repository.
    pub backups: Vec<Arc<Backup>>,
    pub archiver: Option<Arc<Deployment>>,
    /// From its log, if it was time to read that.
    pub archiver_news: Option<ArchiverNews>,
    /// From events: why its pod does not start.
    pub archiver_warning: Option<Cause>,
}

#[derive(Clone, Copy)]
struct Facts<'a> {
    repository: &'a Repository,
    seen: &'a Observed,
    image: &'a Image,
    now: Timestamp,
}

impl Facts<'_> {
    fn is_leaving(&self) -> bool {
        self.repository.metadata.deletion_timestamp.is_some()
    }
}

impl Reconciled for Repository {
    fn health(status: &mut RepositoryStatus) -> &mut Health {
        &mut status.health
    }

    async fn next(
        &self,
        context: &Context,
        now: Timestamp,
    ) -> kube::Result<Decision<RepositoryStatus>> {
        let name = self.name_any();
        let is_ours = |backup: &Backup| {
            backup.spec.repository == name && backup.metadata.namespace == self.metadata.namespace
        };
        let mut seen = Observed {
            jobs: job::observe(context, self, None, now).await,
            backups: context.backups.state_filter(is_ours),
            archiver: context.deployments.find(|it| owner::works_for(it, self)),
            ..Default::default()
        };
        let archivers = seen.jobs.doing(&[archive::TASK]).pods;
        match archivers.iter().max_by_key(|pod| pod.creation_timestamp()) {
            Some(pod) if !job::is_running(pod) => {
                seen.archiver_warning = job::slow_start(&context.client, pod, now).await;
            }
            Some(pod) if archive::wants_news(self, now) => {
                let log = job::last_lines(&context.client, pod).await;
                seen.archiver_news = log.and_then(|log| job::news(&log, "archive"));
            }
            _ => {}
        }
        Ok(decide(self, &seen, &context.config.image, now))
    }
}

/// The next step of a Repository. A check comes before any maintenance.
pub fn decide(
    repository: &Repository,
    seen: &Observed,
    image: &Image,
    now: Timestamp,
) -> Decision<RepositoryStatus> {
    let status = repository.status.as_ref();
    let last_check = status.and_then(|status| status.last_check.as_ref());
    let has_passed = last_check.is_some_and(|it| {
        it.failures == 0 && Some(it.generation) == repository.metadata.generation
    });
    let facts = Facts {
        repository,
        seen,
        image,
        now,
    };
    let jobs = seen.jobs.doing(&["check", "expire"]);
    let mut decision = if facts.is_leaving() {
        Decision {
            status: status.cloned().unwrap_or_default(),
            state: None,
            actions: Actions::default(),
        }
    } else if has_passed && repository.spec.source.is_some() {
        maintenance::decide(&facts, &jobs)
    } else {
        check::decide(repository, &jobs, image, now)
    };
    // Otherwise a refusal would stay in view after its cause has gone. A new one replaces this.
    let ready = status.and_then(|status| status.health.condition("Ready"));
    if has_passed
        && !facts.is_leaving()
        && ready.is_some_and(|it| matches!(&*it.reason, "CreateRefused" | "ChangeRefused"))
    {
        decision.state.get_or_insert_with(check::reachable);
    }
    archive::amend(&mut decision, &facts);
    if !facts.is_leaving() {
        if let Some(fault) = timetable::fault(&repository.spec, now) {
            decision.state = Some(State::Stalled(fault));
        }
        backups::amend(&mut decision, &facts);
        last_backup::note(&mut decision.status, seen);
        drill::amend(&mut decision, &facts);
    }
    decision
}
