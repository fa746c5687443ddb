//! Knows which resources a change concerns. A replica that does not lead queues nothing.

use std::sync::atomic::Ordering::Relaxed;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::runtime::reflector::{self, ObjectRef, Store};
use pgthaw_api::{Backup, Repository, Restore};

use crate::cache::{Cached, Context};
use crate::owner::{OWNER_KIND, OWNER_NAME};
use crate::populator;

pub(crate) struct Kinds<'a> {
    pub context: &'a Context,
    pub repositories: Kind<Repository>,
    pub backups: Kind<Backup>,
    pub restores: Kind<Restore>,
}

impl Kinds<'_> {
    fn is_idle(&self) -> bool {
        !self.context.is_leading.load(Relaxed)
    }

    pub fn wake_all(&self) {
        self.restores.wake_all();
        self.repositories.wake_all();
        self.backups.wake_all();
    }

    pub fn repository_changed(&self, repository: &Repository) {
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

    pub fn backup_changed(&self, backup: &Backup) {
        if self.is_idle() {
            return;
        }
        self.backups.wake(backup);
        self.repositories
            .wake_sibling(backup, &backup.spec.repository);
        self.restores
            .wake_where(backup, |it| it.spec.backup == backup.metadata.name);
    }

    pub fn restore_changed(&self, restore: &Restore) {
        if !self.is_idle() {
            self.restores.wake(restore);
            self.restores.wake_owner_of(&restore.metadata);
        }
    }

    pub fn claim_changed(&self, claim: &PersistentVolumeClaim) {
        self.worker_changed(&claim.metadata);
        if let Some(source) = populator::source_of(claim).filter(|_| !self.is_idle()) {
            self.restores.wake_sibling(claim, source);
        }
    }

    pub fn worker_changed(&self, worker: &ObjectMeta) {
        if !self.is_idle() {
            self.repositories.wake_owner_of(worker);
            self.backups.wake_owner_of(worker);
            self.restores.wake_owner_of(worker);
        }
    }
}

/// The cache of one of our kinds, and the way to have its objects reconciled.
pub(crate) struct Kind<K: Cached> {
    pub store: Store<K>,
    queue: UnboundedSender<ObjectRef<K>>,
}

impl<K: Cached> Kind<K> {
    pub fn new() -> (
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
