//! Runs a Repository's archiver, and drops its slot when it is no longer wanted.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use pgthaw_api::{
    ArchiverReading, Cause, Connection, JobSettings, Repository, RepositoryStatus, Source,
    WalArchive, WalArchiveStatus,
};
use serde::Deserialize;

use super::{Facts, backups};
use crate::job::{self, JobBuilder, JobState};
use crate::{Actions, Change, Decision, State, owner};

const CONDITION: &str = "Archiving";
pub(super) const TASK: &str = "archive";
const DROP_TASK: &str = "unslot";
/// Each reading is a write to the status.
const READING_INTERVAL: Duration = Duration::from_secs(30);
const TROUBLE_INTERVAL: Duration = Duration::from_secs(5);
/// Deletion completes even if the source is gone.
const DROP_PATIENCE: SignedDuration = SignedDuration::from_secs(90);

/// A line of the archiver's log.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArchiverNews {
    caught_up_at: Option<Timestamp>,
    surveyed_at: Option<Timestamp>,
    #[serde(flatten)]
    reading: ArchiverReading,
}

fn is_healthy(reading: &ArchiverReading) -> bool {
    reading.problem.is_none() && reading.recoverable_from.is_some()
}

fn is_stale(status: &WalArchiveStatus, now: Timestamp) -> bool {
    now.duration_since(status.at.0).unsigned_abs() >= READING_INTERVAL
}

pub(super) fn wants_news(repository: &Repository, now: Timestamp) -> bool {
    let status = repository
        .status
        .as_ref()
        .and_then(|it| it.wal_archive.as_ref());
    status.is_some_and(|it| !is_healthy(&it.reading) || is_stale(it, now))
}

pub(super) fn amend(decision: &mut Decision<RepositoryStatus>, facts: &Facts) {
    let Decision {
        status, actions, ..
    } = decision;
    let Facts {
        repository,
        seen,
        now,
        ..
    } = *facts;
    let spec = &repository.spec;
    let wanted = spec
        .wal_archive
        .as_ref()
        .filter(|it| it.enabled != Some(false) && !facts.is_leaving());
    let wanted = wanted.zip(spec.source.as_ref());
    actions.finalizer = status.wal_archive.is_some() || wanted.is_some();
    let dropping = seen.jobs.doing(&[DROP_TASK]);
    let state = match (&mut status.wal_archive, wanted) {
        (None, None) => return actions.delete.extend(dropping.other_than(None)),
        // The slot's name is stored before any slot is made, and storing it wakes us again.
        (None, Some((_, source))) => {
            let place = (repository.namespace(), repository.name_any(), &spec.url);
            status.wal_archive = Some(WalArchiveStatus {
                slot: format!("pgthaw_archive_{}", owner::digest(&place)),
                source: source.connection.clone(),
                at: Time(now),
                caught_up_at: Time(now),
                lag_seconds: 0,
                stopping_since: None,
                reading: ArchiverReading::default(),
            });
            starting()
        }
        (Some(archive), Some((settings, source))) => {
            actions.delete.extend(dropping.other_than(None));
            keep_running(archive, settings, source, facts, actions)
        }
        (Some(archive), None) => match stop(archive, facts, actions) {
            Some(state) => {
                status.wal_archive = None;
                state
            }
            None => State::Working(Cause::new(
                "Stopping",
                format!("dropping slot {}", archive.slot),
            )),
        },
    };
    actions.conditions.push((CONDITION, Some(state)));
}

fn starting() -> State {
    State::Working(Cause::new("Starting", "the archiver is starting"))
}

fn command(repository: &Repository, source: &Connection, slot: &str) -> JobBuilder {
    let mut job = JobBuilder::writing("archive", &repository.spec);
    job.connection("PGTHAW_SOURCE", source);
    job.option("slot", slot);
    job
}

fn keep_running(
    archive: &mut WalArchiveStatus,
    settings: &WalArchive,
    source: &Source,
    facts: &Facts,
    actions: &mut Actions,
) -> State {
    let Facts {
        repository,
        seen,
        image,
        now,
    } = *facts;
    (archive.source, archive.stopping_since) = (source.connection.clone(), None);
    let mut job = command(repository, &source.connection, &archive.slot);
    job.flag("accept-unbounded-slot", settings.accept_unbounded_slot);
    for (option, value) in [
        ("max-delay", &settings.max_delay),
        ("new-cluster", &source.new_cluster),
    ] {
        value.iter().for_each(|value| job.option(option, value));
    }
    let wanted =
        job::as_deployment(job.build(&owner::name(repository, TASK, ()), repository, image));
    if !seen
        .archiver
        .as_ref()
        .is_some_and(|found| job::is_current(found, &wanted))
    {
        actions.changes.push(Change::apply(&wanted));
    }

    let pods = seen.jobs.doing(&[TASK]).pods;
    let pod = pods.iter().max_by_key(|pod| pod.creation_timestamp());
    let news = seen.archiver_news.as_ref();
    let mut reading = news.map_or(&archive.reading, |news| &news.reading).clone();
    reading.problem = job::trouble(seen.archiver.as_deref(), pod.map(AsRef::as_ref))
        .or(seen.archiver_warning.clone())
        .or(reading.problem);
    let is_running = pod.is_some_and(|pod| job::is_running(pod));
    let gist = |it: &ArchiverReading| {
        (
            it.problem.clone(),
            it.recoverable_from.clone(),
            it.needs_backup_from.clone(),
        )
    };
    if is_stale(archive, now) || gist(&reading) != gist(&archive.reading) {
        let caught_up_at = news
            .and_then(|news| news.caught_up_at)
            .unwrap_or(archive.caught_up_at.0);
        archive.lag_seconds = now.duration_since(caught_up_at).as_secs().max(0);
        (archive.at, archive.caught_up_at, archive.reading) =
            (Time(now), Time(caught_up_at), reading);
    }
    if let Some((place, at)) =
        news.and_then(|it| it.reading.needs_backup_from.as_ref().zip(it.surveyed_at))
    {
        actions.changes.extend(backups::after_gap(facts, place, at));
    }

    let reading = &archive.reading;
    actions.again_within(if is_running && is_healthy(reading) {
        READING_INTERVAL
    } else {
        TROUBLE_INTERVAL
    });
    match (
        &reading.problem,
        &reading.needs_backup_from,
        &reading.recoverable_from,
    ) {
        (Some(problem), ..) => State::Hindered(problem.clone()),
        (_, Some(place), _) => {
            let message = format!("no backup leads into the WAL from {place}, so one is taken");
            State::Hindered(Cause::new("NeedsBackup", message))
        }
        (.., Some(from)) if is_running => State::Ready(Cause::new(
            "Streaming",
            format!("any time since {from} can be restored to"),
        )),
        _ => starting(),
    }
}

/// How it ended, once it has.
fn stop(archive: &mut WalArchiveStatus, facts: &Facts, actions: &mut Actions) -> Option<State> {
    let Facts {
        repository,
        seen,
        image,
        now,
    } = *facts;
    let slot = &archive.slot;
    let give_up = |why: &str| {
        let message = format!(
            "slot {slot} could not be dropped ({why}); if the source still exists, run \
             `SELECT pg_drop_replication_slot('{slot}')` there, or it goes on keeping WAL"
        );
        Some(State::Hindered(Cause::new("SlotNotDropped", message)))
    };
    actions.again_within(Duration::from_secs(2));
    actions
        .changes
        .extend(seen.archiver.as_deref().map(Change::delete));
    let Some(Time(since)) = archive.stopping_since else {
        archive.stopping_since = Some(Time(now));
        return None;
    };
    // Nothing can be created in a namespace that is being deleted.
    let ready = repository
        .status
        .as_ref()
        .and_then(|it| it.health.condition("Ready"));
    if let Some(refused) = ready.filter(|it| it.reason == "CreateRefused" && facts.is_leaving()) {
        return give_up(&refused.message);
    }
    let name = owner::name(repository, DROP_TASK, since.as_second());
    let is_late = now.duration_since(since) > DROP_PATIENCE;
    match seen.jobs.state(&name, now) {
        JobState::Succeeded(_) | JobState::ReportLost => Some(State::Working(Cause::new(
            "SlotDropped",
            format!("archiving is off, and slot {slot} is gone"),
        ))),
        JobState::Refused(cause) | JobState::OutOfRetries(cause) => give_up(&cause.message),
        JobState::Stuck(cause) | JobState::BetweenAttempts(cause) if is_late => {
            give_up(&cause.message)
        }
        _ if is_late => give_up("it took too long"),
        JobState::Absent if seen.jobs.doing(&[TASK]).pods.is_empty() && seen.archiver.is_none() => {
            let mut job = command(repository, &archive.source, slot);
            job.flag("drop-slot", true);
            job.settings(Some(&JobSettings {
                retries: Some(1),
                ..Default::default()
            }));
            actions.start = Some(job.build(&name, repository, image));
            None
        }
        _ => None,
    }
}
