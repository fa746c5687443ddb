//! Resources, and Jobs and pods as Kubernetes reports them.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use pgthaw_api::{Backup, BackupStatus, Repository, RepositoryStatus};
use pgthaw_controller::job::Jobs;
use pgthaw_controller::{Change, Decision, Image, State, backup, repository};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const START: &str = "2026-01-01T00:00:00Z";

/// The time `seconds` after every Job and pod here was created.
pub fn at(seconds: i64) -> Timestamp {
    START.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

pub fn image() -> Image {
    Image {
        reference: "pgthaw:1".into(),
        pull_policy: None,
        postgres: [(17, "postgres:17".into())].into(),
    }
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn resource<T: DeserializeOwned>(name: &str, spec: Value) -> T {
    let metadata = json!({"name": name, "namespace": "team", "uid": "uid-1", "generation": 1});
    parse(json!({"metadata": metadata, "spec": spec}))
}

/// The contract's Repository, with `changes` to its spec.
pub fn repository(changes: Value) -> Repository {
    let mut spec = json!({
        "url": "s3://backups/shop",
        "credentials": {"secretName": "backups"},
        "source": {"secretName": "shop-source"},
    });
    spec.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    resource("shop", spec)
}

pub fn backup() -> Backup {
    resource("monday", json!({"repository": "shop"}))
}

pub fn decide_backup(
    backup: &Backup,
    repository: Repository,
    jobs: Jobs,
) -> Decision<BackupStatus> {
    let seen = backup::Observed {
        repository: Some(repository.into()),
        jobs,
    };
    backup::decide(backup, &seen, &image(), at(60))
}

pub fn backup_result(major: i32) -> Value {
    json!({
        "id": "b1", "kind": "full", "parent": null, "startedAt": START, "finishedAt": START,
        "systemId": "7", "postgresMajor": major, "timeline": 1, "startLsn": "0/1", "endLsn": "0/2",
        "sizeBytes": 3 << 20, "storedBytes": 1 << 20, "files": 9, "damaged": false,
        "fromStandby": false, "seconds": 1.5,
    })
}

/// `job` once it exists, with one pod for each of `statuses`, oldest first.
pub fn with_pods(job: &Job, statuses: &[Value]) -> Jobs {
    let mut job = job.clone();
    job.metadata.uid = Some("job-uid".into());
    let pod = |(index, status): (usize, &Value)| {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "", "uid": "job-uid"});
        let metadata = json!({
            "labels": job.metadata.labels,
            "ownerReferences": [owner],
            "creationTimestamp": at(index as i64).to_string(),
        });
        Arc::new(parse(json!({"metadata": metadata, "status": status})))
    };
    let pods = statuses.iter().enumerate().map(pod).collect();
    Jobs {
        jobs: vec![job.into()],
        pods,
        ..Default::default()
    }
}

/// `jobs` once the Job has the condition `Complete` or `Failed`.
pub fn concluded(mut jobs: Jobs, condition: &str) -> Jobs {
    let status = json!({"conditions": [{"type": condition, "status": "True"}]});
    Arc::make_mut(&mut jobs.jobs[0]).status = Some(parse(status));
    jobs
}

/// The status of a pod whose container is in `state`, beside a proxy that never ends.
pub fn container(state: Value) -> Value {
    json!({"phase": "Running", "containerStatuses": [
        {"name": "proxy", "state": {"running": {}}},
        {"name": "pgthaw", "state": state},
    ]})
}

pub fn running() -> Value {
    container(json!({"running": {}}))
}

pub fn waiting(reason: &str, message: &str) -> Value {
    container(json!({"waiting": {"reason": reason, "message": message}}))
}

pub fn exited(code: i32, message: &str) -> Value {
    container(json!({"terminated": {"exitCode": code, "message": message}}))
}

pub fn succeeded(result: Value) -> Value {
    exited(0, &json!({"version": 1, "result": result}).to_string())
}

pub fn failed(code: i32, reason: &str) -> Value {
    let error =
        json!({"reason": reason, "message": format!("about {reason}"), "permanent": code == 3});
    exited(code, &json!({"version": 1, "error": error}).to_string())
}

/// The decided state, as in `Stalled: NotEmpty`.
pub fn verdict<S>(decision: &Decision<S>) -> String {
    let state = decision.state.as_ref().unwrap();
    let kind = match state {
        State::Ready(_) => "Ready",
        State::Working(_) => "Working",
        State::Hindered(_) => "Hindered",
        State::Stalled(_) => "Stalled",
    };
    format!("{kind}: {}", state.cause().reason)
}

pub fn message<S>(decision: &Decision<S>) -> &str {
    &decision.state.as_ref().unwrap().cause().message
}

pub fn started<S>(decision: &Decision<S>) -> Job {
    decision.actions.start.clone().expect("a Job should start")
}

pub fn pod_spec(job: &Job) -> Value {
    json!(job)["spec"]["template"]["spec"].clone()
}

pub fn args(job: &Job) -> Vec<String> {
    parse(pod_spec(job)["containers"][0]["args"].clone())
}

pub fn has_arg(job: &Job, arg: &str) -> bool {
    args(job).iter().any(|found| found == arg)
}

pub fn snapshot(name: &str, job: &Job) {
    let file = format!("snapshots/{name}.yaml");
    expect_test::expect_file![file].assert_eq(&serde_saphyr::to_string(job).unwrap());
}

pub fn checked(changes: Value) -> Repository {
    let status = json!({"lastCheck": {"generation": 1, "at": START, "failures": 0}});
    Repository {
        status: Some(parse(status)),
        ..repository(changes)
    }
}

pub fn taken(id: &str) -> Backup {
    Backup {
        status: Some(parse(json!({"backupId": id, "finishedAt": START}))),
        ..backup()
    }
}

/// The reason of a further condition.
pub fn aspect<'a, S>(decision: &'a Decision<S>, type_: &str) -> &'a str {
    let found = decision.actions.conditions.iter().find(|it| it.0 == type_);
    &found.unwrap().1.as_ref().unwrap().cause().reason
}

/// The other writes, as in `Create Backup`.
pub fn changes<S>(decision: &Decision<S>) -> Vec<String> {
    let describe = |change: &Change| format!("{:?} {}", change.verb, change.resource.kind);
    decision.actions.changes.iter().map(describe).collect()
}

/// Decides, and stores the status.
pub fn advance(
    repository: &mut Repository,
    seen: &repository::Observed,
    seconds: i64,
) -> Decision<RepositoryStatus> {
    let decision = repository::decide(repository, seen, &image(), at(seconds));
    repository.status = Some(decision.status.clone());
    decision
}
