//! Reports labelled pods that have no sidecar, as those made while the webhook was away.

use std::collections::HashSet;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource, ResourceExt,
    runtime::{
        events::{Event, EventType},
        watcher::{self, Event as Change},
    },
};

use super::{LABEL, SIDECAR, inject};
use crate::cache::Context;

pub(crate) async fn report_missing_sidecars(context: &Context) {
    let config = watcher::Config::default().labels(&format!("{LABEL}=enabled"));
    let (mut changes, mut reported) = (context.changes::<Pod>(&config), HashSet::new());
    while let Some((_, change)) = changes.next().await {
        match change {
            Ok(Change::Apply(pod) | Change::InitApply(pod)) => {
                let mut early = pod
                    .spec
                    .iter()
                    .flat_map(|spec| spec.init_containers.iter().flatten());
                if !early.any(|container| container.name == SIDECAR) && reported.insert(pod.uid()) {
                    report(context, &pod).await;
                }
            }
            Ok(Change::Delete(pod)) => drop(reported.remove(&pod.uid())),
            Ok(Change::Init | Change::InitDone) => {}
            Err(error) => {
                tracing::warn!(%error, "the watch of labelled pods failed, and will be retried")
            }
        }
    }
}

async fn report(context: &Context, pod: &Pod) {
    let cause = inject::patch(
        &serde_json::json!(pod),
        &context.config.image,
        &mut Vec::new(),
    )
    .err();
    let cause = cause.unwrap_or_else(|| {
        "the pod was created before it had the label, or while the webhook was away; recreate it".to_owned()
    });
    let note = format!("this pod has no hibernator sidecar, so it starts cold: {cause}");
    tracing::warn!(pod = pod.name_any(), namespace = pod.namespace(), "{note}");
    let event = Event {
        type_: EventType::Warning,
        reason: "SidecarMissing".into(),
        note: Some(note),
        action: "Inject".into(),
        secondary: None,
    };
    if let Err(error) = context.recorder.publish(&event, &pod.object_ref(&())).await {
        tracing::warn!(%error, "cannot publish an event");
    }
}
