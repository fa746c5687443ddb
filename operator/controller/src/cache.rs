//! The watches that keep the operator's small view of the cluster, and wake its reconcilers.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::stream::{self, Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::core::DeserializeGuard;
use kube::runtime::WatchStreamExt;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{ObjectRef, Store, store::Writer};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use pgthaw_api::{Backup, Repository, Restore};
use prometheus_client::metrics::counter::Counter;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::Config;

/// A second copy of the whole object.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What every reconciler can use.
pub(crate) struct Context {
    pub client: Client,
    pub recorder: Recorder,
    pub config: Config,
    pub repositories: Store<Repository>,
    pub backups: Store<Backup>,
    pub restores: Store<Restore>,
    /// These three hold only our own, without their specs.
    pub jobs: Store<Job>,
    pub deployments: Store<Deployment>,
    pub pods: Store<Pod>,
    /// Only those that the populator serves or has made.
    pub claims: Store<PersistentVolumeClaim>,
    /// Reconciliations that ended in an error.
    pub failures: Counter,
    /// Each namespace with a kind that the operator may not list there.
    pub forbidden: Mutex<HashSet<(String, String)>>,
    pub is_synced: AtomicBool,
    pub is_injecting: AtomicBool,
    pub is_leading: AtomicBool,
}

pub(crate) trait Cached:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Cached for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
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

impl Context {
    /// `None` stands for the whole cluster.
    fn scopes(&self) -> Vec<Option<&str>> {
        match &self.config.namespaces[..] {
            [] => vec![None],
            some => some.iter().map(|name| Some(name.as_str())).collect(),
        }
    }

    fn forbidden(&self) -> MutexGuard<'_, HashSet<(String, String)>> {
        self.forbidden
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the caches hold all of a namespace.
    pub fn can_see(&self, namespace: &str) -> bool {
        self.forbidden()
            .iter()
            .all(|(hidden, _)| hidden != namespace)
    }

    /// The events of all watched namespaces, each with the scope of its watch.
    pub fn changes<K: Cached>(
        &self,
        config: &watcher::Config,
    ) -> impl Stream<Item = (Option<&str>, watcher::Result<Event<K>>)> + Unpin + use<'_, K> {
        stream::select_all(self.scopes().into_iter().map(|scope| {
            let client = self.client.clone();
            let api = match scope {
                Some(namespace) => Api::namespaced(client, namespace),
                None => Api::all(client),
            };
            watcher::watcher(api, config.clone())
                .default_backoff()
                .map(move |event| (scope, event))
                .boxed()
        }))
    }

    /// Keeps `writer` current for ever with what `slim` accepts, and calls `changed` once the cache
    /// shows each change. `synced` gets a permit when the cache is first complete.
    pub async fn watch<K: Cached>(
        &self,
        config: watcher::Config,
        mut writer: Writer<K>,
        synced: &Semaphore,
        slim: fn(&mut K) -> bool,
        changed: impl Fn(&K),
    ) {
        // The writer would replace every namespace's objects after listing one, so it never lists.
        writer.apply_watcher_event(&Event::InitDone);
        let cache = writer.as_reader();
        let mut apply = |event: Event<K>| {
            writer.apply_watcher_event(&event);
            if let Event::Apply(object) | Event::Delete(object) = &event {
                changed(object);
            }
        };
        let mut unlisted: HashSet<_> = self.scopes().into_iter().collect();
        let mut settle = |scope| {
            if unlisted.remove(&scope) && unlisted.is_empty() {
                synced.add_permits(1);
            }
        };
        let mut listed: HashMap<_, HashSet<Option<String>>> = HashMap::new();
        let mut events = self.changes::<DeserializeGuard<K>>(&config);
        while let Some((scope, event)) = events.next().await {
            let place = (
                scope.unwrap_or_default().to_owned(),
                K::kind(&()).into_owned(),
            );
            match event {
                Ok(Event::Apply(object)) => parse(object, slim)
                    .map(Event::Apply)
                    .into_iter()
                    .for_each(&mut apply),
                Ok(Event::Delete(object)) => parse(object, slim)
                    .map(Event::Delete)
                    .into_iter()
                    .for_each(&mut apply),
                Ok(Event::Init) => drop(listed.remove(&scope)),
                Ok(Event::InitApply(object)) => {
                    if let Some(object) = parse(object, slim) {
                        listed.entry(scope).or_default().insert(object.uid());
                        apply(Event::Apply(object));
                    }
                }
                Ok(Event::InitDone) => {
                    let present = listed.remove(&scope).unwrap_or_default();
                    let has_gone = |it: &K| {
                        (scope.is_none() || scope == it.meta().namespace.as_deref())
                            && !present.contains(&it.meta().uid)
                    };
                    for gone in cache.state_filter(has_gone) {
                        apply(Event::Delete(K::clone(&gone)));
                    }
                    self.forbidden().remove(&place);
                    settle(scope);
                }
                Err(error) => {
                    tracing::warn!(kind = %K::kind(&()), scope, %error, "the watch failed, and will be retried");
                    // A deleted namespace takes our RoleBinding along, which must not stop the others.
                    if let (Some(_), watcher::Error::InitialListFailed(kube::Error::Api(refusal))) =
                        (scope, error)
                        && refusal.code == 403
                    {
                        self.forbidden().insert(place);
                        settle(scope);
                    }
                }
            }
        }
    }
}

/// One object that cannot be parsed must not stop the watch for all the others.
fn parse<K: Cached>(guarded: DeserializeGuard<K>, slim: fn(&mut K) -> bool) -> Option<K> {
    let skip = |invalid: &kube::core::error_boundary::InvalidObject| {
        let (name, namespace) = (&invalid.metadata.name, &invalid.metadata.namespace);
        tracing::error!(kind = %K::kind(&()), name, namespace, error = %invalid, "ignoring an object");
    };
    let mut object = guarded.0.inspect_err(skip).ok()?;
    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    metadata
        .annotations
        .as_mut()
        .map(|notes| notes.remove(LAST_APPLIED));
    metadata.annotations.take_if(|notes| notes.is_empty());
    slim(&mut object).then_some(object)
}
