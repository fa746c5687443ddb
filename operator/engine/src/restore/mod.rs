//! Restores a backup in one pass, into a directory that cannot start until it is whole.

mod claim;
mod existing;
mod goal;
mod hot_set;
mod layout;
mod outcome;
mod overwrite;
mod place;
mod plan;
mod replay;
mod selection;
mod space;
mod standby;
mod write;

use std::time::Instant;

use pgthaw_postgres::{DataPath, Prepared, RecoveryPlan, amend_manifest, prepare_recovery};
use pgthaw_repository::Repository;

use self::{
    claim::{Claim, Found, write_durably},
    hot_set::Handover,
    layout::Layout,
    outcome::RECEIPT,
    place::Placement,
};
pub use self::{
    layout::{Destination, Need},
    outcome::{Outcome, Recovery},
    overwrite::Overwrite,
    plan::{Plan, Target},
    replay::Replay,
};
use crate::{Progress, Resources, Result};

/// The server refuses to start without it, so it is written last.
const CONTROL_FILE: &str = "global/pg_control";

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
        None => Ok(()),
    };
    check_primary().await?;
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
        placement.prove().await?;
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
    if let Some(replay) = replay {
        let pg_wal = data_dir.join("pg_wal");
        replay
            .stage(repository, backup, &pg_wal, options.resources, progress)
            .await?;
        placed.add(replay);
        warnings.extend(replay.makes_tablespaces().then(|| {
            "a tablespace that was created after the backup goes inside pg_tblspc".to_owned()
        }));
    }
    let (prepared, hot_set_pages) = configure(plan, &layout, options, &placed.control_file)?;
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
        recovery: replay.as_ref().map(Recovery::from),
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
    Plan {
        backup,
        replay,
        standby,
    }: &Plan,
    layout: &Layout,
    options: &Options,
    control_file: &[u8],
) -> Result<(Prepared, Option<u64>)> {
    let replay = replay.as_ref();
    let end_timeline = replay.map_or(&backup.history, |it| &it.history).timeline();
    let plan = RecoveryPlan {
        major: backup.cluster.major,
        standby: standby.as_ref(),
        // The search for the latest timeline stops at the first number that has no history file.
        timeline: (standby.is_none()
            && (replay.is_some() || backup.start_timeline != end_timeline))
            .then_some(end_timeline),
        stop: replay.and_then(|it| it.stop),
        makes_tablespace: replay.is_some_and(Replay::makes_tablespaces),
        control_file,
    };
    let handover = Handover::begin(&layout.data.path, backup, options.prewarm)?;
    let mut prepared = prepare_recovery(&layout.data.path, &plan)?;
    let hot_set_pages = handover.finish(standby.is_some(), &mut prepared)?;
    for setting in &prepared.neutralised {
        tracing::info!("neutralised {}: {}", setting.name, setting.reason);
    }
    // A source that was itself restored lists its receipt, which is not copied.
    prepared.changed.push(DataPath::new(RECEIPT)?);
    amend_manifest(&layout.data.path, &prepared.changed)?;
    Ok((prepared, hot_set_pages))
}
