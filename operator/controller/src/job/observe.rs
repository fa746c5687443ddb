//! Gathers a resource's Jobs from the caches, and asks the API for what caches do not hold.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ListParams, LogParams};
use kube::{Api, Client, ResourceExt};
use pgthaw_api::{Cause, Run};

use super::state::{cannot_start, container, has_ended, is_overdue, unschedulable};
use super::{CONTAINER, Jobs, report};
use crate::cache::Context;
use crate::owner::works_for;

/// Each new reading is a write to the status.
const PROGRESS_INTERVAL: SignedDuration = SignedDuration::from_secs(3);
/// Events and logs only explain; they must not hold up the work.
const DEADLINE: Duration = Duration::from_secs(2);

/// The Jobs of `owner`. With a `run`, progress is read when its last reading is old.
pub(crate) async fn observe(
    context: &Context,
    owner: &impl ResourceExt,
    run: Option<&Run>,
    now: Timestamp,
) -> Jobs {
    let mut seen = Jobs {
        jobs: context.jobs.state_filter(|job| works_for(job, owner)),
        pods: context.pods.state_filter(|pod| works_for(pod, owner)),
        ..Default::default()
    };
    let Some(job) = seen.jobs.iter().max_by_key(|job| job.creation_timestamp()) else {
        return seen;
    };
    let client = &context.client;
    let pods = seen.pods_of(job);
    let (mut warning, mut progress) = (None, None);
    match pods.iter().find(|pod| !has_ended(pod)) {
        None if pods.is_empty() && is_overdue(job.as_ref(), now) => {
            warning = newest_warning(client, job.as_ref(), "the Job gets no pod").await;
        }
        None => {}
        Some(&pod) => match container(pod).and_then(|state| state.running.as_ref()) {
            Some(running) => {
                let read = run
                    .and_then(|run| run.progress.as_ref())
                    .map(|last| &last.at);
                let since = read.or(running.started_at.as_ref());
                let due = since.is_none_or(|at| now.duration_since(at.0) >= PROGRESS_INTERVAL);
                if run.is_some() && due {
                    progress = last_lines(client, pod)
                        .await
                        .and_then(|log| report::progress(&log, now));
                }
            }
            None => warning = slow_start(client, pod, now).await,
        },
    }
    (seen.warning, seen.progress) = (warning, progress);
    seen
}

/// Why a pod has not started, where only its events can say: a volume that does not mount.
pub(crate) async fn slow_start(client: &Client, pod: &Pod, now: Timestamp) -> Option<Cause> {
    let is_explained = has_ended(pod) || cannot_start(pod).or(unschedulable(pod)).is_some();
    if is_explained || !is_overdue(pod, now) {
        return None;
    }
    newest_warning(client, pod, "the pod cannot start").await
}

/// The newest warning event about an object, with `preface` before its message.
pub(crate) async fn newest_warning(
    client: &Client,
    object: &impl ResourceExt,
    preface: &str,
) -> Option<Cause> {
    let events = Api::<Event>::namespaced(client.clone(), &object.namespace()?);
    let selector = format!("type=Warning,involvedObject.uid={}", object.uid()?);
    let found = briefly(events.list(&ListParams::default().fields(&selector))).await?;
    // The scheduler's complaint is in the pod's conditions for as long as it holds.
    let current = found
        .into_iter()
        .filter(|e| e.reason.as_deref() != Some("FailedScheduling"));
    let newest = current.max_by_key(|event| {
        event
            .last_timestamp
            .clone()
            .or_else(|| event.creation_timestamp())
    })?;
    Some(Cause::new(
        newest.reason?,
        format!("{preface}: {}", newest.message?),
    ))
}

pub(crate) async fn last_lines(client: &Client, pod: &Pod) -> Option<String> {
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace()?);
    let tail = LogParams {
        container: Some(CONTAINER.into()),
        tail_lines: Some(10),
        limit_bytes: Some(64 << 10),
        ..Default::default()
    };
    briefly(pods.logs(&pod.name_any(), &tail)).await
}

async fn briefly<T>(request: impl Future<Output = kube::Result<T>>) -> Option<T> {
    let answer = tokio::time::timeout(DEADLINE, request).await.ok()?;
    answer
        .inspect_err(|error| tracing::debug!(%error, "cannot read events or a log"))
        .ok()
}
