//! Reads what the CLI writes for machines: its last report, and its progress lines.

use bytesize::ByteSize;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use pgthaw_api::{Cause, Progress};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Report<T> {
    version: u32,
    result: Option<T>,
    error: Option<Cause>,
}

fn parse<T: DeserializeOwned>(message: &str) -> Result<Report<T>, String> {
    let report: Report<T> = serde_json::from_str(message).map_err(|error| error.to_string())?;
    match report.version {
        VERSION => Ok(report),
        other => Err(format!("its version is {other}")),
    }
}

/// The result in the termination message of a container that succeeded.
pub(crate) fn result<T: DeserializeOwned>(message: &str) -> Result<T, Cause> {
    let result = parse(message).and_then(|report| report.result.ok_or("it has no result".into()));
    result.map_err(|why| {
        let message = format!(
            "the Job succeeded, but its report cannot be read ({why}); \
             check that the operator and its Jobs run the same version of pgthaw"
        );
        Cause::new("UnreadableReport", message)
    })
}

/// The error in a termination message, which may instead be the end of a log, or empty.
pub(crate) fn error(message: &str) -> Option<Cause> {
    parse::<serde::de::IgnoredAny>(message).ok()?.error
}

/// A size for people.
pub(crate) fn bytes(count: i64) -> String {
    ByteSize(count.try_into().unwrap_or(0)).to_string()
}

/// The last line about `topic` in the end of a log.
pub fn news<T: DeserializeOwned>(log: &str, topic: &str) -> Option<T> {
    log.lines().rev().find_map(|line| {
        let line: serde_json::Value = serde_json::from_str(line).ok()?;
        T::deserialize(line.get(topic)?).ok()
    })
}

/// The last progress line in the end of a Job's log.
pub fn progress(log: &str, now: Timestamp) -> Option<Progress> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Reading {
        done_bytes: i64,
        total_bytes: Option<i64>,
        bytes_per_second: f64,
    }

    let progress: Reading = news(log, "progress")?;
    let amount = match progress.total_bytes {
        // A backup's total is an estimate, which it may pass.
        Some(total) if total > 0 => {
            let percent = (progress.done_bytes.saturating_mul(100) / total).min(100);
            format!("{percent}% of {}", bytes(total))
        }
        _ => bytes(progress.done_bytes),
    };
    Some(Progress {
        done_bytes: progress.done_bytes,
        total_bytes: progress.total_bytes,
        summary: format!("{amount} at {}/s", bytes(progress.bytes_per_second as i64)),
        at: Time(now),
    })
}
