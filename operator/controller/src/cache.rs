//! The watches that keep the operator's small view of the cluster, and wake its reconcilers.

use std::fmt::Debug;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::core::DeserializeGuard;
use kube::runtime::WatchStreamExt;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{ObjectRef, Store, store::Writer};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use pgthaw_api::{Backup, Repository, Restore};
use prometheus_client::metrics::counter::Counter;
use serde::de::DeserializeOwned;

use crate::Image;

/// What every reconciler can use.
pub(crate) struct Context {
    pub client: Client,
    pub recorder: Recorder,
    pub image: Image,
    pub repositories: Store<Repository>,
    pub backups: Store<Backup>,
    pub restores: Store<Restore>,
    /// These three hold only our own, without their specs.
    pub jobs: Store<Job>,
    pub deployments: Store<Deployment>,
    pub pods: Store<Pod>,
    /// Reconciliations that ended in an error.
    pub failures: Counter,
}

pub(crate) trait Cached:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Cached for K where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

/// The cached object called `name` in the namespace of `beside`.
pub(crate) fn sibling<K: Cached>(
    store: &Store<K>,
    beside: &impl ResourceExt,
    name: &str,
) -> Option<Arc<K>> {
    store.get(&ObjectRef::new(name).within(&beside.namespace()?))
}

/// Keeps `writer` current for ever, and calls `changed` once the cache shows each change.
pub(crate) async fn watch<K: Cached>(
    client: Client,
    config: watcher::Config,
    mut writer: Writer<K>,
    slim: fn(&mut K),
    changed: impl Fn(&K),
) {
    // One object that cannot be parsed must not stop the watch for all the others.
    let parse = |guarded: DeserializeGuard<K>| {
        let skip = |invalid: &kube::core::error_boundary::InvalidObject| {
            let (name, namespace) = (&invalid.metadata.name, &invalid.metadata.namespace);
            tracing::error!(kind = %K::kind(&()), name, namespace, error = %invalid, "ignoring an object");
        };
        let mut object = guarded.0.inspect_err(skip).ok()?;
        object.meta_mut().managed_fields = None;
        slim(&mut object);
        Some(object)
    };
    let cache = writer.as_reader();
    let events = watcher::watcher(Api::<DeserializeGuard<K>>::all(client), config);
    let mut events = events.default_backoff().boxed();
    while let Some(event) = events.next().await {
        let event = match event {
            Ok(Event::Apply(object)) => parse(object).map(Event::Apply),
            Ok(Event::Delete(object)) => parse(object).map(Event::Delete),
            Ok(Event::Init) => Some(Event::Init),
            Ok(Event::InitApply(object)) => parse(object).map(Event::InitApply),
            Ok(Event::InitDone) => Some(Event::InitDone),
            Err(error) => {
                tracing::warn!(kind = %K::kind(&()), %error, "the watch failed, and will be retried");
                None
            }
        };
        let Some(event) = event else { continue };
        writer.apply_watcher_event(&event);
        match &event {
            Event::Apply(object) | Event::Delete(object) => changed(object),
            Event::InitDone => cache.state().iter().for_each(|object| changed(object)),
            Event::Init | Event::InitApply(_) => {}
        }
    }
}

/// Drops a resource's annotations, where `kubectl apply` keeps a second copy of it.
pub(crate) fn without_annotations(object: &mut impl Resource) {
    object.meta_mut().annotations = None;
}
