//! Runs a Job's pod for good, and tells what keeps it from running.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use pgthaw_api::Cause;

use super::state::{cannot_start, is_running, unschedulable};
use super::{CONTAINER, JOB_NAME, SPEC_DIGEST, report};

pub(crate) fn as_deployment(job: Job) -> Deployment {
    let selector = LabelSelector {
        match_labels: Some([(JOB_NAME.into(), job.name_any())].into()),
        match_expressions: None,
    };
    let mut template = job.spec.unwrap_or_default().template;
    template.spec.get_or_insert_default().restart_policy = None;
    Deployment {
        metadata: job.metadata,
        spec: Some(DeploymentSpec {
            replicas: Some(1),
            revision_history_limit: Some(0),
            strategy: Some(DeploymentStrategy {
                type_: Some("Recreate".into()),
                rolling_update: None,
            }),
            selector,
            template,
            ..Default::default()
        }),
        status: None,
    }
}

pub(crate) fn is_current(found: &Deployment, wanted: &Deployment) -> bool {
    found.annotations().get(SPEC_DIGEST) == wanted.annotations().get(SPEC_DIGEST)
}

pub(crate) fn trouble(deployment: Option<&Deployment>, pod: Option<&Pod>) -> Option<Cause> {
    let Some(pod) = pod else {
        let mut conditions = deployment?.status.as_ref()?.conditions.as_ref()?.iter();
        let failure = conditions.find(|it| it.type_ == "ReplicaFailure" && it.status == "True")?;
        return Some(Cause::new("FailedCreate", failure.message.clone()?));
    };
    let last_words = || {
        let mut containers = pod.status.as_ref()?.container_statuses.as_ref()?.iter();
        let ours = containers.find(|container| container.name == CONTAINER)?;
        let ended = ours
            .state
            .iter()
            .chain(&ours.last_state)
            .find_map(|it| it.terminated.as_ref())?;
        let killed = || {
            Cause::new(
                "OOMKilled",
                "it was killed for lack of memory; raise job.resources.limits.memory",
            )
        };
        let is_killed = ended.reason.as_deref() == Some("OOMKilled");
        is_killed
            .then(killed)
            .or_else(|| report::error(ended.message.as_deref()?))
    };
    let cause = last_words()
        .or_else(|| cannot_start(pod))
        .or_else(|| unschedulable(pod));
    cause.filter(|_| !is_running(pod))
}
