//! A Repository's check.

use std::time::Duration;

use kube::ResourceExt;
use pgthaw_api::{Repository, RepositoryStatus};
use pgthaw_controller::Decision;
use pgthaw_controller::job::Jobs;
use serde_json::{Value, json};

use crate::support::*;

fn decide(repository: &Repository, jobs: Jobs, seconds: i64) -> Decision<RepositoryStatus> {
    let seen = pgthaw_controller::repository::Observed {
        jobs,
        ..Default::default()
    };
    pgthaw_controller::repository::decide(repository, &seen, &image(), at(seconds))
}

/// Starts a check at `seconds`, and stores what is decided when its pod has `status`.
fn check(repository: &mut Repository, seconds: i64, status: Value) -> Decision<RepositoryStatus> {
    let job = started(&decide(repository, Jobs::default(), seconds));
    let decision = decide(repository, with_pods(&job, &[status]), seconds);
    repository.status = Some(decision.status.clone());
    decision
}

#[test]
fn a_passed_check_is_repeated_only_when_the_spec_changes() {
    let mut repository = repository(json!({}));
    let decision = check(&mut repository, 0, succeeded(json!({"backups": 0})));
    assert_eq!(verdict(&decision), "Ready: Reachable");
    assert_eq!(decision.actions.delete.len(), 1);

    let idle = decide(&repository, Jobs::default(), 1_000_000);
    assert_eq!(
        (idle.state, idle.actions.start, idle.actions.again),
        (None, None, None)
    );

    repository.metadata.generation = Some(2);
    let changed = decide(&repository, Jobs::default(), 1);
    assert_eq!(verdict(&changed), "Working: Checking");
    assert_eq!(args(&started(&changed))[0], "list");
}

#[test]
fn an_absent_repository_is_fine_only_with_a_source() {
    let absent = |changes| {
        verdict(&check(
            &mut repository(changes),
            0,
            failed(3, "RepositoryNotFound"),
        ))
    };
    assert_eq!(absent(json!({})), "Ready: Reachable");
    assert_eq!(
        absent(json!({"source": null})),
        "Stalled: RepositoryNotFound"
    );
}

#[test]
fn a_failed_check_is_repeated_with_growing_pauses_until_it_passes() {
    let mut repository = repository(json!({}));
    let mut now = 0;
    for pause in [10, 20, 40, 80, 160, 300, 300] {
        let decision = check(&mut repository, now, failed(3, "AccessDenied"));
        assert_eq!(verdict(&decision), "Stalled: AccessDenied");
        now += pause;
        let early = decide(&repository, Jobs::default(), now - 1).actions;
        assert_eq!(
            (early.start, early.again),
            (None, Some(Duration::from_secs(1)))
        );
        assert_eq!(decide(&repository, Jobs::default(), now).state, None);
    }
    let cured = check(&mut repository, now, succeeded(json!({"backups": 1})));
    assert_eq!(verdict(&cured), "Ready: Reachable");
}

#[test]
fn a_claim_is_mounted_writable_only_if_backups_will_be_written_to_it() {
    for (source, read_only, sub_path) in [
        (json!({"secretName": "source"}), Value::Null, json!("shop")),
        (Value::Null, json!(true), Value::Null),
    ] {
        let changes =
            json!({"url": "file:///shop/", "volume": {"claimName": "c"}, "source": source});
        let pod = pod_spec(&started(&decide(&repository(changes), Jobs::default(), 0)));
        assert_eq!(
            pod["volumes"][0]["persistentVolumeClaim"]["readOnly"],
            read_only
        );
        assert_eq!(pod["containers"][0]["volumeMounts"][0]["subPath"], sub_path);
    }
}

#[test]
fn a_stuck_check_is_reported_and_goes_with_its_generation() {
    let mut repository = repository(json!({}));
    let job = started(&decide(&repository, Jobs::default(), 0));
    let stuck = with_pods(&job, &[waiting("CreateContainerConfigError", "no secret")]);
    let decision = decide(&repository, stuck.clone(), 5);
    assert_eq!(verdict(&decision), "Hindered: CreateContainerConfigError");
    assert!(decision.actions.delete.is_empty());

    repository.metadata.generation = Some(2);
    let decision = decide(&repository, stuck, 6);
    assert_eq!(decision.actions.delete, [job.name_any()]);
    assert_ne!(started(&decision).name_any(), job.name_any());
}
