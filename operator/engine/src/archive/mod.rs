//! Streams WAL into the repository until it is stopped, through outages and failovers.

mod recorder;
mod session;
mod slot;
mod start;
mod status;

use std::{cell::RefCell, time::Duration};

use pgthaw_postgres::{Dsn, SlotName, SystemId};
use pgthaw_repository::{Repository, Store};
use tokio::{sync::watch, time::sleep};

use self::session::Session;
pub use self::{
    slot::drop_slot,
    status::{Problem, Status},
};
use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Options {
    pub source: Dsn,
    /// By default it is named after the repository.
    pub slot: Option<SlotName>,
    /// How long a commit may take to reach the repository.
    pub max_delay: Duration,
    /// Accept a source that keeps WAL for a slot without limit.
    pub accept_unbounded_slot: bool,
    /// Consent to archive this cluster into a repository that holds another.
    pub new_cluster: Option<SystemId>,
}

/// Returns once `stop` is true and all that was received is stored, or on a lasting error.
pub async fn run(
    open: impl Fn() -> pgthaw_repository::Result<Store>,
    options: &Options,
    stop: watch::Receiver<bool>,
    report: impl Fn(&Status),
) -> Result<()> {
    let status = RefCell::new(Status::default());
    let opened = async || Ok(Some(Repository::open_or_create(open()?).await?.0));
    let Some(repository) = persist(opened, &status, &stop, &report).await? else {
        return Ok(());
    };
    let session = Session {
        repository: &repository,
        options,
        status: &status,
        stop: &stop,
    };
    tokio::select! {
        stopped = persist(async || session.run().await, &status, &stop, &report) => stopped.map(drop),
        never = status::keep_reporting(&repository, &status, &report) => never,
    }
}

/// Repeats `attempt` until it gives a value. `None` if it was told to stop first.
async fn persist<T>(
    attempt: impl AsyncFn() -> Result<Option<T>>,
    status: &RefCell<Status>,
    stop: &watch::Receiver<bool>,
    report: &impl Fn(&Status),
) -> Result<Option<T>, Error> {
    let mut pause = FIRST_PAUSE;
    while !*stop.borrow() {
        let outcome = attempt().await;
        // An attempt that worked for a while has cleared the problem.
        pause = match status.borrow().problem {
            Some(_) => LONGEST_PAUSE.min(pause * 2),
            None => FIRST_PAUSE,
        };
        match outcome {
            Ok(None) => {}
            Err(error) if !error.is_permanent() => {
                let problem = Some(Problem {
                    reason: error.reason(),
                    message: error.to_string(),
                });
                if status.borrow().problem != problem {
                    tracing::warn!("{error}; still trying");
                    status.borrow_mut().problem = problem;
                    report(&status.borrow());
                }
            }
            outcome => return outcome,
        }
        tokio::select! {
            () = sleep(pause) => {}
            () = stopped(stop) => {}
        }
    }
    Ok(None)
}

async fn stopped(stop: &watch::Receiver<bool>) {
    let _ = stop.clone().wait_for(|stop| *stop).await;
}
