//! Restores a backup in one pass, into a directory that cannot start until it is whole.

mod claim;
mod durable;
mod existing;
mod goal;
mod histories;
mod hot_set;
mod layout;
mod outcome;
mod overwrite;
mod patch;
mod place;
mod plan;
mod replay;
mod segments;
mod selection;
mod space;
mod standby;
mod stash;
mod walk;
mod write;

use std::{path::Path, sync::Arc, time::Instant};

use pgthaw_postgres::{
    CONTROL_FILE, DataPath, Limits, Prepared, RecoveryPlan, amend_manifest, prepare_recovery,
};
use pgthaw_repository::{Manifest, Repository};

use self::{
    claim::{Claim, Found},
    durable::write_durably,
    hot_set::Handover,
    layout::Layout,
    outcome::RECEIPT,
    place::Placement,
    segments::Segments,
};
pub use self::{
    layout::{Destination, Need},
    outcome::{Outcome, Recovery},
    overwrite::Overwrite,
    plan::{Plan, Target},
    replay::Replay,
};
use crate::{Progress, Resources, Result};

pub struct Options {
    pub destination: Destination,
    /// Allows the target to be a stopped copy of the same cluster.
    pub overwrite: Option<Overwrite>,
    pub sync: bool,
    /// Hand the hot set on.
    pub prewarm: bool,
    /// Leaves a receipt for `Outcome::recorded`.
    pub request_id: Option<String>,
    pub resources: Resources,
}

pub async fn run(
    repository: &Repository,
    plan: &Plan,
    options: &Options,
    progress: &Progress,
) -> Result<Outcome> {
    let began = Instant::now();
    let Plan { backup, replay, .. } = plan;
    let layout = Layout::new(plan, &options.destination)?;
    if let Some(directory) = repository.store().directory() {
        layout.refuse_to_hold(directory)?;
    }
    let data_dir = &layout.data.path;
    let check_primary = async || match &plan.standby {
        Some(primary) => standby::check(primary, plan).await,
        None => Ok(Limits::default()),
    };
    let primarys_limits = check_primary().await?;
    progress.expect(plan.size_bytes());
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
        placement.prove(claim.spare_bytes).await?;
        if let Some(replay) = replay {
            replay.prove(repository, options.resources).await?;
        }
        require_untouched(&data_dir.join(CONTROL_FILE))?;
        claim.begin(require_untouched)?;
    } else {
        if claim.found == Found::UnfinishedRestore {
            tracing::info!("going on with an interrupted restore");
            placement.compare().await?;
        }
        claim.begin(|_| Ok(()))?;
    }
    let mut placed = placement.write().await?;
    let segments = Arc::new(Segments::new(data_dir, backup, plan.wal_end().0));
    segments.add_histories(&plan.histories)?;
    if let Some(replay) = replay {
        replay
            .stage(repository, &segments, options.resources, progress)
            .await?;
        placed.add(replay);
        warnings.extend(replay.makes_tablespaces().then(|| {
            "a tablespace that was created after the backup goes inside pg_tblspc".to_owned()
        }));
    }
    if let Some(primary) = &plan.standby {
        standby::compare_wal(primary, plan, &segments).await?;
    }
    let replay = replay.as_ref();
    let recovery = RecoveryPlan {
        major: backup.cluster.major,
        standby: plan.standby.as_ref(),
        timeline: plan.pinned_timeline(),
        last_record: replay.map_or(Ok(None), |it| it.settle(backup, &segments))?,
        later_limits: primarys_limits.covering(replay.map(|it| it.limits).unwrap_or_default()),
        makes_tablespace: replay.is_some_and(Replay::makes_tablespaces),
        control_file: &placed.control_file,
    };
    let (prepared, hot_set_pages) = configure(data_dir, backup, &recovery, options.prewarm)?;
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
        recovery: replay.map(Recovery::from),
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
    // Last, since no server starts without it.
    write_durably(&data_dir.join(CONTROL_FILE), &placed.control_file)?;
    claim.release()?;
    Ok(outcome)
}

/// Sets the copy up to recover and to be warmed. Also returns the size of its hot set.
fn configure(
    data_dir: &Path,
    backup: &Manifest,
    recovery: &RecoveryPlan,
    prewarm: bool,
) -> Result<(Prepared, Option<u64>)> {
    let handover = Handover::begin(data_dir, backup, prewarm)?;
    let mut prepared = prepare_recovery(data_dir, recovery)?;
    let hot_set_pages = handover.finish(recovery.standby.is_some(), &mut prepared)?;
    for setting in &prepared.neutralised {
        tracing::info!("neutralised {}: {}", setting.name, setting.reason);
    }
    // A source that was itself restored lists its receipt, which is not copied.
    prepared.changed.push(DataPath::new(RECEIPT)?);
    amend_manifest(data_dir, &prepared.changed)?;
    Ok((prepared, hot_set_pages))
}
