//! What users may set on the pods that do the work.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, LocalObjectReference, ResourceRequirements, Toleration,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::object_name;

/// Settings for a Job and its pod. There is no image or command among them, on purpose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSettings {
    /// The container's requests and limits. The Job sizes its threads and buffers to the limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// Labels that the pod's node must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pod's tolerations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
    /// The pod's affinity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Box<Affinity>>,
    /// The pod's priority class.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = object_name)]
    pub priority_class_name: Option<String>,
    /// The pod's service account, for cloud workload identity. Its API token is never mounted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = object_name)]
    pub service_account_name: Option<String>,
    /// Secrets of this namespace with which to pull pgthaw's image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
    /// Labels for the pod, beside pgthaw's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_labels: Option<BTreeMap<String, String>>,
    /// Annotations for the pod, beside pgthaw's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_annotations: Option<BTreeMap<String, String>>,
    /// How often a failure that may pass is retried, with growing pauses. The default is 6, which
    /// spans about ten minutes. Refusals and damage are never retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub retries: Option<i32>,
}

impl JobSettings {
    /// These settings, with each field that is not set taken from `defaults`.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            resources: self.resources.or(defaults.resources),
            node_selector: self.node_selector.or(defaults.node_selector),
            tolerations: self.tolerations.or(defaults.tolerations),
            affinity: self.affinity.or(defaults.affinity),
            priority_class_name: self.priority_class_name.or(defaults.priority_class_name),
            service_account_name: self.service_account_name.or(defaults.service_account_name),
            image_pull_secrets: self.image_pull_secrets.or(defaults.image_pull_secrets),
            pod_labels: self.pod_labels.or(defaults.pod_labels),
            pod_annotations: self.pod_annotations.or(defaults.pod_annotations),
            retries: self.retries.or(defaults.retries),
        }
    }
}
