//! Gathers the facts that a Restore's next step depends on.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use pgthaw_api::{Health, Restore, RestoreStatus};

use super::{Observed, claims, decide, jobs};
use crate::Decision;
use crate::cache::{Context, sibling};
use crate::reconcile::Reconciled;
use crate::{job, populator};

impl Reconciled for Restore {
    fn health(status: &mut RestoreStatus) -> &mut Health {
        &mut status.health
    }

    async fn next(
        &self,
        context: &Context,
        now: Timestamp,
    ) -> kube::Result<Decision<RestoreStatus>> {
        if self.spec.target.is_none() {
            return Ok(populator::decide(
                self,
                &populator::observe(self, context),
                now,
            ));
        }
        let run = self.status.as_ref().map(|status| &status.run);
        let backup = self.spec.backup.as_ref();
        let mut seen = Observed {
            repository: sibling(&context.repositories, self, &self.spec.repository),
            backup: backup.and_then(|name| sibling(&context.backups, self, name)),
            jobs: job::observe(context, self, run, now).await,
            ..Default::default()
        };
        if run.is_none_or(|run| run.finished_at.is_none()) {
            observe_claims(self, context, &mut seen).await?;
        }
        Ok(decide(self, &seen, &context.config.image, now))
    }
}

/// Claims and other people's pods are read on demand, so that the cluster's are not all cached.
async fn observe_claims(
    restore: &Restore,
    context: &Context,
    seen: &mut Observed,
) -> kube::Result<()> {
    let (client, namespace) = (&context.client, restore.namespace().unwrap_or_default());
    let api = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &namespace);
    for wanted in claims::all(&restore.spec) {
        if let Some(claim) = api.get_opt(&wanted.claim_name).await? {
            seen.claims.insert(wanted.claim_name.clone(), claim);
        }
    }

    if seen.jobs.job(&jobs::restore_name(restore)).is_some() {
        // The scheduler only says that a claim is unbound; the claim's events say why.
        for (name, claim) in &seen.claims {
            let phase = claim
                .status
                .as_ref()
                .and_then(|status| status.phase.as_deref());
            if seen.jobs.warning.is_none() && phase == Some("Pending") {
                let preface = format!("claim {name} gets no volume");
                seen.jobs.warning = job::newest_warning(client, claim, &preface).await;
            }
        }
    } else if !seen.claims.is_empty() {
        let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
        let unfinished = "status.phase!=Succeeded,status.phase!=Failed";
        let mut params = ListParams::default().fields(unfinished).limit(200);
        loop {
            let page = pods.list(&params).await?;
            let mounts = |pod: &Pod| claims::mounted_by(pod).any(|c| seen.claims.contains_key(&c));
            seen.mounting.extend(page.items.into_iter().filter(mounts));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
    }
    Ok(())
}
