//! What a Job asks of the scheduler and of the Job controller.

use k8s_openapi::api::batch::v1::{
    PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement,
    PodFailurePolicyOnPodConditionsPattern, PodFailurePolicyRule,
};
use k8s_openapi::api::core::v1::{Affinity, PodAffinityTerm, WeightedPodAffinityTerm};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{CONTAINER, PERMANENT_EXIT_CODES};

/// An eviction costs no retry, and a refusal gets none.
pub(super) fn failure_policy() -> PodFailurePolicy {
    let disrupted = PodFailurePolicyRule {
        action: "Ignore".into(),
        on_exit_codes: None,
        on_pod_conditions: Some(vec![PodFailurePolicyOnPodConditionsPattern {
            type_: "DisruptionTarget".into(),
            status: "True".into(),
        }]),
    };
    let refused = PodFailurePolicyRule {
        action: "FailJob".into(),
        on_exit_codes: Some(PodFailurePolicyOnExitCodesRequirement {
            container_name: Some(CONTAINER.into()),
            operator: "In".into(),
            values: PERMANENT_EXIT_CODES.into(),
        }),
        on_pod_conditions: None,
    };
    PodFailurePolicy {
        rules: vec![disrupted, refused],
    }
}

/// Adds a wish for the node of the pods that have `label`. The scheduler does not know that a
/// ReadWriteOnce claim which one of them holds cannot be mounted elsewhere.
pub(super) fn in_company(
    label: Option<(String, String)>,
    given: Option<Affinity>,
) -> Option<Affinity> {
    let Some(label) = label else { return given };
    let term = WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: PodAffinityTerm {
            label_selector: Some(LabelSelector {
                match_labels: Some([label].into()),
                match_expressions: None,
            }),
            topology_key: "kubernetes.io/hostname".into(),
            ..Default::default()
        },
    };
    let mut affinity = given.unwrap_or_default();
    let wishes = &mut affinity
        .pod_affinity
        .get_or_insert_default()
        .preferred_during_scheduling_ignored_during_execution;
    wishes.get_or_insert_default().push(term);
    Some(affinity)
}
