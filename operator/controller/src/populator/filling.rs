//! Fills one claim.
//!
//! It gets a helper: an ordinary Restore, which owns a twin of the claim. Once the twin is filled
//! its volume is bound to the user's claim, and deleting the helper takes the twin along.

use std::time::Duration;

use k8s_openapi::api::core::v1::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec,
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{Resource, ResourceExt};
use pgthaw_api::{Cause, Claim, Restore, RestoreSpec};
use serde_json::json;

use super::{FILLED_VOLUME, FILLED_WITH, Observed, volume_of};
use crate::restore::warnings;
use crate::{Actions, Change, State, owner};

/// On a helper: what the Repository was like when it began.
const REPOSITORY_VERSION: &str = "pgthaw.dev/repository-version";
/// Kubernetes sets this when a volume is due: at once, or when a pod has been given a node.
const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// The store has answered, and holds no backup.
const EMPTY_REASONS: [&str; 2] = ["RepositoryNotFound", "NoBackups"];
const HEALTHY_REASONS: [&str; 6] = [
    "Starting",
    "WaitingForBackup",
    "Planning",
    "Planned",
    "WaitingForClaim",
    "Restoring",
];
const RETRY_WHILE_EMPTY: SignedDuration = SignedDuration::from_secs(15);
const RETRY: SignedDuration = SignedDuration::from_mins(2);

pub(super) struct Filling<'a> {
    pub source: &'a Restore,
    pub claim: &'a PersistentVolumeClaim,
    /// Of the helper and of the twin.
    pub name: &'a str,
    pub seen: &'a Observed,
}

impl Filling<'_> {
    pub fn step(&self, actions: &mut Actions, now: Timestamp) -> State {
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
        let is_same_repository =
            helper.annotations().get(REPOSITORY_VERSION) == Some(&self.repository_version());
        let last_backup = repository.and_then(|it| it.status.as_ref()?.last_backup.as_ref());
        let is_current = is_same_repository && last_backup.is_none();
        let twin = self.twin_of(helper, actions);
        let content = match &status.result {
            Some(result) => Some(format!(
                "restored backup {} to PGDATA={}{}",
                result.backup,
                status.pgdata.as_deref().unwrap_or_default(),
                warnings(result)
            )),
            None => (is_empty && is_current && self.source.spec.allow_empty)
                .then(|| "left empty, as the repository has no backup yet".to_owned()),
        };
        if let (None, Some(failed)) = (&content, &status.run.finished_at) {
            let pause = if is_empty { RETRY_WHILE_EMPTY } else { RETRY };
            if now.duration_since(failed.0) >= pause {
                // Under the policy Retain, each new twin would leave a volume behind.
                let kept = twin.filter(|_| is_same_repository);
                let owners = json!({"ownerReferences": [self.claim.owner_ref(&())]});
                actions
                    .changes
                    .extend(kept.map(|twin| Change::patch(twin, json!({"metadata": owners}))));
                actions.changes.push(Change::delete(helper.as_ref()));
            }
            let awaits_backup = self.source.spec.standby.is_some() || self.source.spec.allow_empty;
            return if is_empty && awaits_backup {
                State::Hindered(cause)
            } else {
                State::Stalled(cause)
            };
        }

        // No volume is paid for until there is something to put on it.
        if twin.is_none() && (status.plan.is_some() || content.is_some()) {
            actions.changes.push(Change::create(&self.twin(helper)));
        }
        match (content, twin.and_then(volume_of)) {
            (Some(content), Some(volume)) => {
                actions.changes.push(self.hand_over(volume, &content));
                working("Binding", &content)
            }
            (Some(_), None) => {
                let message = format!("claim {} has no volume yet; its events say why", self.name);
                let cause = Cause::new("WaitingForVolume", message);
                let made = twin.and_then(|twin| twin.creation_timestamp());
                match made.is_some_and(|made| now.duration_since(made.0) >= RETRY) {
                    true => State::Hindered(cause),
                    false => State::Working(cause),
                }
            }
            (None, _) if HEALTHY_REASONS.contains(&&*ready.reason) => State::Working(cause),
            (None, _) => State::Hindered(cause),
        }
    }

    /// Also has a new helper adopt the twin that the user's claim has kept since the last one.
    fn twin_of(&self, helper: &Restore, actions: &mut Actions) -> Option<&PersistentVolumeClaim> {
        let mut claims = self.seen.claims.iter().map(AsRef::as_ref);
        let twin: &PersistentVolumeClaim =
            claims.find(|it: &&PersistentVolumeClaim| it.name_any() == self.name)?;
        if owner::works_for(twin, helper) {
            return Some(twin);
        }
        let mut owners = twin.owner_references().iter();
        if owners.any(|it| Some(&it.uid) == self.claim.metadata.uid.as_ref()) {
            let metadata = owner::owned_by(helper, self.name);
            actions
                .changes
                .push(Change::patch(twin, json!({"metadata": metadata})));
        }
        None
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
            metadata: owner::owned_by(self.source, self.name),
            spec,
            status: None,
        };
        helper
            .annotations_mut()
            .insert(REPOSITORY_VERSION.into(), self.repository_version());
        helper
    }

    fn repository_version(&self) -> String {
        owner::digest(&self.seen.repository.as_ref().map(|it| &it.spec))
    }

    fn twin(&self, helper: &Restore) -> PersistentVolumeClaim {
        let mut metadata = owner::owned_by(helper, self.name);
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
