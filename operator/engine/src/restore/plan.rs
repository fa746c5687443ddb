//! Chooses the backup and the archived WAL for a target, and proves that they are there.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use pgthaw_postgres::{Dsn, History, Lsn, Replication, Timeline};
use pgthaw_repository::{BackupId, Catalog, Manifest, Repository, Store};

use super::{
    goal::{Goal, Search, Stop},
    histories,
    replay::Replay,
};
use crate::{Error, Result, survey::Survey};

/// Above the time between the objects of an idle source.
const ARCHIVER_PATIENCE: SignedDuration = SignedDuration::from_secs(15);

/// Where a restore ends.
#[derive(Debug, Clone)]
pub enum Target {
    EndOfBackup,
    EndOfArchive,
    /// With every transaction that had committed by then.
    Time(Timestamp),
    Lsn(Lsn),
    /// A restore point.
    Name(String),
    /// As much of the archive as lies in this primary's past. The copy then follows it.
    Standby(Dsn),
}

pub struct Plan {
    pub backup: Manifest,
    pub replay: Option<Replay>,
    pub standby: Option<Dsn>,
    /// For `pg_wal`, oldest first.
    pub(super) histories: Vec<History>,
}

impl Plan {
    /// Without `id`, the newest backup that leads to the target is taken.
    pub async fn make(
        store: Store,
        id: Option<&BackupId>,
        target: Target,
    ) -> Result<(Repository, Self)> {
        let (repository, catalog) = match (id, &target) {
            (Some(_), Target::EndOfBackup) => Repository::open_despite_damage(store).await?,
            _ => Repository::open(store).await?,
        };
        let survey = match target {
            Target::EndOfBackup => Survey::default(),
            Target::Time(time) => survey_reaching(&repository, &catalog, time).await?,
            _ => Survey::take(&repository, &catalog).await?,
        };
        let newest = catalog.choose(id)?;
        let search = Search {
            repository: &repository,
            survey: &survey,
            backup: id.map(|_| newest),
        };
        let mut plan = Self {
            backup: newest.clone(),
            replay: None,
            standby: None,
            histories: Vec::new(),
        };
        let found = match &target {
            Target::EndOfBackup => None,
            Target::EndOfArchive => search.latest(newest),
            Target::Time(time) => Some(search.time(*time).await?),
            Target::Lsn(lsn) => Some(search.lsn(*lsn).await?),
            Target::Name(name) => Some(search.name(name)),
            Target::Standby(primary) => {
                plan.replay = for_standby(&search, newest, primary).await?;
                plan.standby = Some(primary.clone());
                None
            }
        };
        if let Some(found) = found {
            let chosen =
                found.and_then(|goal| Ok((choose(&search, &catalog, &target, &goal)?, goal)));
            let (backup, goal) = chosen.map_err(|why| refusal(why, &survey, &catalog))?;
            let is_position = matches!(target, Target::Lsn(_) | Target::Name(_));
            if goal.end > backup.wal_end || is_position {
                let line = survey.line_of(&goal.on.reel);
                let replay = Replay::along(&repository, &line, backup, goal.end).await?;
                plan.replay = Some(replay.stopping(&goal));
            }
            plan.backup = backup.clone();
        }
        plan.histories = match plan.standby {
            Some(_) => histories::of_standby(plan.wal_end().0),
            None => histories::of_primary(plan.wal_end().0, plan.backup.cluster, &catalog),
        };
        Ok((repository, plan))
    }

    /// The history and the position at which the copy's WAL ends.
    pub(super) fn wal_end(&self) -> (&History, Lsn) {
        match &self.replay {
            Some(replay) => (&replay.history, replay.range.end),
            None => (&self.backup.history, self.backup.wal_end),
        }
    }

    /// The timeline that a copy which opens for writing must be held to, if it could take another.
    pub(super) fn pinned_timeline(&self) -> Option<Timeline> {
        let timeline = self.wal_end().0.timeline();
        let is_needed = self.replay.is_some()
            || self.backup.start_timeline != timeline
            || self.histories.iter().any(|it| it.timeline() > timeline);
        (self.standby.is_none() && is_needed).then_some(timeline)
    }

    pub fn size_bytes(&self) -> u64 {
        self.backup.size_bytes() + self.replay.as_ref().map_or(0, Replay::bytes)
    }
}

/// A running archiver covers a time within seconds of it, which is worth waiting for.
async fn survey_reaching(
    repository: &Repository,
    catalog: &Catalog,
    time: Timestamp,
) -> Result<Survey> {
    let mut survey = Survey::take(repository, catalog).await?;
    let is_recent =
        |moment: Timestamp| Timestamp::now().duration_since(moment).abs() < ARCHIVER_PATIENCE;
    while is_recent(time)
        && survey.0.last().is_some_and(|it| {
            it.tip.covered_until < Some(time)
                && it.reel.closed.is_none()
                && is_recent(it.tip.stored_at)
        })
    {
        tokio::time::sleep(Duration::from_millis(500)).await;
        survey = Survey::take(repository, &repository.catalog().await?).await?;
    }
    Ok(survey)
}

fn choose<'a>(
    search: &Search<'a>,
    catalog: &'a Catalog,
    target: &Target,
    goal: &Goal,
) -> Result<&'a Manifest, String> {
    let is_early_enough = |backup: &Manifest| match (target, goal.stop) {
        (Target::Time(time), _) => backup.finished_at <= *time && backup.wal_end <= goal.proven_to,
        (Target::EndOfArchive, _) => true,
        (_, Some(Stop::Before { lsn, .. } | Stop::After { start: lsn, .. })) => {
            backup.end_lsn <= lsn
        }
        (_, None) => false,
    };
    let sound = catalog.backups.iter().filter(|backup| backup.is_sound());
    let mut backups = search
        .backup
        .map_or_else(|| sound.collect(), |named| vec![named]);
    backups.retain(|backup| goal.on.can_follow(backup) && is_early_enough(backup));
    backups.sort_by_key(|backup| !backup.broken);
    let Some(newest) = backups.last() else {
        return Err(match target {
            Target::EndOfArchive => "no backup leads into the end of the archive; to restore a backup and what follows it, give --backup ID --latest",
            _ => "the target does not lie after the end of a backup",
        }.into());
    };
    let line = search.survey.line_of(&goal.on.reel);
    let reach = |backup: &Manifest| line.stretch(backup.wal_end).end;
    let unbroken = backups
        .iter()
        .rfind(|backup| reach(backup) >= goal.proven_to);
    unbroken.copied().ok_or_else(|| {
        let (id, end) = (&newest.id, reach(newest));
        let last = line.legs.iter().rfind(|leg| leg.range.end <= end);
        let last = last.and_then(|leg| leg.archived.tip.last_record).filter(|it| it.start >= newest.wal_end);
        let way_out = last.map_or(format!("--backup {id}"), |last| format!("--lsn {}", last.end.min(end)));
        format!("the archive has a gap at {end}, between backup {id} and the target; {way_out} restores what precedes the gap")
    })
}

fn refusal(why: String, survey: &Survey, catalog: &Catalog) -> Error {
    let windows = survey.windows(&catalog.backups);
    let usable = windows.iter().filter(|window| window.backup.is_some());
    let usable = Vec::from_iter(usable.rev().take(5).map(ToString::to_string));
    let recoverable = match usable[..] {
        [] => "No archived WAL follows a backup, so only whole backups can be restored".into(),
        _ => format!("Recoverable: {}", usable.join("; ")),
    };
    Error::TargetUnreachable { why, recoverable }
}

/// It stops at a gap, since the primary may still have the rest.
async fn for_standby(
    search: &Search<'_>,
    backup: &Manifest,
    primary: &Dsn,
) -> Result<Option<Replay>> {
    let rewound_at = search.survey.rewound_at(backup.cluster);
    if search.survey.0.is_empty() || rewound_at > Some(backup.started_at) {
        return Ok(None);
    }
    let mut primary = Replication::connect(primary).await?;
    let history = primary.history(primary.server().timeline).await?;
    let line = search.survey.line(backup.cluster, &history, rewound_at);
    let end = line.stretch(backup.wal_end).end;
    if end == backup.wal_end || !history.contains(&backup.history, backup.wal_end) {
        return Ok(None);
    }
    let replay = Replay::along(search.repository, &line, backup, end).await?;
    if replay.makes_tablespace_in_last_segment() {
        return Err(Error::CannotFollow(
            "it would stream again the record of a new tablespace, which leads to the primary's \
             own path; run `SELECT pg_switch_wal()` there, let that be archived, and restore again"
                .into(),
        ));
    }
    Ok(Some(replay))
}
