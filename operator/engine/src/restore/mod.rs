//! Restores a backup in one pass, into a directory that cannot start until it is whole.

mod claim;
mod hot_set;
mod layout;
mod outcome;
mod selection;
mod space;
mod standby;
mod write;

use std::{
    future::ready,
    sync::{Arc, OnceLock},
    time::Instant,
};

use futures::{StreamExt, TryStreamExt};
use pgthaw_postgres::{DataPath, Dsn, Prepared, RecoveryPlan, amend_manifest, prepare_recovery};
use pgthaw_repository::{BackupId, Extent, FileSet, Manifest, Repository, Store};

use self::{
    claim::{Claim, write_durably},
    hot_set::Handover,
    layout::Layout,
    outcome::RECEIPT,
    selection::Selection,
    write::Writer,
};
pub use self::{
    layout::{Destination, Need},
    outcome::Outcome,
};
use crate::{Progress, Resources, Result, Traffic, extract};

/// The server refuses to start without it, so it is written last.
const CONTROL_FILE: &str = "global/pg_control";

pub struct Options {
    pub destination: Destination,
    /// The primary to follow. Without one, the copy opens for writing on a new timeline.
    pub standby: Option<Dsn>,
    pub sync: bool,
    /// Hand the hot set on.
    pub prewarm: bool,
    /// Leaves a receipt for `Outcome::recorded`.
    pub request_id: Option<String>,
    pub resources: Resources,
}

/// The named backup, or else the newest sound one.
pub async fn choose(store: Store, id: Option<&BackupId>) -> Result<(Repository, Manifest)> {
    let (repository, catalog) = match id {
        Some(_) => Repository::open_despite_damage(store).await?,
        None => Repository::open(store).await?,
    };
    Ok((repository, catalog.choose(id)?.clone()))
}

pub async fn run(
    repository: &Repository,
    backup: &Manifest,
    options: &Options,
    progress: &Progress,
) -> Result<Outcome> {
    let began = Instant::now();
    let layout = Layout::new(backup, &options.destination)?;
    let data_dir = &layout.data.path;
    let check_primary = async || match &options.standby {
        Some(primary) => standby::check(primary, backup).await,
        None => Ok(()),
    };
    check_primary().await?;
    let (data, wal) = tokio::try_join!(
        FileSet::open(repository, &backup.data),
        FileSet::open(repository, &backup.wal)
    )?;
    let claim = Claim::take(&layout)?;
    tracing::info!(backup = %backup.id, to = %data_dir.display(), "restoring");
    let mut warnings = Vec::from_iter((!backup.is_sound()).then(|| {
        let files = backup.checksum_failures.join(", ");
        format!("this backup holds pages that failed their checksums, in {files}")
    }));

    let placed = place(
        repository,
        backup,
        [data, wal],
        &layout,
        options.resources,
        progress,
    )
    .await?;
    let (prepared, hot_set_pages) = configure(backup, &layout, options, &placed.control_file)?;
    warnings.extend(prepared.notes);
    warnings
        .iter()
        .for_each(|warning| tracing::warn!("{warning}"));
    if options.sync {
        claim.sync()?;
    }
    // The primary may have recycled the WAL meanwhile.
    check_primary().await?;

    let written_bytes = placed.written_bytes + placed.control_file.len() as u64;
    let mut outcome = Outcome {
        backup: backup.id.clone(),
        postgres_major: backup.cluster.major,
        data_directory: data_dir.clone(),
        size_bytes: placed.size_bytes,
        fetched_bytes: placed.traffic.fetched,
        written_bytes,
        files: placed.files,
        seconds: 0.0,
        bytes_per_second: 0,
        write_efficiency: placed.size_bytes as f64 / written_bytes as f64,
        fetch_efficiency: placed.traffic.needed as f64 / placed.traffic.fetched as f64,
        neutralised: Vec::from_iter(prepared.neutralised.into_iter().map(|it| it.name)),
        hot_set_pages,
        warnings,
    };
    outcome.took(began.elapsed());
    if let Some(request_id) = &options.request_id {
        outcome.record(request_id)?;
        amend_manifest(data_dir, &[DataPath::new(RECEIPT)?])?;
        if options.sync {
            claim.sync()?;
        }
    }
    write_durably(&data_dir.join(CONTROL_FILE), &placed.control_file)?;
    claim.release()?;
    Ok(outcome)
}

struct Placed {
    size_bytes: u64,
    files: u64,
    written_bytes: u64,
    traffic: Traffic,
    control_file: Vec<u8>,
}

/// Writes everything but the control file.
async fn place(
    repository: &Repository,
    backup: &Manifest,
    [data, wal]: [FileSet; 2],
    layout: &Layout,
    resources: Resources,
    progress: &Progress,
) -> Result<Placed> {
    progress.expect(backup.size_bytes());
    let writer = Arc::new(Writer::create(layout, data.directories())?);
    let control_file = Arc::new(OnceLock::new());
    let selection = Selection::of(backup);
    let (mut size_bytes, mut files) = (0, 0);
    let chunks = wal
        .chunks()
        .chain(data.chunks_in_lanes(writer.lanes()))
        .try_filter(|chunk| ready(selection.wants(&chunk.extent)));
    let chunks = chunks.inspect_ok(|chunk| {
        size_bytes += chunk.extent.len as u64;
        files += u64::from(chunk.extent.offset == 0);
    });
    let sink = {
        let (writer, control_file, progress) = (
            Arc::clone(&writer),
            Arc::clone(&control_file),
            progress.clone(),
        );
        move |extent: &Extent, bytes: &mut [u8]| {
            progress.advance(bytes.len() as u64);
            if extent.path.as_bytes() == CONTROL_FILE.as_bytes() {
                control_file.get_or_init(|| bytes.to_vec());
                return Ok(());
            }
            selection.trim(extent, bytes);
            writer.write(extent, bytes)
        }
    };
    // Extra threads keep both the cores and the disk's queue busy.
    let waiting = if writer.waits_for_disk() {
        resources.chunks_in(4)
    } else {
        0
    };
    let traffic = extract(
        repository,
        chunks,
        resources,
        resources.jobs + waiting.min(16),
        sink,
    )
    .await?;
    let control_file =
        control_file
            .get()
            .cloned()
            .ok_or_else(|| pgthaw_repository::Error::Damaged {
                object: backup.data.root.object.to_string(),
                fault: format!("it lists no {CONTROL_FILE}"),
            })?;
    Ok(Placed {
        size_bytes,
        files,
        written_bytes: writer.written_bytes(),
        traffic,
        control_file,
    })
}

/// Sets the copy up to recover and to be warmed. Also returns the size of its hot set.
fn configure(
    backup: &Manifest,
    layout: &Layout,
    options: &Options,
    control_file: &[u8],
) -> Result<(Prepared, Option<u64>)> {
    let end_timeline = backup.history.timeline();
    let plan = RecoveryPlan {
        major: backup.cluster.major,
        standby: options.standby.as_ref(),
        // The search for the latest timeline stops at the first number that has no history file.
        timeline: (options.standby.is_none() && backup.start_timeline != end_timeline)
            .then_some(end_timeline),
        control_file,
    };
    let handover = Handover::begin(&layout.data.path, backup, options.prewarm)?;
    let mut prepared = prepare_recovery(&layout.data.path, &plan)?;
    let hot_set_pages = handover.finish(options.standby.is_some(), &mut prepared)?;
    for setting in &prepared.neutralised {
        tracing::info!("neutralised {}: {}", setting.name, setting.reason);
    }
    // A source that was itself restored lists its receipt, which is not copied.
    prepared.changed.push(DataPath::new(RECEIPT)?);
    amend_manifest(&layout.data.path, &prepared.changed)?;
    Ok((prepared, hot_set_pages))
}
