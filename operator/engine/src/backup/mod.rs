//! Takes a backup over the replication protocol, and publishes it once all of it is stored.

mod files;
mod hot_set;
mod slot;
mod wal;

use std::sync::Arc;

use futures::future::try_join;
use jiff::Timestamp;
use pgthaw_postgres::{BaseBackupOptions, Dsn, Lsn, Replication, SystemId};
use pgthaw_repository::{
    BackupId, Baseline, Catalog, Cluster, FileSet, Generation, Manifest, Repository, Store,
};
use tokio::sync::{oneshot, watch};

use crate::{Encoders, Error, Ingest, Progress, Resources, Result, lineage};

pub struct Options {
    pub source: Dsn,
    /// Share no pages with earlier backups.
    pub full: bool,
    /// Consent to back up this cluster into a repository that holds another.
    pub new_cluster: Option<SystemId>,
    pub keep_damaged: bool,
    pub pin: bool,
    /// Makes a repeated call return the backup of the first.
    pub request_id: Option<String>,
    pub resources: Resources,
}

pub async fn run(store: Store, options: &Options, progress: &Progress) -> Result<Manifest> {
    let request_id = options.request_id.as_deref();
    let source = match Replication::connect(&options.source).await {
        Ok(source) => source,
        // A repeated request does not need the source.
        Err(error) if request_id.is_some() => {
            let catalog = Repository::open(store).await.map(|(_, catalog)| catalog);
            let made = catalog
                .ok()
                .and_then(|it| lineage::already_made(&it, request_id).cloned());
            return made.ok_or(error.into());
        }
        Err(error) => return Err(error.into()),
    };
    let (repository, catalog) = Repository::open_or_create(store).await?;
    if let Some(made) = lineage::already_made(&catalog, request_id) {
        return Ok(made.clone());
    }
    let manifest = take(source, &repository, &catalog, options, progress).await?;
    publish(
        &repository,
        catalog.ledger.generation,
        &manifest,
        options.new_cluster,
    )
    .await
}

/// Lists a stored backup that began at `began`, or returns the one that a repeat of its request made.
pub async fn publish(
    repository: &Repository,
    began: Generation,
    manifest: &Manifest,
    new_cluster: Option<SystemId>,
) -> Result<Manifest> {
    let objects = repository
        .objects_of(began, &[manifest.data, manifest.wal])
        .await?;
    let publish = repository.update(|catalog| {
        let repeated = lineage::already_made(catalog, manifest.request_id.as_deref());
        if let Some(made) = catalog.get(&manifest.id).ok().or(repeated) {
            return Ok(made.clone());
        }
        lineage::admit(catalog, manifest.cluster.system_id, new_cluster)?;
        catalog.admit(began, &objects)?;
        catalog.backups.push(manifest.clone());
        Ok(manifest.clone())
    });
    publish.await
}

async fn take(
    mut source: Replication,
    repository: &Repository,
    catalog: &Catalog,
    options: &Options,
    progress: &Progress,
) -> Result<Manifest> {
    let (server, same_server) = (source.server().clone(), source.dsn());
    let cluster = Cluster::from(&server);
    lineage::admit(catalog, cluster.system_id, options.new_cluster)?;
    let history = source.history(server.timeline).await?;
    let position = (!server.in_recovery).then_some(server.flush_lsn);
    let parent = lineage::parent(catalog, &cluster, &history, position).filter(|_| !options.full);
    let baseline = open_baseline(repository, catalog, parent, options.resources).await?;
    let parent = parent.filter(|_| baseline.is_some());
    match parent {
        Some(parent) => tracing::info!(parent = %parent.id, "taking an incremental backup"),
        None => tracing::info!("taking a full backup"),
    }

    let started_at = Timestamp::now();
    let id = BackupId::generate(started_at);
    // Before the checkpoint, so that none of the backup's WAL can be recycled.
    let slot = source.create_temporary_slot().await?;
    let request = BaseBackupOptions {
        label: format!("pgthaw {id}"),
        estimate_size: parent.is_none(),
    };
    let base = source.connect_again().await?.base_backup(request).await?;
    progress.expect(
        base.estimated_bytes()
            .or(parent.map(|parent| parent.data.totals.bytes))
            .unwrap_or(0),
    );
    let (start_lsn, start_timeline) = base.start();
    let segment_size = cluster.wal_segment_size;
    let start_history = source.history(start_timeline).await?;
    let stream = source
        .stream_wal(
            Some(&slot),
            start_timeline,
            segment_size.segment_start(start_lsn),
        )
        .await?;

    let encoders = Encoders::new(repository, options.resources);
    let (tell_stop, stop_known) = oneshot::channel();
    let store_files = async {
        let depth = (2 * options.resources.jobs + 1).min(options.resources.chunks_in(4));
        let mut ingest = Ingest::new(&encoders, baseline, depth);
        let mut lists = hot_set::SavedLists::default();
        let (end, tablespaces) = files::receive(base, &mut ingest, &mut lists, progress).await?;
        end.warnings
            .iter()
            .for_each(|warning| tracing::warn!("the source warns: {warning}"));
        if !end.checksum_failures.is_empty() && !options.keep_damaged {
            return Err(Error::ChecksumFailures {
                files: end.checksum_failures,
            });
        }
        // A primary ends the segment with the backup. Keeping all of it lets a restored standby
        // ask for the next one first, which the primary keeps longer.
        let wal_end = if server.in_recovery {
            end.lsn
        } else {
            Lsn(end.lsn.0.next_multiple_of(segment_size.bytes()))
        };
        let _ = tell_stop.send(wal::Stop {
            timeline: end.timeline,
            lsn: wal_end,
        });
        let hot_set = hot_set::add(&same_server, cluster.system_id, lists, &mut ingest).await?;
        Ok((ingest.finish().await?, end, wal_end, tablespaces, hot_set))
    };
    let wal_ingest = Ingest::new(&encoders, None, options.resources.jobs.div_ceil(4));
    let (tell_received, received) = watch::channel(start_lsn);
    let move_slot = slot::follow(&same_server, stream.acknowledger(), received, segment_size);
    let store_wal = wal::store(
        stream,
        start_history,
        start_lsn,
        &server,
        stop_known,
        tell_received,
        wal_ingest,
    );
    let ((data, end, wal_end, tablespaces, hot_set), wal) = tokio::select! {
        stored = try_join(store_files, store_wal) => stored?,
        never = move_slot => never,
    };

    Ok(Manifest {
        id,
        parent: parent.map(|parent| parent.id.clone()),
        request_id: options.request_id.clone(),
        started_at,
        finished_at: Timestamp::now(),
        cluster,
        from_standby: server.in_recovery,
        start_timeline,
        history: wal.history,
        start_lsn,
        end_lsn: end.lsn,
        wal_end,
        tablespaces,
        checksum_failures: end.checksum_failures,
        data,
        wal: wal.files,
        hot_set_advice: hot_set.clone().err(),
        hot_set: hot_set.ok(),
        stored_bytes: encoders.stored_bytes(),
        pinned: options.pin,
        broken: false,
        merged: false,
    })
}

/// `None` also if the parent's index is damaged: the new backup then stands alone.
async fn open_baseline(
    repository: &Repository,
    catalog: &Catalog,
    parent: Option<&Manifest>,
    resources: Resources,
) -> Result<Option<Arc<Baseline>>> {
    let Some(parent) = parent else {
        return Ok(None);
    };
    let open = async {
        Baseline::open(
            FileSet::open(repository, &parent.data).await?,
            &catalog.damaged,
            resources.memory_bytes / 4,
        )
        .await
    };
    match open.await {
        Err(error) if error.is_damage() => {
            tracing::warn!("not building on backup {}: {error}", parent.id);
            Ok(None)
        }
        opened => Ok(Some(opened?)),
    }
}
