//! Restores a backup in one pass, into a directory that cannot start until it is whole.

mod claim;
mod existing;
mod hot_set;
mod layout;
mod outcome;
mod overwrite;
mod place;
mod selection;
mod space;
mod standby;
mod write;

use std::time::Instant;

use pgthaw_postgres::{DataPath, Dsn, Prepared, RecoveryPlan, amend_manifest, prepare_recovery};
use pgthaw_repository::{BackupId, Manifest, Repository, Store};

use self::{
    claim::{Claim, Found, write_durably},
    hot_set::Handover,
    layout::Layout,
    outcome::RECEIPT,
    place::Placement,
};
pub use self::{
    layout::{Destination, Need},
    outcome::Outcome,
    overwrite::Overwrite,
};
use crate::{Progress, Resources, Result};

/// The server refuses to start without it, so it is written last.
const CONTROL_FILE: &str = "global/pg_control";

pub struct Options {
    pub destination: Destination,
    /// The primary to follow. Without one, the copy opens for writing on a new timeline.
    pub standby: Option<Dsn>,
    /// Allows the target to be a stopped copy of the same cluster.
    pub overwrite: Option<Overwrite>,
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
    if let Some(directory) = repository.store().directory() {
        layout.refuse_to_hold(directory)?;
    }
    let data_dir = &layout.data.path;
    let check_primary = async || match &options.standby {
        Some(primary) => standby::check(primary, backup).await,
        None => Ok(()),
    };
    check_primary().await?;
    let mut placement =
        Placement::open(repository, backup, &layout, options.resources, progress).await?;
    let overwrite = options.overwrite.as_ref();
    let mut claim = Claim::take(&layout, backup, overwrite)?;
    tracing::info!(backup = %backup.id, to = %data_dir.display(), "restoring");
    let mut warnings = Vec::from_iter((!backup.is_sound()).then(|| {
        let files = backup.checksum_failures.join(", ");
        format!("this backup holds pages that failed their checksums, in {files}")
    }));

    if let Some(overwrite) = overwrite.filter(|_| claim.found == Found::Database) {
        let require_untouched = overwrite.watch(data_dir)?;
        placement.compare().await?;
        placement.prove().await?;
        require_untouched(&data_dir.join(CONTROL_FILE))?;
        claim.begin(require_untouched)?;
    } else {
        if claim.found == Found::UnfinishedRestore {
            tracing::info!("going on with an interrupted restore");
            placement.compare().await?;
        }
        claim.begin(|_| Ok(()))?;
    }
    let placed = placement.write().await?;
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
        reused_bytes: placed.reused_bytes,
        files: placed.files,
        seconds: 0.0,
        bytes_per_second: 0,
        write_efficiency: (placed.size_bytes - placed.reused_bytes) as f64 / written_bytes as f64,
        fetch_efficiency: placed.traffic.needed as f64 / placed.traffic.fetched as f64,
        neutralised: Vec::from_iter(prepared.neutralised.into_iter().map(|it| it.name)),
        hot_set_pages,
        warnings,
    };
    outcome.took(began.elapsed());
    if outcome.record(
        options.request_id.as_deref(),
        overwrite.and_then(|it| it.token.as_deref()),
    )? {
        amend_manifest(data_dir, &[DataPath::new(RECEIPT)?])?;
        if options.sync {
            claim.sync()?;
        }
    }
    write_durably(&data_dir.join(CONTROL_FILE), &placed.control_file)?;
    claim.release()?;
    Ok(outcome)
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
