//! Wires the watches to the reconcilers.

use std::convert::Infallible;
use std::sync::Arc;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use pgthaw_api::{Backup, Repository, Restore};

use crate::Image;
use crate::cache::{Cached, Context, watch, without_annotations};
use crate::job::{OWNER_KIND, OWNER_NAME, OWNER_UID};
use crate::reconcile::serve;
use crate::{monitor, webhook};

/// How the operator is set up.
#[derive(Clone, Debug)]
pub struct Config {
    pub image: Image,
    /// Without it, no sidecars are injected.
    pub webhook: Option<webhook::Identity>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Kubernetes (run in a pod with a service account, or set KUBECONFIG)")]
    Client(#[source] kube::Error),
    #[error("cannot serve the webhook")]
    Webhook(#[source] std::io::Error),
    #[error("cannot serve the metrics")]
    Monitor(#[source] std::io::Error),
    #[error("the operator stopped watching the cluster")]
    Stopped,
}

/// Runs the operator until the future is dropped, which is safe at any moment.
pub async fn run(config: Config) -> Result<Infallible, Error> {
    let client = Client::try_default().await.map_err(Error::Client)?;
    let (repositories, repository_writer, repository_queue) = Kind::<Repository>::new();
    let (backups, backup_writer, backup_queue) = Kind::<Backup>::new();
    let (restores, restore_writer, restore_queue) = Kind::<Restore>::new();
    let (jobs, job_writer) = reflector::store::<Job>();
    let (deployments, deployment_writer) = reflector::store::<Deployment>();
    let (pods, pod_writer) = reflector::store::<Pod>();
    let context = Arc::new(Context {
        client: client.clone(),
        recorder: Recorder::new(client.clone(), "pgthaw".into()),
        image: config.image,
        repositories: repositories.store.clone(),
        backups: backups.store.clone(),
        restores: restores.store.clone(),
        jobs,
        deployments,
        pods,
        failures: Default::default(),
    });

    let repository_changed = |repository: &Repository| {
        repositories.wake(repository);
        let name = repository.name_any();
        backups.wake_where(repository, |backup| backup.spec.repository == name);
        restores.wake_where(repository, |restore| restore.spec.repository == name);
    };
    let backup_changed = |backup: &Backup| {
        backups.wake(backup);
        repositories.wake_sibling(backup, &backup.spec.repository);
        restores.wake_where(backup, |restore| {
            restore.spec.backup == backup.metadata.name
        });
    };
    let worker_changed = |worker: &kube::api::ObjectMeta| {
        repositories.wake_owner_of(worker);
        backups.wake_owner_of(worker);
        restores.wake_owner_of(worker);
    };
    let all = watcher::Config::default;
    let ours = || all().labels(OWNER_UID);
    let watching = async {
        tokio::select! {
            () = watch(client.clone(), all(), repository_writer, without_annotations, repository_changed) => {}
            () = watch(client.clone(), all(), backup_writer, without_annotations, backup_changed) => {}
            () = watch(client.clone(), all(), restore_writer, without_annotations, |it| restores.wake(it)) => {}
            () = watch(client.clone(), ours(), job_writer, |it| it.spec = None, |it| worker_changed(&it.metadata)) => {}
            () = watch(client.clone(), ours(), deployment_writer, |it| it.spec = None, |it| worker_changed(&it.metadata)) => {}
            () = watch(client.clone(), ours(), pod_writer, |it| it.spec = None, |it| worker_changed(&it.metadata)) => {}
        }
    };

    let reconciling = async {
        // Before every cache is full, a missing object could not be told from an unread one.
        context.jobs.wait_until_ready().await.ok()?;
        context.deployments.wait_until_ready().await.ok()?;
        context.pods.wait_until_ready().await.ok()?;
        repositories.store.wait_until_ready().await.ok()?;
        backups.store.wait_until_ready().await.ok()?;
        restores.store.wait_until_ready().await.ok()?;
        tracing::info!(image = context.image.reference, "watching");
        tokio::join!(
            serve(
                context.clone(),
                repositories.store.clone(),
                repository_queue
            ),
            serve(context.clone(), backups.store.clone(), backup_queue),
            serve(context.clone(), restores.store.clone(), restore_queue),
        );
        Some(())
    };
    let injecting = async {
        match &config.webhook {
            Some(identity) => webhook::serve(client.clone(), identity, context.image.clone()).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        stopped = injecting => stopped.map_err(Error::Webhook)?,
        stopped = monitor::serve(context.clone()) => stopped.map_err(Error::Monitor)?,
        () = webhook::report_missing_sidecars(&context) => {}
        () = watching => {}
        _ = reconciling => {}
    }
    Err(Error::Stopped)
}

/// The cache of one of our kinds, and the way to have its objects reconciled.
struct Kind<K: Cached> {
    store: Store<K>,
    queue: UnboundedSender<ObjectRef<K>>,
}

impl<K: Cached> Kind<K> {
    fn new() -> (
        Self,
        reflector::store::Writer<K>,
        UnboundedReceiver<ObjectRef<K>>,
    ) {
        let (store, writer) = reflector::store();
        let (queue, receiver) = unbounded();
        (Self { store, queue }, writer, receiver)
    }

    fn enqueue(&self, object: ObjectRef<K>) {
        // The receiver goes only when the operator stops.
        let _ = self.queue.unbounded_send(object);
    }

    fn wake(&self, object: &K) {
        self.enqueue(ObjectRef::from_obj(object));
    }

    fn wake_sibling(&self, beside: &impl Cached, name: &str) {
        self.enqueue(ObjectRef::new(name).within(&beside.namespace().unwrap_or_default()));
    }

    /// Wakes the objects in the namespace of `changed` that refer to it.
    fn wake_where(&self, changed: &impl Cached, refers: impl Fn(&K) -> bool) {
        let namespace = &changed.meta().namespace;
        let affected = |object: &K| refers(object) && object.meta().namespace == *namespace;
        self.store
            .state_filter(affected)
            .iter()
            .for_each(|object| self.wake(object));
    }

    fn wake_owner_of(&self, worker: &kube::api::ObjectMeta) {
        let kind = worker
            .labels
            .as_ref()
            .and_then(|labels| labels.get(OWNER_KIND));
        let name = worker
            .annotations
            .as_ref()
            .and_then(|notes| notes.get(OWNER_NAME));
        if let (Some(kind), Some(name), Some(namespace)) = (kind, name, &worker.namespace)
            && *kind == K::kind(&())
        {
            self.enqueue(ObjectRef::new(name).within(namespace));
        }
    }
}
