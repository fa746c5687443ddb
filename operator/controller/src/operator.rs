//! Wires the watches to the reconcilers.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::ObjectMeta;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use pgthaw_api::{Backup, Repository, Restore};
use tokio::sync::Semaphore;

use crate::cache::{Cached, Context};
use crate::election::{Candidacy, Election};
use crate::job::{OWNER_KIND, OWNER_NAME, OWNER_UID};
use crate::reconcile::serve;
use crate::{Image, monitor, populator, webhook};

/// How the operator is set up.
#[derive(Clone, Debug)]
pub struct Config {
    pub image: Image,
    /// Those to serve. None means all.
    pub namespaces: Vec<String>,
    /// Without it, no sidecars are injected.
    pub webhook: Option<webhook::Identity>,
    /// Without it, this must be the only replica.
    pub candidacy: Option<Candidacy>,
    /// Whether to fill claims that have a Restore as their data source.
    pub populator: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Kubernetes (run in a pod with a service account, or set KUBECONFIG)")]
    Client(#[source] kube::Error),
    #[error("cannot serve the webhook")]
    Webhook(#[source] std::io::Error),
    #[error("cannot serve the metrics")]
    Monitor(#[source] std::io::Error),
    #[error("the operator lost its Lease")]
    Deposed,
    #[error("the operator stopped watching the cluster")]
    Stopped,
}

/// Runs the operator until `stop` completes. Ending it otherwise is safe too, at any moment.
pub async fn run(config: Config, stop: impl Future) -> Result<(), Error> {
    let client = Client::try_default().await.map_err(Error::Client)?;
    let (repositories, repository_writer, repository_queue) = Kind::<Repository>::new();
    let (backups, backup_writer, backup_queue) = Kind::<Backup>::new();
    let (restores, restore_writer, restore_queue) = Kind::<Restore>::new();
    let (jobs, job_writer) = reflector::store::<Job>();
    let (deployments, deployment_writer) = reflector::store::<Deployment>();
    let (pods, pod_writer) = reflector::store::<Pod>();
    let (claims, claim_writer) = reflector::store::<PersistentVolumeClaim>();
    let context = Arc::new(Context {
        recorder: Recorder::new(client.clone(), "pgthaw".into()),
        client,
        config,
        repositories: repositories.store.clone(),
        backups: backups.store.clone(),
        restores: restores.store.clone(),
        jobs,
        deployments,
        pods,
        claims,
        failures: Default::default(),
        forbidden: Default::default(),
        is_synced: false.into(),
        is_injecting: false.into(),
        is_leading: false.into(),
    });
    let kinds = Kinds {
        context: &context,
        repositories,
        backups,
        restores,
    };

    const WATCHES: u32 = 7;
    let synced = &Semaphore::new(0);
    let all = watcher::Config::default;
    let ours = || all().labels(OWNER_UID);
    let watching_claims = async {
        if !context.config.populator {
            synced.add_permits(1);
            return pending().await;
        }
        let is_ours = |it: &mut PersistentVolumeClaim| {
            populator::source_of(it).is_some() || it.labels().contains_key(OWNER_UID)
        };
        context
            .watch(all(), claim_writer, synced, is_ours, |it| {
                kinds.claim_changed(it)
            })
            .await;
    };
    let watching = async {
        tokio::select! {
            () = context.watch(all(), repository_writer, synced, |_| true, |it| kinds.repository_changed(it)) => {}
            () = context.watch(all(), backup_writer, synced, |_| true, |it| kinds.backup_changed(it)) => {}
            () = context.watch(all(), restore_writer, synced, |_| true, |it| kinds.restore_changed(it)) => {}
            () = context.watch(ours(), job_writer, synced, |it| it.spec.take().is_some(), |it| kinds.worker_changed(&it.metadata)) => {}
            () = context.watch(ours(), deployment_writer, synced, |it| it.spec.take().is_some(), |it| kinds.worker_changed(&it.metadata)) => {}
            () = context.watch(ours(), pod_writer, synced, |it| it.spec.take().is_some(), |it| kinds.worker_changed(&it.metadata)) => {}
            () = watching_claims => {}
        }
    };

    let candidacy = context.config.candidacy.as_ref();
    let election = candidacy.map(|candidacy| Election::new(&context.client, candidacy));
    let reconciling = async {
        tracing::info!(image = context.config.image.reference, "leading");
        context.is_leading.store(true, Relaxed);
        kinds.wake_all();
        tokio::join!(
            serve(
                context.clone(),
                context.repositories.clone(),
                repository_queue
            ),
            serve(context.clone(), context.backups.clone(), backup_queue),
            serve(context.clone(), context.restores.clone(), restore_queue),
            webhook::report_missing_sidecars(&context),
        );
        Error::Stopped
    };
    let leading = async {
        // Before every cache is full, a missing object could not be told from an unread one.
        let _ = synced.acquire_many(WATCHES).await;
        context.is_synced.store(true, Relaxed);
        let Some(election) = &election else {
            return reconciling.await;
        };
        election.win().await;
        tokio::select! {
            error = reconciling => error,
            () = election.hold() => Error::Deposed,
        }
    };
    let injecting = async {
        match &context.config.webhook {
            Some(identity) => webhook::serve(&context, identity).await,
            None => pending().await,
        }
    };
    let outcome = tokio::select! {
        stopped = injecting => Err(stopped.map_or_else(Error::Webhook, |()| Error::Stopped)),
        stopped = monitor::serve(context.clone()) => Err(stopped.map_or_else(Error::Monitor, |()| Error::Stopped)),
        () = watching => Err(Error::Stopped),
        error = leading => Err(error),
        _ = stop => Ok(()),
    };
    if let Some(election) = &election {
        election.resign().await;
    }
    outcome
}

/// Knows which resources a change concerns. A replica that does not lead queues nothing.
struct Kinds<'a> {
    context: &'a Context,
    repositories: Kind<Repository>,
    backups: Kind<Backup>,
    restores: Kind<Restore>,
}

impl Kinds<'_> {
    fn is_idle(&self) -> bool {
        !self.context.is_leading.load(Relaxed)
    }

    fn wake_all(&self) {
        self.restores.wake_all();
        self.repositories.wake_all();
        self.backups.wake_all();
    }

    fn repository_changed(&self, repository: &Repository) {
        if self.is_idle() {
            return;
        }
        let name = repository.name_any();
        self.repositories.wake(repository);
        self.backups
            .wake_where(repository, |it| it.spec.repository == name);
        self.restores
            .wake_where(repository, |it| it.spec.repository == name);
    }

    fn backup_changed(&self, backup: &Backup) {
        if self.is_idle() {
            return;
        }
        self.backups.wake(backup);
        self.repositories
            .wake_sibling(backup, &backup.spec.repository);
        self.restores
            .wake_where(backup, |it| it.spec.backup == backup.metadata.name);
    }

    fn restore_changed(&self, restore: &Restore) {
        if !self.is_idle() {
            self.restores.wake(restore);
            self.restores.wake_owner_of(&restore.metadata);
        }
    }

    fn claim_changed(&self, claim: &PersistentVolumeClaim) {
        self.worker_changed(&claim.metadata);
        if let Some(source) = populator::source_of(claim).filter(|_| !self.is_idle()) {
            self.restores.wake_sibling(claim, source);
        }
    }

    fn worker_changed(&self, worker: &ObjectMeta) {
        if !self.is_idle() {
            self.repositories.wake_owner_of(worker);
            self.backups.wake_owner_of(worker);
            self.restores.wake_owner_of(worker);
        }
    }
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

    fn wake_all(&self) {
        self.store
            .state()
            .iter()
            .for_each(|object| self.wake(object));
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

    fn wake_owner_of(&self, worker: &ObjectMeta) {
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
