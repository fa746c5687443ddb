//! How the archiver is doing.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use pgthaw_postgres::Lsn;
use pgthaw_repository::Repository;
use serde::Serialize;

use crate::{Result, survey::Survey};

const REPORT_INTERVAL: Duration = Duration::from_secs(5);
/// A survey costs several requests, and while all is well only an expiry changes its result.
const SURVEY_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Where the stored WAL ends.
    pub lsn: Option<Lsn>,
    /// All that the source had written by then is stored.
    pub caught_up_at: Option<Timestamp>,
    pub behind_bytes: u64,
    pub recoverable_from: Option<Timestamp>,
    pub recoverable_until: Option<Timestamp>,
    /// Where the WAL begins that no backup leads into, as after a gap.
    pub needs_backup_from: Option<String>,
    pub surveyed_at: Option<Timestamp>,
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Problem {
    pub reason: &'static str,
    pub message: String,
}

pub(super) async fn keep_reporting(
    repository: &Repository,
    status: &RefCell<Status>,
    report: &impl Fn(&Status),
) -> ! {
    let surveying = async {
        let mut last = Instant::now();
        loop {
            tokio::time::sleep(REPORT_INTERVAL / 2).await;
            let is_due =
                status.borrow().recoverable_from.is_none() || last.elapsed() > SURVEY_INTERVAL;
            if is_due && status.borrow().lsn.is_some() {
                last = Instant::now();
                if let Err(error) = survey(repository, status).await {
                    tracing::warn!("cannot tell what is recoverable: {error}");
                }
            }
        }
    };
    let reporting = async {
        loop {
            tokio::time::sleep(REPORT_INTERVAL).await;
            report(&status.borrow());
        }
    };
    tokio::select! {
        never = surveying => never,
        never = reporting => never,
    }
}

async fn survey(repository: &Repository, status: &RefCell<Status>) -> Result<()> {
    let began = Timestamp::now();
    let catalog = repository.catalog().await?;
    let windows = Survey::take(repository, &catalog)
        .await?
        .windows(&catalog.backups);
    let Some(window) = windows.last() else {
        return Ok(());
    };
    let status = &mut *status.borrow_mut();
    let place = format!("{} on timeline {}", window.start_lsn, window.timeline);
    let lacking = window.backup.is_none().then_some(place);
    if let Some(place) = lacking
        .as_ref()
        .filter(|_| status.needs_backup_from != lacking)
    {
        tracing::warn!("no backup leads into the WAL from {place}; take one");
    }
    status.needs_backup_from = lacking;
    status.recoverable_from = window.from;
    status.recoverable_until = status.recoverable_until.max(window.until);
    status.surveyed_at = Some(began);
    Ok(())
}
