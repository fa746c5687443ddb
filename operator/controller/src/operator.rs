//! Wires the watches to the reconcilers.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::runtime::events::Recorder;
use kube::runtime::reflector;
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use pgthaw_api::{Backup, Repository, Restore};
use tokio::sync::Semaphore;

use crate::cache::Context;
use crate::election::Election;
use crate::owner::OWNER_UID;
use crate::reconcile::serve;
use crate::wake::{Kind, Kinds};
use crate::{Config, monitor, populator, webhook};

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
