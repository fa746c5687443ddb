//! Tells from a Job and its pods what has become of the work.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::{ContainerState, Pod, PodCondition};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use pgthaw_api::{Cause, Progress};

use super::{CONTAINER, JOB_NAME, PERMANENT_EXIT_CODES, SPEC_DIGEST, report};

/// A healthy start passes through states that look stuck, such as waiting for a new volume.
const START_GRACE: SignedDuration = SignedDuration::from_secs(4);

/// Far beyond what a kubelet needs to end a pod, or its native sidecars.
const END_GRACE: SignedDuration = SignedDuration::from_mins(2);
pub(crate) const NODE_LOST: &str = "NodeLost";

/// What is known of the Jobs that work for one resource.
#[derive(Clone, Debug, Default)]
pub struct Jobs {
    pub jobs: Vec<Arc<Job>>,
    pub pods: Vec<Arc<Pod>>,
    /// From events: why a Job has no pod, or why its pod does not start.
    pub warning: Option<Cause>,
    /// From the running pod's log, if it was time to read it.
    pub progress: Option<Progress>,
}

#[derive(Debug)]
pub(crate) enum JobState {
    Absent,
    /// The Job was deleted, but it or one of its pods is not gone yet.
    Leaving,
    Starting,
    Stuck(Cause),
    Running,
    /// An attempt failed, and another will follow.
    BetweenAttempts(Cause),
    /// Holds the termination message.
    Succeeded(String),
    /// The Job succeeded, but its pod was deleted with the report unread.
    ReportLost,
    /// The program said that a retry would not help.
    Refused(Cause),
    OutOfRetries(Cause),
}

/// A pod that ended without success.
struct Failure {
    cause: Cause,
    permanent: bool,
}

const INTERRUPTED: &str = "Interrupted";

impl Jobs {
    pub(crate) fn job(&self, name: &str) -> Option<&Job> {
        self.jobs
            .iter()
            .map(Arc::as_ref)
            .find(|job| job.name_any() == name)
    }

    /// Only the Jobs and pods that do one of `tasks`.
    pub(crate) fn doing(&self, tasks: &[&str]) -> Self {
        let is_wanted = |labels: &BTreeMap<String, String>| {
            let task = labels
                .get(JOB_NAME)
                .and_then(|name| name.rsplit('-').nth(1));
            task.is_some_and(|task| tasks.contains(&task))
        };
        let mut some = self.clone();
        some.jobs.retain(|job| is_wanted(job.labels()));
        some.pods.retain(|pod| is_wanted(pod.labels()));
        some
    }

    /// The names of the Jobs that can be deleted, if only `keep` is still needed.
    pub(crate) fn other_than(&self, keep: Option<&str>) -> Vec<String> {
        let staying = self
            .jobs
            .iter()
            .filter(|job| job.metadata.deletion_timestamp.is_none());
        let names = staying.map(|job| job.name_any());
        names.filter(|name| Some(name.as_str()) != keep).collect()
    }

    /// Whether the Job of this name was built from other settings than `wanted`.
    pub(crate) fn is_outdated(&self, wanted: &Job) -> bool {
        let digest = |job: &Job| job.annotations().get(SPEC_DIGEST).cloned();
        let found = self.job(&wanted.name_any());
        found.is_some_and(|job| digest(job) != digest(wanted))
    }

    /// The Job's pods, oldest first.
    pub(crate) fn pods_of(&self, job: &Job) -> Vec<&Pod> {
        let owned = |pod: &&Pod| {
            let mut owners = pod.owner_references().iter();
            owners.any(|owner| Some(&owner.uid) == job.metadata.uid.as_ref())
        };
        let mut pods: Vec<_> = self.pods.iter().map(Arc::as_ref).filter(owned).collect();
        pods.sort_by_key(|pod| pod.creation_timestamp());
        pods
    }

    /// Why the earliest attempt failed, not counting pods that were evicted or deleted.
    pub(crate) fn first_failure(&self, name: &str) -> Option<Cause> {
        let failures = self
            .pods_of(self.job(name)?)
            .into_iter()
            .filter_map(failure);
        failures
            .map(|failure| failure.cause)
            .find(|cause| cause.reason != INTERRUPTED)
    }

    /// Our container decides, not the Job: it knows seconds sooner, and an injected proxy can
    /// keep a Job from ever finishing.
    pub(crate) fn state(&self, name: &str, now: Timestamp) -> JobState {
        let Some(job) = self.job(name) else {
            let mut strays = self.pods.iter().filter(|pod| !has_ended(pod));
            let left = strays.any(|pod| pod.labels().get(JOB_NAME).is_some_and(|job| job == name));
            return if left {
                JobState::Leaving
            } else {
                JobState::Absent
            };
        };
        let pods = self.pods_of(job);
        if let Some(message) = pods.iter().find_map(|pod| success(pod)) {
            return JobState::Succeeded(message);
        }
        if job.metadata.deletion_timestamp.is_some() {
            return JobState::Leaving;
        }
        if job_condition(job, "Complete").is_some() {
            return JobState::ReportLost;
        }
        let last_failure = pods.iter().rev().find_map(|pod| failure(pod));
        let active = pods.iter().find(|pod| !has_ended(pod));
        if let Some(cause) = active.and_then(|pod| node_lost(pod, now)) {
            return JobState::Stuck(cause);
        }
        match (last_failure, job_condition(job, "Failed"), active) {
            (Some(failure), _, _) if failure.permanent => JobState::Refused(failure.cause),
            (Some(failure), Some(_), _) => JobState::OutOfRetries(failure.cause),
            (None, Some(failed), _) => {
                let message = failed.message.as_deref().unwrap_or("no cause is known");
                JobState::OutOfRetries(Cause::new(
                    "JobFailed",
                    format!("the Job failed: {message}"),
                ))
            }
            (_, None, Some(pod)) if is_running(pod) => JobState::Running,
            (_, None, Some(pod)) => {
                let slow = || self.warning.clone().or_else(|| unschedulable(pod));
                let cause = cannot_start(pod).or_else(|| is_overdue(*pod, now).then(slow)?);
                cause.map_or(JobState::Starting, JobState::Stuck)
            }
            (Some(Failure { mut cause, .. }), None, None)
                if pods.iter().any(|pod| is_held_open(pod, now)) =>
            {
                cause.message +=
                    "; another container keeps the pod from ending, so make that a native sidecar";
                JobState::OutOfRetries(cause)
            }
            (Some(failure), None, None) => JobState::BetweenAttempts(failure.cause),
            (None, None, None) => self
                .warning
                .clone()
                .map_or(JobState::Starting, JobState::Stuck),
        }
    }
}

/// Whether an object is old enough for a slow start to be worth explaining.
pub(super) fn is_overdue(object: &impl ResourceExt, now: Timestamp) -> bool {
    let created = object.creation_timestamp();
    created.is_some_and(|created| now.duration_since(created.0) >= START_GRACE)
}

/// Kubernetes replaces no pod until its kubelet has confirmed its end.
fn node_lost(pod: &Pod, now: Timestamp) -> Option<Cause> {
    let deadline = pod.metadata.deletion_timestamp.as_ref()?;
    (now.duration_since(deadline.0) >= END_GRACE).then(|| {
        let name = pod.name_any();
        let message = format!(
            "the node of pod {name} does not answer; if it is down, delete the Node or taint it \
             node.kubernetes.io/out-of-service=nodeshutdown:NoExecute, and the work goes on"
        );
        Cause::new(NODE_LOST, message)
    })
}

/// True while any of its containers runs or restarts, ours or not.
pub(crate) fn is_in_running_phase(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Running")
}

/// By an injected proxy, after our container has ended. The Job then never makes another attempt.
fn is_held_open(pod: &Pod, now: Timestamp) -> bool {
    let ended = container(pod).and_then(|state| state.terminated.as_ref()?.finished_at.as_ref());
    is_in_running_phase(pod)
        && pod.metadata.deletion_timestamp.is_none()
        && ended.is_some_and(|ended| now.duration_since(ended.0) >= END_GRACE)
}

fn job_condition<'a>(job: &'a Job, type_: &str) -> Option<&'a JobCondition> {
    let mut conditions = job.status.as_ref()?.conditions.as_ref()?.iter();
    conditions.find(|condition| condition.type_ == type_ && condition.status == "True")
}

fn pod_condition<'a>(pod: &'a Pod, type_: &str, status: &str) -> Option<&'a PodCondition> {
    let mut conditions = pod.status.as_ref()?.conditions.as_ref()?.iter();
    conditions.find(|condition| condition.type_ == type_ && condition.status == status)
}

pub(super) fn container(pod: &Pod) -> Option<&ContainerState> {
    let mut containers = pod.status.as_ref()?.container_statuses.as_ref()?.iter();
    containers
        .find(|container| container.name == CONTAINER)?
        .state
        .as_ref()
}

pub(crate) fn is_running(pod: &Pod) -> bool {
    container(pod).is_some_and(|state| state.running.is_some())
}

pub(super) fn has_ended(pod: &Pod) -> bool {
    success(pod).is_some() || failure(pod).is_some()
}

fn success(pod: &Pod) -> Option<String> {
    let ended = container(pod)?.terminated.as_ref()?;
    (ended.exit_code == 0).then(|| ended.message.clone().unwrap_or_default())
}

fn failure(pod: &Pod) -> Option<Failure> {
    let status = pod.status.as_ref()?;
    let ended = container(pod).and_then(|state| state.terminated.as_ref());
    match ended {
        Some(ended) if ended.exit_code == 0 => return None,
        None if status.phase.as_deref() != Some("Failed") => return None,
        _ => {}
    }
    let exit_code = ended.map(|ended| ended.exit_code);
    let permanent = exit_code.is_some_and(|code| PERMANENT_EXIT_CODES.contains(&code));
    let message = ended.map_or(&status.message, |ended| &ended.message);
    let message = message.as_deref().unwrap_or_default().trim();
    let disruption = pod_condition(pod, "DisruptionTarget", "True");
    let cause = if ended.is_some_and(|ended| ended.reason.as_deref() == Some("OOMKilled")) {
        Cause::new(
            "OOMKilled",
            "the Job was killed for lack of memory; raise job.resources.limits.memory",
        )
    } else if !permanent && (disruption.is_some() || pod.metadata.deletion_timestamp.is_some()) {
        let why = disruption.and_then(|condition| condition.message.as_deref());
        Cause::new(
            INTERRUPTED,
            format!("the pod was stopped: {}", why.unwrap_or("it was deleted")),
        )
    } else {
        report::error(message).unwrap_or_else(|| {
            let how = exit_code.map_or("failed".into(), |code| format!("exited with code {code}"));
            let said = if message.is_empty() {
                "it left no message"
            } else {
                message
            };
            Cause::new("JobFailed", format!("the pod {how}: {said}"))
        })
    };
    Some(Failure { cause, permanent })
}

/// What the kubelet says against starting any of the pod's containers.
pub(super) fn cannot_start(pod: &Pod) -> Option<Cause> {
    let status = pod.status.as_ref()?;
    let containers = status
        .init_container_statuses
        .iter()
        .chain(&status.container_statuses);
    containers.flatten().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let reason = match waiting.reason.as_deref()? {
            "ContainerCreating" | "PodInitializing" => return None,
            // The kubelet alternates between these; one reason is easier to wait for.
            "ErrImagePull" | "ImagePullBackOff" => "ImagePullBackOff",
            other => other,
        };
        let message = waiting.message.as_deref().unwrap_or(reason);
        Some(Cause::new(
            reason,
            format!("the pod cannot start: {message}"),
        ))
    })
}

pub(super) fn unschedulable(pod: &Pod) -> Option<Cause> {
    let message = pod_condition(pod, "PodScheduled", "False")?
        .message
        .as_deref()?;
    Some(Cause::new(
        "Unschedulable",
        format!("the pod cannot be scheduled: {message}"),
    ))
}
