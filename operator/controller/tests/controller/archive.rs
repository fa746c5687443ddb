//! The archiver's Deployment, its status, and its slot.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use pgthaw_api::{Cause, Repository};
use pgthaw_controller::metrics::Snapshot;
use pgthaw_controller::repository::Observed;
use serde_json::{Value, json};

use crate::support::*;

fn archiving() -> (Repository, Observed) {
    let (mut repository, mut seen) = (checked(json!({"walArchive": {}})), Observed::default());
    let first = advance(&mut repository, &seen, 0);
    assert!(first.actions.finalizer && first.actions.changes.is_empty());
    let second = advance(&mut repository, &seen, 0);
    assert_eq!(changes(&second), ["Apply Deployment"]);
    seen.archiver = Some(Arc::new(parse(second.actions.changes[0].body.clone())));
    (repository, seen)
}

fn archiver_pod(seen: &Observed, status: Value) -> Arc<Pod> {
    let metadata = &seen.archiver.as_ref().unwrap().metadata;
    Arc::new(parse(json!({"metadata": metadata, "status": status})))
}

#[test]
fn an_archiver_that_no_longer_runs_is_not_taken_to_stream() {
    let (mut repository, mut seen) = archiving();
    seen.jobs.pods = vec![archiver_pod(&seen, running())];
    seen.archiver_news = Some(parse(json!({"recoverableFrom": START})));
    advance(&mut repository, &seen, 10);
    seen.jobs.pods = vec![archiver_pod(&seen, waiting("ContainerCreating", ""))];
    seen.archiver_news = None;
    assert_eq!(
        aspect(&advance(&mut repository, &seen, 11), "Archiving"),
        "Starting"
    );
    seen.archiver_warning = Some(Cause::new("FailedMount", "no such key"));
    assert_eq!(
        aspect(&advance(&mut repository, &seen, 20), "Archiving"),
        "FailedMount"
    );
}

#[test]
fn lag_grows_while_the_archiver_is_silent() {
    let (mut repository, mut seen) = archiving();
    seen.jobs.pods = vec![archiver_pod(&seen, running())];
    seen.archiver_news = Some(parse(
        json!({"caughtUpAt": at(9), "recoverableFrom": START}),
    ));
    let healthy = advance(&mut repository, &seen, 10);
    assert_eq!(aspect(&healthy, "Archiving"), "Streaming");
    assert!(healthy.actions.changes.is_empty());
    seen.archiver_news = None;
    assert_eq!(advance(&mut repository, &seen, 20).status, healthy.status);
    advance(&mut repository, &seen, 609);
    let metrics = Snapshot {
        repositories: vec![repository.into()],
        ..Default::default()
    }
    .render();
    assert!(
        metrics.contains(r#"pgthaw_archive_lag_seconds{namespace="team",repository="shop"} 600"#),
        "{metrics}"
    );
}

#[test]
fn a_gap_starts_one_backup_unless_another_may_have_closed_it() {
    let (mut repository, mut seen) = archiving();
    let news = |seconds| {
        Some(parse(
            json!({"needsBackupFrom": "0/9", "surveyedAt": at(seconds)}),
        ))
    };
    for (other, surveyed) in [(backup(), 60), (taken("b1"), 0)] {
        (seen.backups, seen.archiver_news) = (vec![other.into()], news(surveyed));
        assert!(changes(&advance(&mut repository, &seen, 60)).is_empty());
    }
    seen.archiver_news = news(60);
    let decision = advance(&mut repository, &seen, 60);
    assert_eq!(changes(&decision), ["Create Backup"]);
    assert_eq!(aspect(&decision, "Archiving"), "NeedsBackup");
}

#[test]
fn deletion_drops_the_slot_or_says_that_it_could_not() {
    for (pod, seconds, outcome) in [
        (succeeded(json!({})), 5, "SlotDropped"),
        (failed(3, "SourceAuthenticationFailed"), 5, "SlotNotDropped"),
        (running(), 120, "SlotNotDropped"),
    ] {
        let (mut repository, mut seen) = archiving();
        repository.metadata.deletion_timestamp = Some(parse(START.into()));
        assert_eq!(
            changes(&advance(&mut repository, &seen, 1)),
            ["Delete Deployment"]
        );
        seen.archiver = None;
        let job = started(&advance(&mut repository, &seen, 2));
        assert!(has_arg(&job, "--drop-slot"));
        seen.jobs = with_pods(&job, &[pod]);
        let ended = advance(&mut repository, &seen, seconds);
        assert_eq!(aspect(&ended, "Archiving"), outcome);
        assert!(
            ended.actions.finalizer && !advance(&mut repository, &seen, seconds).actions.finalizer
        );
    }
}
