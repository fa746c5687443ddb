//! What a reconciler decides, as a value.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use pgthaw_api::{Cause, Health};

use crate::Change;

/// The status to store, and the changes to make around storing it.
#[derive(Clone, Debug)]
pub struct Decision<Status> {
    /// The next status, but for its conditions.
    pub status: Status,
    /// What the conditions become; `None` leaves them as they are.
    pub state: Option<State>,
    pub actions: Actions,
}

/// Changes to other objects. Each is safe to repeat.
#[derive(Clone, Debug, Default)]
pub struct Actions {
    /// Claims to create, before `start`.
    pub claims: Vec<PersistentVolumeClaim>,
    /// A Job to create.
    pub start: Option<Job>,
    /// A note to leave on a claim.
    pub annotate: Option<Change>,
    /// Jobs to delete, once the status has what they found.
    pub delete: Vec<String>,
    /// Other writes, before the status is stored. Each is made even if another is refused.
    pub changes: Vec<Change>,
    /// Further conditions, each true if its state is `Ready` and absent if it has none.
    pub conditions: Vec<(&'static str, Option<State>)>,
    /// Whether the resource is to have our finalizer.
    pub finalizer: bool,
    /// When to look again even if no watched object changes.
    pub again: Option<Duration>,
}

impl Actions {
    pub(crate) fn again_within(&mut self, pause: Duration) {
        self.again = Some(self.again.map_or(pause, |sooner| sooner.min(pause)));
    }
}

/// How a resource is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Ready(Cause),
    /// Under way, and nothing is wrong.
    Working(Cause),
    /// Something is wrong that may pass; the operator keeps trying.
    Hindered(Cause),
    /// Nothing will come of it unless someone acts.
    Stalled(Cause),
}

impl State {
    pub fn cause(&self) -> &Cause {
        match self {
            Self::Ready(cause)
            | Self::Working(cause)
            | Self::Hindered(cause)
            | Self::Stalled(cause) => cause,
        }
    }

    pub fn is_trouble(&self) -> bool {
        matches!(self, Self::Hindered(_) | Self::Stalled(_))
    }

    /// How often to look at what is not watched: logs, events and claims.
    pub(crate) fn poll_interval(&self) -> Duration {
        Duration::from_secs(if self.is_trouble() { 5 } else { 2 })
    }

    /// The conditions that tell of this state. One that stays as it was keeps its time.
    pub fn health(&self, before: &Health, generation: Option<i64>, now: Timestamp) -> Health {
        let mut health = Health {
            observed_generation: generation,
            ..before.clone()
        };
        for (type_, holds) in [
            ("Ready", matches!(self, Self::Ready(_))),
            (
                "Reconciling",
                matches!(self, Self::Working(_) | Self::Hindered(_)),
            ),
            ("Stalled", matches!(self, Self::Stalled(_))),
        ] {
            self.set_condition(&mut health, type_, holds, now);
        }
        health
    }

    pub(crate) fn set_condition(
        &self,
        health: &mut Health,
        type_: &str,
        holds: bool,
        now: Timestamp,
    ) {
        let status = if holds { "True" } else { "False" };
        let unchanged = health.condition(type_).filter(|old| old.status == status);
        let condition = Condition {
            type_: type_.into(),
            status: status.into(),
            reason: self.cause().reason.clone(),
            message: self.cause().message.clone(),
            observed_generation: health.observed_generation,
            last_transition_time: unchanged
                .map_or(Time(now), |old| old.last_transition_time.clone()),
        };
        match health.conditions.iter_mut().find(|old| old.type_ == type_) {
            Some(old) => *old = condition,
            None => health.conditions.push(condition),
        }
    }
}
