//! Checks a Repository with a short `list` Job whenever its spec changes, until a check passes.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use pgthaw_api::{Cause, Check, JobSettings, LastBackup, Repository, RepositoryStatus};

use crate::job::{self, Image, JobBuilder, JobState, Jobs};
use crate::{Actions, Decision, State, owner};

const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(serde::Deserialize)]
struct Listing {
    newest: Option<LastBackup>,
}

/// The next step of a Repository's check.
pub(super) fn decide(
    repository: &Repository,
    seen: &Jobs,
    image: &Image,
    now: Timestamp,
) -> Decision<RepositoryStatus> {
    let mut status = repository.status.clone().unwrap_or_default();
    let generation = repository.metadata.generation.unwrap_or_default();
    let last = status
        .last_check
        .as_ref()
        .filter(|check| check.generation == generation);
    let failures = last.map_or(0, |check| check.failures);

    // Secrets and the store are not watched, so only another check notices a cure.
    let wait = last.map(|check| pause(check, now));
    if last.is_some() && wait.flatten().is_none_or(|wait| !wait.is_zero()) {
        let actions = Actions {
            again: wait.flatten(),
            ..seen.clean_up()
        };
        return Decision {
            status,
            state: None,
            actions,
        };
    }

    let name = owner::name(repository, "check", (generation, failures));
    let wanted = check_job(&name, repository, image);
    let checking = State::Working(Cause::new(
        "Checking",
        "checking that the store can be read",
    ));
    let mut actions = Actions {
        delete: seen.other_than(Some(&name)),
        again: Some(checking.poll_interval()),
        ..Default::default()
    };
    // A repeated check leaves the last one's cause in view.
    let unfinished = (failures == 0).then_some(checking);
    let verdict = match seen.state(&name, now) {
        JobState::Succeeded(report) => {
            status.last_backup = job::result::<Listing>(&report)
                .ok()
                .and_then(|it| it.newest);
            reachable()
        }
        JobState::ReportLost => reachable(),
        JobState::Refused(cause)
        | JobState::OutOfRetries(cause)
        | JobState::BetweenAttempts(cause)
            if cause.reason == "RepositoryNotFound" && repository.spec.source.is_some() =>
        {
            status.last_backup = None;
            let message = "the store can be read; the first Backup creates the repository in it";
            State::Ready(Cause::new("Reachable", message))
        }
        JobState::Refused(cause) => State::Stalled(cause),
        JobState::OutOfRetries(cause) | JobState::BetweenAttempts(cause) => State::Hindered(cause),
        JobState::Stuck(cause) => {
            if seen.is_outdated(&wanted) {
                actions.delete = seen.other_than(None);
            }
            let state = State::Hindered(cause);
            actions.again = Some(state.poll_interval());
            return Decision {
                status,
                state: Some(state),
                actions,
            };
        }
        JobState::Absent => {
            actions.start = Some(wanted);
            return Decision {
                status,
                state: unfinished,
                actions,
            };
        }
        JobState::Leaving | JobState::Starting | JobState::Running => {
            return Decision {
                status,
                state: unfinished,
                actions,
            };
        }
    };
    status.last_check = Some(Check {
        generation,
        at: Time(now),
        failures: if verdict.is_trouble() {
            failures.saturating_add(1)
        } else {
            0
        },
    });
    Decision {
        status,
        state: Some(verdict),
        actions: seen.clean_up(),
    }
}

pub(super) fn reachable() -> State {
    State::Ready(Cause::new("Reachable", "the store can be read"))
}

/// How long until a failed check is repeated; `None` if it passed.
fn pause(check: &Check, now: Timestamp) -> Option<Duration> {
    let doublings = u32::try_from(check.failures - 1).ok()?;
    let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings));
    let waited = now
        .duration_since(check.at.0)
        .try_into()
        .unwrap_or_default();
    Some(pause.min(LONGEST_PAUSE).saturating_sub(waited))
}

fn check_job(name: &str, repository: &Repository, image: &Image) -> Job {
    // A volume gets its `fsGroup` from the first pod to mount it, and only if that mount is
    // writable. A read-only check would lock out a first Backup that starts beside it.
    let mut job = match repository.spec.source {
        Some(_) => JobBuilder::writing("list", &repository.spec),
        None => JobBuilder::reading("list", &repository.spec),
    };
    job.settings(Some(&JobSettings {
        retries: Some(0),
        ..Default::default()
    }));
    if let Some(source) = &repository.spec.source {
        // `list` does not connect, but the pod cannot start without the Secret and its keys.
        job.connection("PGTHAW_SOURCE", &source.connection);
    }
    job.build(name, repository, image)
}
