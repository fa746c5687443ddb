//! Ties the objects that the operator makes to the resource they work for.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde::Serialize;

/// Watches select by this label.
pub const OWNER_UID: &str = "pgthaw.dev/owner-uid";
pub const OWNER_KIND: &str = "pgthaw.dev/owner-kind";
/// An annotation, since it may be too long for a label.
pub const OWNER_NAME: &str = "pgthaw.dev/owner-name";
/// A Job's name becomes a label value.
const MAX_NAME: usize = 63;

/// A short, stable digest of a value.
pub(crate) fn digest(value: &impl Serialize) -> String {
    let text = serde_json::json!(value).to_string();
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// The name of the object that does `task` for `owner`; `round` tells repeats of a task apart.
///
/// Names are deterministic, so neither a restart nor a second operator can start the work twice.
pub(crate) fn name(owner: &impl Resource, task: &str, round: impl Serialize) -> String {
    let suffix = format!("-{task}-{}", &digest(&(owner.uid(), round))[..10]);
    let mut prefix = owner.name_any().replace('.', "-");
    prefix.truncate(MAX_NAME - suffix.len());
    prefix + &suffix
}

/// The metadata of an object that works for `owner`, and goes with it.
pub(crate) fn owned_by<K: Resource<DynamicType = ()>>(owner: &K, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: owner.namespace(),
        labels: Some(BTreeMap::from([
            ("app.kubernetes.io/managed-by".into(), "pgthaw".into()),
            (OWNER_UID.into(), owner.uid().unwrap_or_default()),
            (OWNER_KIND.into(), K::kind(&()).into_owned()),
        ])),
        annotations: Some([(OWNER_NAME.into(), owner.name_any())].into()),
        owner_references: owner.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    }
}

pub(crate) fn works_for(worker: &impl ResourceExt, owner: &impl ResourceExt) -> bool {
    worker.labels().get(OWNER_UID) == owner.meta().uid.as_ref()
        && worker.meta().namespace == owner.meta().namespace
}
