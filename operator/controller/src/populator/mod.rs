//! Fills the claims that name a Restore as their data source.

mod filling;

use std::sync::Arc;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pgthaw_api::{Cause, ClaimStatus, Repository, Restore, RestoreStatus};

use self::filling::Filling;
use crate::cache::{Context, sibling};
use crate::{Actions, Change, Decision, State, job, owner};

/// On a user's claim: the volume that was filled for it, and with what.
const FILLED_VOLUME: &str = "pgthaw.dev/populated-volume";
const FILLED_WITH: &str = "pgthaw.dev/populated";
/// Kubernetes sets this unless the user chose the volume.
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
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
            .state_filter(|it| owner::works_for(it, source)),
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
        let name = owner::name(source, "fill", claim.uid());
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
        let mut last_failure = earlier.and_then(|it| it.last_failure.clone());
        let shown = ClaimStatus {
            name: claim.name_any(),
            cause: state.cause().clone(),
            last_failure: None,
        };
        // A new attempt is no sign of health.
        let state = match state {
            State::Ready(_) => {
                last_failure = None;
                state
            }
            State::Stalled(cause) => State::Stalled(last_failure.insert(cause).clone()),
            other => last_failure.clone().map_or(other, State::Stalled),
        };
        states.push((
            ClaimStatus {
                last_failure,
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
    if !notes.contains_key(BOUND_BY_CONTROLLER) {
        let message = format!("it names volume {volume} itself, which is left as it is");
        return State::Ready(Cause::new("OwnVolume", message));
    }
    let message = format!(
        "it was bound to volume {volume}, which was not restored to, so a server on it starts empty. \
         Its provisioner ignores dataSourceRef: if the claim holds nothing that you need, delete it, \
         and use a CSI storage class or a Restore with a target"
    );
    State::Stalled(Cause::new("DataSourceIgnored", message))
}
