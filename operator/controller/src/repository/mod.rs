//! Checks a Repository, and maintains what it holds.

mod check;
mod maintenance;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pgthaw_api::{Backup, Health, Repository, RepositoryStatus};

use crate::Decision;
use crate::cache::Context;
use crate::job::{self, Image, Jobs};
use crate::reconcile::Reconciled;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub jobs: Jobs,
    /// Those that name this Repository.
    pub backups: Vec<Arc<Backup>>,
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
        let seen = Observed {
            jobs: job::observe(context, self, None, now).await,
            backups: context.backups.state_filter(is_ours),
        };
        Ok(decide(self, &seen, &context.image, now))
    }
}

/// The next step of a Repository. It has one Job at a time, and a check comes first.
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
    if has_passed && repository.spec.source.is_some() {
        maintenance::decide(repository, seen, image, now)
    } else {
        check::decide(repository, &seen.jobs, image, now)
    }
}
