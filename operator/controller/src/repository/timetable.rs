//! Says when scheduled work is due.

use std::time::Duration;

use croner::parser::{CronParser, Seconds};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use pgthaw_api::{Cause, NextRun, RepositorySpec, Timetable};

use crate::Actions;

/// A timer does not notice that the clock was set.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

fn zone(timetable: &Timetable) -> &str {
    timetable.time_zone.as_deref().map_or("UTC", str::trim)
}

fn describe(timetable: &Timetable) -> String {
    format!("{} in {}", timetable.cron.trim(), zone(timetable))
}

/// Kubernetes' types and croner use different versions of jiff, which meet only here.
fn after(timetable: &Timetable, now: Timestamp) -> Result<NextRun, Box<dyn std::error::Error>> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).build();
    let local = jiff::Timestamp::from_second(now.as_second())?.in_tz(zone(timetable))?;
    let next = parser
        .parse(timetable.cron.trim())?
        .find_next_occurrence(&local, false)?;
    let at = Time(Timestamp::from_second(next.timestamp().as_second())?);
    Ok(NextRun {
        at,
        by: describe(timetable),
    })
}

/// What is wrong with one of the spec's timetables.
pub(super) fn fault(spec: &RepositorySpec, now: Timestamp) -> Option<Cause> {
    let backups = spec.schedule.iter().map(|it| &it.timetable);
    backups.chain(spec.drill.iter().map(|it| &it.timetable)).find_map(|timetable| {
        let error = after(timetable, now).err()?;
        let message = format!(
            "cannot follow {:?}: {error}; write five fields, as in \"30 2 * * *\", and a zone such as Europe/Lisbon",
            describe(timetable)
        );
        Some(Cause::new("InvalidSchedule", message))
    })
}

/// Keeps `next` current, and returns the time of a run that is to start now. However many runs
/// were missed, that is one.
pub(super) fn take_due(
    timetable: Option<&Timetable>,
    next: &mut Option<NextRun>,
    is_busy: bool,
    now: Timestamp,
    actions: &mut Actions,
) -> Option<Time> {
    let Some(timetable) = timetable.filter(|it| !it.suspend) else {
        *next = None;
        return None;
    };
    next.take_if(|next| next.by != describe(timetable));
    let due = next.take_if(|next| next.at.0 <= now && !is_busy);
    *next = next.take().or_else(|| after(timetable, now).ok());
    let wait = next
        .as_ref()
        .and_then(|next| next.at.0.duration_since(now).try_into().ok());
    actions.again_within(wait.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP));
    due.map(|due| due.at)
}
