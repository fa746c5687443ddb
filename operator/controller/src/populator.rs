//! Fills the claims that name a Restore as their data source.
//!
//! Each gets a helper: an ordinary Restore, which owns a twin of the claim. Once the twin is filled
//! its volume is bound to the user's claim, and deleting the helper takes the twin along.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec,
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use pgthaw_api::{Cause, Claim, ClaimStatus, Repository, Restore, RestoreSpec, RestoreStatus};
use serde_json::json;

use crate::cache::{Context, sibling};
use crate::{Actions, Change, Decision, State, job};

/// On a user's claim: the volume that was filled for it, and with what.
const FILLED_VOLUME: &str = "pgthaw.dev/populated-volume";
const FILLED_WITH: &str = "pgthaw.dev/populated";
/// On a helper: what the Repository was like when it began.
const REPOSITORY_VERSION: &str = "pgthaw.dev/repository-version";
/// Kubernetes sets this when a volume is due: at once, or when a pod has been given a node.
const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// The store has answered, and holds no backup.
const EMPTY_REASONS: [&str; 2] = ["RepositoryNotFound", "NoBackups"];
const HEALTHY_REASONS: [&str; 5] = [
    "Starting",
    "Planning",
    "Planned",
    "WaitingForClaim",
    "Restoring",
];
const RETRY_WHILE_EMPTY: SignedDuration = SignedDuration::from_secs(15);
const RETRY: SignedDuration = SignedDuration::from_mins(2);
const MAX_LISTED: usize = 50;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Whether the operator may bind volumes.
    pub enabled: bool,
    pub repository: Option<Arc<Repository>>,
    /// The namespace's claims that have one of our data sources, and the twins.
    pub claims: Vec<Arc<PersistentVolumeClaim>>,
    pub helpers: Vec<Arc<Restore>>,
}

/// The name of the Restore that a claim is to be filled from.
pub(crate) fn source_of(claim: &PersistentVolumeClaim) -> Option<&str> {
    let source = claim.spec.as_ref()?.data_source_ref.as_ref()?;
    let is_ours = source.api_group.as_deref() == Some("pgthaw.dev") && source.kind == "Restore";
    let is_local = source.namespace.is_none() || source.namespace == claim.metadata.namespace;
    (is_ours && is_local).then_some(&source.name)
}

pub(crate) fn observe(source: &Restore, context: &Context) -> Observed {
    Observed {
        enabled: context.config.populator,
        repository: sibling(&context.repositories, source, &source.spec.repository),
        claims: context
            .claims
            .state_filter(|it| it.metadata.namespace == source.metadata.namespace),
        helpers: context
            .restores
            .state_filter(|it| job::works_for(it, source)),
    }
}

/// The next step for every claim of a data source. It is Ready unless one of them is in trouble.
pub fn decide(source: &Restore, seen: &Observed, now: Timestamp) -> Decision<RestoreStatus> {
    let (mut actions, mut states, mut needed) = (Actions::default(), Vec::new(), Vec::new());
    let is_served = |claim: &&Arc<PersistentVolumeClaim>| {
        source_of(claim) == source.metadata.name.as_deref()
            && claim.metadata.deletion_timestamp.is_none()
    };
    for claim in seen.claims.iter().filter(is_served) {
        let name = job::name(source, "fill", claim.uid());
        let state = match volume_of(claim) {
            Some(volume) => bound(claim, volume),
            None => {
                let filling = Filling {
                    source,
                    claim,
                    name: &name,
                    seen,
                };
                let state = filling.step(&mut actions, now);
                needed.push(name);
                state
            }
        };
        let mut earlier = source.status.iter().flat_map(|status| &status.claims);
        let earlier = earlier.find(|it| Some(&it.name) == claim.metadata.name.as_ref());
        let mut first_failure = earlier.and_then(|it| it.first_failure.clone());
        let shown = ClaimStatus {
            name: claim.name_any(),
            cause: state.cause().clone(),
            first_failure: None,
        };
        // A new attempt is no sign of health.
        let state = match state {
            State::Ready(_) => {
                first_failure = None;
                state
            }
            State::Stalled(cause) => State::Stalled(first_failure.get_or_insert(cause).clone()),
            other => first_failure.clone().map_or(other, State::Stalled),
        };
        states.push((
            ClaimStatus {
                first_failure,
                ..shown
            },
            state,
        ));
    }
    let spare = seen
        .helpers
        .iter()
        .filter(|it| !needed.contains(&it.name_any()));
    actions
        .changes
        .extend(spare.map(|helper| Change::delete(helper.as_ref())));

    states.sort_by_key(|(claim, state)| {
        (
            !matches!(state, State::Stalled(_)),
            !state.is_trouble(),
            matches!(state, State::Ready(_)),
            claim.name.clone(),
        )
    });
    let about = |name: &str, cause: &Cause| {
        Cause::new(&cause.reason, format!("claim {name}: {}", cause.message))
    };
    let state = match (
        job::usable_repository(seen.repository.as_deref(), &source.spec.repository),
        states.first(),
    ) {
        _ if !seen.enabled => {
            let message =
                "the chart has populator.enabled off; turn it on, or give the Restore a target";
            State::Stalled(Cause::new("PopulatorDisabled", message))
        }
        (Err(waiting), _) => waiting,
        (_, Some((claim, State::Stalled(cause)))) => State::Stalled(about(&claim.name, cause)),
        (_, Some((claim, State::Hindered(cause)))) => State::Hindered(about(&claim.name, cause)),
        _ => State::Ready(Cause::new(
            "DataSource",
            "claims that name this in dataSourceRef arrive filled",
        )),
    };
    let status = RestoreStatus {
        claims: states
            .into_iter()
            .take(MAX_LISTED)
            .map(|(claim, _)| claim)
            .collect(),
        ..source.status.clone().unwrap_or_default()
    };
    Decision {
        status,
        state: Some(state),
        actions,
    }
}

fn volume_of(claim: &PersistentVolumeClaim) -> Option<&String> {
    claim
        .spec
        .as_ref()?
        .volume_name
        .as_ref()
        .filter(|name| !name.is_empty())
}

fn bound(claim: &PersistentVolumeClaim, volume: &String) -> State {
    let notes = claim.annotations();
    if notes.get(FILLED_VOLUME) == Some(volume) {
        return State::Ready(Cause::new(
            "Filled",
            notes.get(FILLED_WITH).cloned().unwrap_or_default(),
        ));
    }
    let message = format!(
        "it was bound to volume {volume}, which was not restored to, so a server on it starts empty. \
         Its provisioner ignores dataSourceRef: delete the claim, and use a CSI storage class or a \
         Restore with a target"
    );
    State::Stalled(Cause::new("DataSourceIgnored", message))
}

struct Filling<'a> {
    source: &'a Restore,
    claim: &'a PersistentVolumeClaim,
    /// Of the helper and of the twin.
    name: &'a str,
    seen: &'a Observed,
}

impl Filling<'_> {
    fn step(&self, actions: &mut Actions, now: Timestamp) -> State {
        let working = |reason, message: &str| State::Working(Cause::new(reason, message));
        if !self.claim.annotations().contains_key(PROVISIONER) {
            return working(
                "WaitingForConsumer",
                "waiting for its storage class, or for a pod that uses it",
            );
        }
        actions.again_within(Duration::from_secs(1));
        let helper = self
            .seen
            .helpers
            .iter()
            .find(|it| it.name_any() == self.name);
        let status = helper.and_then(|it| it.status.as_ref());
        let ready = status.and_then(|it| it.health.condition("Ready"));
        let (Some(helper), Some(status), Some(ready)) = (helper, status, ready) else {
            actions
                .changes
                .extend(helper.is_none().then(|| Change::create(&self.helper())));
            return working("Starting", &format!("Restore {} is starting", self.name));
        };
        let cause = Cause::new(&ready.reason, &ready.message);
        let is_empty = status.run.finished_at.is_some() && EMPTY_REASONS.contains(&&*ready.reason);
        // "Empty" must be true of the Repository as it is now.
        let repository = self.seen.repository.as_deref();
        let is_current = helper.annotations().get(REPOSITORY_VERSION)
            == Some(&self.repository_version())
            && repository
                .and_then(|it| it.status.as_ref()?.last_backup.as_ref())
                .is_none();
        let content = match &status.result {
            Some(result) => Some(format!(
                "restored backup {} to PGDATA={}",
                result.backup,
                status.pgdata.as_deref().unwrap_or_default()
            )),
            None => (is_empty && is_current && self.source.spec.allow_empty)
                .then(|| "left empty, as the repository has no backup yet".to_owned()),
        };
        if let (None, Some(failed)) = (&content, &status.run.finished_at) {
            let pause = if is_empty { RETRY_WHILE_EMPTY } else { RETRY };
            actions.changes.extend(
                (now.duration_since(failed.0) >= pause).then(|| Change::delete(helper.as_ref())),
            );
            let awaits_backup = self.source.spec.standby.is_some() || self.source.spec.allow_empty;
            return if is_empty && awaits_backup {
                State::Hindered(cause)
            } else {
                State::Stalled(cause)
            };
        }

        let twin = self
            .seen
            .claims
            .iter()
            .find(|it| job::works_for(it.as_ref(), helper.as_ref()));
        // No volume is paid for until there is something to put on it.
        if twin.is_none() && (status.plan.is_some() || content.is_some()) {
            actions.changes.push(Change::create(&self.twin(helper)));
        }
        match (content, twin.and_then(|twin| volume_of(twin))) {
            (Some(content), Some(volume)) => {
                actions.changes.push(self.hand_over(volume, &content));
                working("Binding", &content)
            }
            (Some(_), None) => working(
                "WaitingForVolume",
                &format!("claim {} has no volume yet", self.name),
            ),
            (None, _) if HEALTHY_REASONS.contains(&&*ready.reason) => State::Working(cause),
            (None, _) => State::Hindered(cause),
        }
    }

    fn helper(&self) -> Restore {
        let target = Some(Claim {
            claim_name: self.name.into(),
            ..Default::default()
        });
        let spec = RestoreSpec {
            target,
            allow_empty: false,
            ..self.source.spec.clone()
        };
        let mut helper = Restore {
            metadata: job::owned_by(self.source, self.name),
            spec,
            status: None,
        };
        helper
            .annotations_mut()
            .insert(REPOSITORY_VERSION.into(), self.repository_version());
        helper
    }

    fn repository_version(&self) -> String {
        job::digest(&self.seen.repository.as_ref().map(|it| &it.spec))
    }

    fn twin(&self, helper: &Restore) -> PersistentVolumeClaim {
        let mut metadata = job::owned_by(helper, self.name);
        let node = self.claim.annotations().get(SELECTED_NODE).cloned();
        metadata
            .annotations
            .get_or_insert_default()
            .extend(node.map(|node| (SELECTED_NODE.into(), node)));
        let spec = self
            .claim
            .spec
            .clone()
            .map(|spec| PersistentVolumeClaimSpec {
                data_source: None,
                data_source_ref: None,
                ..spec
            });
        PersistentVolumeClaim {
            metadata,
            spec,
            status: None,
        }
    }

    /// The note comes first, or the binding could be taken for a provisioner's.
    fn hand_over(&self, volume: &String, content: &str) -> Change {
        let claim = &self.claim.metadata;
        if self.claim.annotations().get(FILLED_VOLUME) != Some(volume) {
            let notes = json!({FILLED_VOLUME: volume, FILLED_WITH: content});
            return Change::patch(
                self.claim,
                json!({"metadata": {"uid": claim.uid, "annotations": notes}}),
            );
        }
        let mut target = PersistentVolume::default();
        target.metadata.name = Some(volume.clone());
        let reference = json!({"name": claim.name, "namespace": claim.namespace, "uid": claim.uid, "resourceVersion": null});
        Change::patch(&target, json!({"spec": {"claimRef": reference}}))
    }
}
