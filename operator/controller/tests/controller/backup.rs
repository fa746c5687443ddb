//! A Backup's course, and with it all that Backups and Restores share.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use pgthaw_api::{BackupStatus, Cause, Health};
use pgthaw_controller::job::{Jobs, progress};
use pgthaw_controller::{Decision, State, backup};
use serde_json::{Value, json};

use crate::support::*;

fn decide(jobs: Jobs) -> Decision<BackupStatus> {
    decide_backup(&backup(), repository(json!({})), jobs)
}

fn job() -> Job {
    started(&decide(Jobs::default()))
}

fn decide_on(pods: &[Value]) -> Decision<BackupStatus> {
    decide(with_pods(&job(), pods))
}

#[test]
fn waits_for_its_repository_and_for_a_source() {
    let alone = backup::decide(&backup(), &Default::default(), &image(), at(0));
    let read_only = decide_backup(
        &backup(),
        repository(json!({"source": null})),
        Jobs::default(),
    );
    assert_eq!(verdict(&alone), "Hindered: WaitingForRepository");
    assert_eq!(verdict(&read_only), "Stalled: NoSource");
    for decision in [alone, read_only] {
        assert!(decision.actions.start.is_none() && decision.status.run.finished_at.is_none());
    }
}

#[test]
fn a_recreated_backup_makes_a_request_of_its_own() {
    let mut recreated = backup();
    recreated.metadata.uid = Some("uid-2".into());
    let second = started(&decide_backup(
        &recreated,
        repository(json!({})),
        Jobs::default(),
    ));
    assert!(has_arg(&job(), "--request-id=uid-1") && has_arg(&second, "--request-id=uid-2"));
    assert_ne!(job().name_any(), second.name_any());
}

#[test]
fn is_ready_once_its_container_succeeds_whatever_else_the_pod_runs() {
    let decision = decide_on(&[failed(1, "StoreUnreachable"), succeeded(backup_result(17))]);
    assert_eq!(verdict(&decision), "Ready: Succeeded");
    assert_eq!(decision.status.backup_id.as_deref(), Some("b1"));
    assert_eq!(decision.status.size.as_deref(), Some("3.0 MiB"));
    assert_eq!(decision.status.run.first_failure, None);
    assert_eq!(decision.actions.delete, [job().name_any()]);
}

#[test]
fn nothing_is_started_or_written_after_the_end() {
    for pod in [succeeded(backup_result(17)), failed(3, "AccessDenied")] {
        let mut finished = backup();
        finished.status = Some(decide_on(&[pod]).status);
        let decision = decide_backup(&finished, repository(json!({})), Jobs::default());
        assert_eq!(Some(decision.status), finished.status);
        assert_eq!((decision.state, decision.actions.again), (None, None));
        assert!(decision.actions.start.is_none());
    }
}

#[test]
fn each_trouble_is_named() {
    let unschedulable = json!({"phase": "Pending", "conditions": [
        {"type": "PodScheduled", "status": "False", "message": "0/3 nodes"},
    ]});
    let out_of_memory = container(json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}));
    let evicted = json!({"phase": "Failed", "conditions": [
        {"type": "DisruptionTarget", "status": "True", "message": "node drain"},
    ]});
    let no_secret = waiting("CreateContainerConfigError", "secret \"backups\" not found");
    for (pod, expected, says) in [
        (
            waiting("ContainerCreating", ""),
            "Working: Starting",
            "is starting",
        ),
        (running(), "Working: BackingUp", "taking the backup"),
        (
            waiting("ErrImagePull", "no such host"),
            "Hindered: ImagePullBackOff",
            "no such host",
        ),
        (
            no_secret,
            "Hindered: CreateContainerConfigError",
            "\"backups\" not found",
        ),
        (unschedulable, "Hindered: Unschedulable", "0/3 nodes"),
        (out_of_memory, "Hindered: OOMKilled", "limits.memory"),
        (evicted, "Hindered: Interrupted", "node drain"),
        (
            exited(101, "panicked at"),
            "Hindered: JobFailed",
            "code 101: panicked at",
        ),
        (
            failed(1, "StoreUnreachable"),
            "Hindered: StoreUnreachable",
            "about StoreUnreachable",
        ),
        (
            failed(3, "ClusterChanged"),
            "Stalled: ClusterChanged",
            "about ClusterChanged",
        ),
        (
            exited(2, "unexpected argument"),
            "Stalled: JobFailed",
            "unexpected argument",
        ),
        (exited(0, ""), "Stalled: UnreadableReport", "same version"),
        (
            exited(0, r#"{"version":2}"#),
            "Stalled: UnreadableReport",
            "version is 2",
        ),
    ] {
        let decision = decide_on(&[pod]);
        assert_eq!(verdict(&decision), expected);
        assert!(message(&decision).contains(says), "{}", message(&decision));
        let is_final = expected.starts_with("Stalled");
        assert_eq!(
            decision.status.run.finished_at.is_some(),
            is_final,
            "{expected}"
        );
        assert_eq!(
            decision.actions.delete.len(),
            usize::from(is_final),
            "{expected}"
        );
        assert!(decision.actions.start.is_none());
    }
}

#[test]
fn a_pod_that_kubernetes_will_never_replace_is_not_waited_for_in_silence() {
    for (deadline, expected) in [(0, "Working: BackingUp"), (-60, "Hindered: NodeLost")] {
        let mut jobs = with_pods(&job(), &[running()]);
        Arc::make_mut(&mut jobs.pods[0]).metadata.deletion_timestamp = Some(Time(at(deadline)));
        assert_eq!(verdict(&decide(jobs)), expected);
    }
    for (ended, expected) in [(0, "Hindered: JobFailed"), (-60, "Stalled: JobFailed")] {
        let beside_a_proxy =
            container(json!({"terminated": {"exitCode": 1, "finishedAt": at(ended)}}));
        assert_eq!(verdict(&decide_on(&[beside_a_proxy])), expected);
    }
}

#[test]
fn a_job_without_pods_is_explained_by_its_events() {
    let warning = Some(Cause::new("FailedCreate", "exceeded quota"));
    let decision = decide(Jobs {
        warning,
        ..with_pods(&job(), &[])
    });
    assert_eq!(verdict(&decision), "Hindered: FailedCreate");
}

#[test]
fn the_first_cause_outlives_its_pod_and_later_causes() {
    let mut backup = backup();
    let interrupted = failed(1, "Interrupted");
    backup.status = Some(decide_on(&[interrupted, failed(1, "NoSpace"), running()]).status);
    let jobs = concluded(
        with_pods(&job(), &[failed(1, "StoreUnreachable")]),
        "Failed",
    );
    let decision = decide_backup(&backup, repository(json!({})), jobs);
    assert_eq!(verdict(&decision), "Stalled: NoSpace");
    assert!(message(&decision).contains("about StoreUnreachable"));
}

#[test]
fn a_success_whose_pod_is_gone_is_asked_for_again() {
    let decision = decide(concluded(with_pods(&job(), &[]), "Complete"));
    assert_eq!(verdict(&decision), "Working: Starting");
    assert_eq!(decision.actions.delete, [job().name_any()]);
}

#[test]
fn a_deleted_job_is_replaced_only_after_its_pod_has_ended() {
    let orphan = |pod| Jobs {
        jobs: Vec::new(),
        ..with_pods(&job(), &[pod])
    };
    assert!(decide(orphan(running())).actions.start.is_none());
    assert!(decide(orphan(exited(143, ""))).actions.start.is_some());

    let mut leaving = with_pods(&job(), &[]);
    Arc::make_mut(&mut leaving.jobs[0])
        .metadata
        .deletion_timestamp = Some(Time(at(1)));
    assert!(decide(leaving).actions.start.is_none());
}

#[test]
fn a_corrected_repository_replaces_a_stuck_job_but_not_a_running_one() {
    let deletes = |pod| {
        let corrected = repository(json!({"credentials": {"secretName": "other"}}));
        decide_backup(&backup(), corrected, with_pods(&job(), &[pod]))
            .actions
            .delete
            .len()
    };
    assert_eq!(
        deletes(waiting("CreateContainerConfigError", "no secret")),
        1
    );
    assert_eq!(deletes(failed(1, "StoreUnreachable")), 1);
    assert_eq!(deletes(running()), 0);
}

#[test]
fn a_running_job_is_followed_after_its_repository_is_deleted() {
    let jobs = with_pods(&job(), &[succeeded(backup_result(17))]);
    let seen = backup::Observed {
        repository: None,
        jobs,
    };
    assert_eq!(
        verdict(&backup::decide(&backup(), &seen, &image(), at(9))),
        "Ready: Succeeded"
    );
}

#[test]
fn progress_is_the_last_whole_line_and_goes_when_the_job_does() {
    let log = r#"{"progress":{"doneBytes":1,"totalBytes":null,"bytesPerSecond":1}}
{"progress":{"doneBytes":1048576,"totalBytes":4194304,"bytesPerSecond":2048}}
{"level":"WARN"}
{"progress":{"doneBy"#;
    let reading = progress(log, at(5));
    assert_eq!(
        reading.as_ref().unwrap().summary,
        "25% of 4.0 MiB at 2.0 KiB/s"
    );

    let mut backup = backup();
    let jobs = Jobs {
        progress: reading.clone(),
        ..with_pods(&job(), &[running()])
    };
    backup.status = Some(decide(jobs).status);
    let later = |pod| decide_backup(&backup, repository(json!({})), with_pods(&job(), &[pod]));
    assert_eq!(later(running()).status.run.progress, reading);
    assert_eq!(later(failed(1, "NoSpace")).status.run.progress, None);
}

#[test]
fn conditions_say_one_thing_and_keep_their_times() {
    let cause = || Cause::new("Reason", "message");
    let holding = |health: &Health| -> Vec<String> {
        let held = health
            .conditions
            .iter()
            .filter(|condition| condition.status == "True");
        held.map(|condition| condition.type_.clone()).collect()
    };
    let working = State::Working(cause()).health(&Health::default(), Some(1), at(0));
    assert_eq!(
        State::Working(cause()).health(&working, Some(1), at(9)),
        working
    );
    for (state, expected) in [
        (State::Ready(cause()), "Ready"),
        (State::Hindered(cause()), "Reconciling"),
        (State::Stalled(cause()), "Stalled"),
    ] {
        assert_eq!(holding(&state.health(&working, Some(1), at(9))), [expected]);
    }
    let stalled = State::Stalled(cause()).health(&working, Some(1), at(9));
    let changed = |type_| stalled.condition(type_).unwrap().last_transition_time.0;
    assert_eq!((changed("Ready"), changed("Stalled")), (at(0), at(9)));
}
