//! Sees one Job through to its end.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use pgthaw_api::{Cause, Repository, RepositorySpec, Run};
use serde::de::DeserializeOwned;

use super::{JobState, Jobs, report};
use crate::{Actions, State};

/// The Job to run, or why none can be started now. One that is under way goes on regardless.
pub(crate) type Wanted = Result<Job, State>;

pub(crate) enum Outcome<T> {
    Done(T),
    Failed(Cause),
    Unfinished(State, Box<Actions>),
}

impl<T> Outcome<T> {
    pub fn waiting(state: State) -> Self {
        Self::Unfinished(state, Box::default())
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Done(result) => Outcome::Done(change(result)),
            Self::Failed(cause) => Outcome::Failed(cause),
            Self::Unfinished(state, actions) => Outcome::Unfinished(state, actions),
        }
    }
}

/// The spec of the Repository called `name`, or the state of waiting for it.
pub(crate) fn usable_repository<'a>(
    found: Option<&'a Repository>,
    name: &str,
) -> Result<&'a RepositorySpec, State> {
    found.map(|repository| &repository.spec).ok_or_else(|| {
        let message = format!("there is no Repository {name} in this namespace");
        State::Hindered(Cause::new("WaitingForRepository", message))
    })
}

/// The next step for the Job called `name`. `running` describes its work.
pub(crate) fn follow<T: DeserializeOwned>(
    seen: &Jobs,
    name: &str,
    wanted: Wanted,
    running: Cause,
    run: &mut Run,
    now: Timestamp,
) -> Outcome<T> {
    run.first_failure = run
        .first_failure
        .take()
        .or_else(|| seen.first_failure(name));
    let first = run.first_failure.clone();
    let job_state = seen.state(name, now);
    run.progress = match job_state {
        JobState::Running => seen.progress.clone().or(run.progress.take()),
        _ => None,
    };

    // Only an idle Job is replaced: editing a Repository never interrupts work.
    let idle = matches!(job_state, JobState::Stuck(_) | JobState::BetweenAttempts(_));
    let outdated = idle && wanted.as_ref().is_ok_and(|job| seen.is_outdated(job));
    // The same request id makes a rerun report the first run's result, and do nothing else.
    let replace = outdated || matches!(job_state, JobState::ReportLost);
    let mut actions = Box::new(Actions {
        delete: seen.other_than((!replace).then_some(name)),
        ..Default::default()
    });
    let starting = State::Working(Cause::new("Starting", format!("Job {name} is starting")));
    let state = match job_state {
        JobState::Succeeded(message) => {
            return report::result(&message).map_or_else(Outcome::Failed, Outcome::Done);
        }
        JobState::Refused(cause) => return Outcome::Failed(after(first, cause)),
        JobState::OutOfRetries(last) => return Outcome::Failed(given_up(first, last)),
        JobState::Absent => match wanted {
            Ok(job) => {
                actions.start = Some(job);
                starting
            }
            Err(state) => state,
        },
        JobState::Leaving => {
            let message = format!("waiting for the deleted Job {name} and its pods to end");
            State::Working(Cause::new("Starting", message))
        }
        JobState::Starting | JobState::ReportLost => starting,
        JobState::Running => State::Working(after(first, running)),
        JobState::Stuck(cause) => State::Hindered(cause),
        JobState::BetweenAttempts(cause) => State::Hindered(after(first, cause)),
    };
    Outcome::Unfinished(state, actions)
}

/// Records the end of the work, or arranges to look again. `Done` holds the success to report.
pub(crate) fn conclude(
    outcome: Outcome<Cause>,
    seen: &Jobs,
    run: &mut Run,
    now: Timestamp,
) -> (State, Actions) {
    let state = match outcome {
        Outcome::Unfinished(state, actions) => {
            let again = Some(state.poll_interval());
            return (state, Actions { again, ..*actions });
        }
        Outcome::Done(cause) => {
            run.first_failure = None;
            State::Ready(cause)
        }
        Outcome::Failed(cause) => State::Stalled(cause),
    };
    run.progress = None;
    run.finished_at = Some(Time(now));
    // Failed Jobs go too: even a finished pod keeps its claims from being deleted.
    (state, seen.clean_up())
}

fn after(first: Option<Cause>, mut cause: Cause) -> Cause {
    if let Some(first) = first.filter(|first| first.reason != cause.reason) {
        cause.message += &format!(" (the first attempt failed: {})", first.message);
    }
    cause
}

fn given_up(first: Option<Cause>, last: Cause) -> Cause {
    let mut cause = first.unwrap_or_else(|| last.clone());
    if cause.reason != last.reason {
        cause.message += &format!(" (the last attempt failed: {})", last.message);
    }
    cause.message += "; no retries are left";
    cause
}

impl Jobs {
    /// All that is left to do for a resource that has finished.
    pub(crate) fn clean_up(&self) -> Actions {
        Actions {
            delete: self.other_than(None),
            ..Default::default()
        }
    }
}
