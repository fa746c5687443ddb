//! A Restore's course: its plan, its claims, and what it must leave alone.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use pgthaw_api::{Restore, RestoreStatus};
use pgthaw_controller::Decision;
use pgthaw_controller::job::Jobs;
use pgthaw_controller::owner::OWNER_UID;
use pgthaw_controller::restore::{self, Observed};
use serde_json::{Value, json};

use crate::support::*;

const GIB: i64 = 1 << 30;

/// A Restore and the cluster around it, to which decisions are applied as the operator does.
#[derive(Clone)]
struct World {
    restore: Restore,
    seen: Observed,
}

impl World {
    fn new(mut spec: Value) -> Self {
        spec["repository"] = "shop".into();
        spec["target"]["claimName"] = "data".into();
        let repository = Some(repository(json!({})).into());
        Self {
            restore: resource("clone", spec),
            seen: Observed {
                repository,
                ..Default::default()
            },
        }
    }

    fn with_claim(mut self, name: &str) -> Self {
        let claim = json!({"metadata": {"name": name, "uid": format!("{name}-uid")}});
        self.seen.claims.insert(name.into(), parse(claim));
        self
    }

    fn mounted(mut self, phase: &str, labels: Value) -> Self {
        let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]);
        self.seen.mounting.push(parse(json!({
            "metadata": {"name": "server", "labels": labels},
            "spec": {"containers": [], "volumes": volumes},
            "status": {"phase": phase},
        })));
        self
    }

    fn step(&mut self) -> Decision<RestoreStatus> {
        let decision = restore::decide(&self.restore, &self.seen, &image(), at(60));
        let actions = &decision.actions;
        for claim in &actions.claims {
            *self = self.clone().with_claim(&claim.name_any());
        }
        if let Some(note) = &actions.annotate {
            let claim = self.seen.claims.get_mut(&note.name).unwrap();
            claim.metadata.annotations = parse(note.body["metadata"]["annotations"].clone());
        }
        if !actions.delete.is_empty() {
            self.seen.jobs = Jobs::default();
        }
        if let Some(job) = &actions.start {
            self.seen.jobs = with_pods(job, &[running()]);
        }
        self.restore.status = Some(decision.status.clone());
        decision
    }

    /// Lets the current Job's pod end with `status`, and takes a step.
    fn end(&mut self, status: Value) -> Decision<RestoreStatus> {
        self.seen.jobs = with_pods(&self.seen.jobs.jobs[0], &[status]);
        self.step()
    }

    /// Runs the dry run, and takes the step after it.
    fn plan(&mut self, major: i32) -> Decision<RestoreStatus> {
        assert!(has_arg(&started(&self.step()), "--dry-run"));
        let planned = self.end(succeeded(json!({
            "backup": "b7", "postgresMajor": major, "sizeBytes": 98 * GIB,
            "requiredBytes": 100 * GIB, "walBytes": GIB / 2,
            "tablespaces": [{"oid": 16400, "location": "/old/archive", "sizeBytes": 40 * GIB}],
        })));
        assert!(planned.actions.claims.is_empty() && planned.actions.start.is_none());
        self.step()
    }

    fn restored(mut self) -> Self {
        self.plan(17);
        assert_eq!(verdict(&self.end(result(17))), "Ready: Succeeded");
        self
    }

    fn recreated(mut self) -> Self {
        self.restore.metadata.uid = Some("uid-2".into());
        self.restore.status = None;
        self
    }
}

fn result(major: i32) -> Value {
    succeeded(json!({
        "backup": "b7", "postgresMajor": major, "dataDirectory": "/pgthaw/data/pgdata",
        "sizeBytes": GIB, "fetchedBytes": 5, "writtenBytes": GIB, "files": 9, "seconds": 2.0,
        "bytesPerSecond": GIB / 2, "writeEfficiency": 1.0, "fetchEfficiency": 0.9, "neutralised": [],
    }))
}

fn sizes(decision: &Decision<RestoreStatus>) -> Vec<String> {
    let size = |claim| json!(claim)["spec"]["resources"]["requests"]["storage"].clone();
    let claims = decision.actions.claims.iter();
    claims
        .map(|claim| format!("{} {}", claim.name_any(), size(claim).as_str().unwrap()))
        .collect()
}

fn request_id(job: &Job) -> String {
    args(job)
        .into_iter()
        .find(|arg| arg.starts_with("--request-id="))
        .unwrap()
}

fn spread_out(tablespace: &str) -> Value {
    json!({
        "user": 70,
        "wal": {"claimName": "wal", "mountPath": "/mnt/wal/"},
        "tablespaces": [{"source": tablespace, "claimName": "archive", "mountPath": "/mnt/archive"}],
        "standby": {"secretName": "primary"},
    })
}

#[test]
fn the_plan_sizes_an_unowned_claim_and_pins_the_backup() {
    let target = json!({"storageClassName": "fast", "accessModes": ["ReadWriteOncePod"]});
    let decision = World::new(json!({"target": target})).plan(17);
    assert_eq!(sizes(&decision), ["data 127Gi"]);
    let claim = json!(decision.actions.claims[0]);
    assert_eq!(claim["metadata"], json!({"name": "data"}));
    assert_eq!(claim["spec"]["storageClassName"], "fast");
    assert_eq!(claim["spec"]["accessModes"], json!(["ReadWriteOncePod"]));
    assert!(has_arg(&started(&decision), "--backup=b7"));
}

#[test]
fn the_data_goes_where_the_official_image_looks() {
    for (major, spec, path, pgdata) in [
        (17, json!({}), "pgdata", "/var/lib/postgresql/data/pgdata"),
        (18, json!({}), "18/docker", "/var/lib/postgresql/18/docker"),
        (
            18,
            json!({"path": "a/b/"}),
            "a/b",
            "/var/lib/postgresql/a/b",
        ),
    ] {
        let mut world = World::new(spec);
        assert!(has_arg(
            &started(&world.plan(major)),
            &format!("--to=/pgthaw/data/{path}")
        ));
        let status = world.end(result(major)).status;
        assert_eq!(
            (status.path.unwrap(), status.pgdata.unwrap()),
            (path.into(), pgdata.into())
        );
        assert!(world.step().actions.start.is_none());
    }
}

#[test]
fn each_further_claim_is_sized_for_its_part() {
    for tablespace in ["16400", "/old/archive", "/old/archive/"] {
        let decision = World::new(spread_out(tablespace)).plan(17);
        assert_eq!(sizes(&decision), ["data 75Gi", "wal 3Gi", "archive 50Gi"]);
    }
    let decision = World::new(spread_out("16400")).with_claim("data").plan(17);
    assert_eq!(sizes(&decision), ["wal 3Gi", "archive 50Gi"]);
}

#[test]
fn a_standby_from_a_repository_on_a_claim() {
    let mut world = World::new(spread_out("/old/archive"));
    let on_claim =
        json!({"url": "FILE:///shop/", "volume": {"claimName": "backups"}, "credentials": null});
    world.seen.repository = Some(repository(on_claim).into());
    snapshot("restore", &started(&world.plan(17)));
}

#[test]
fn what_cannot_work_is_refused_before_any_claim_is_made() {
    for (spec, expected, says) in [
        (
            spread_out("/other"),
            "Stalled: TablespaceNotFound",
            "16400 at /old/archive",
        ),
        (
            json!({"target": {"size": "100G"}}),
            "Stalled: ClaimTooSmall",
            "needs 100.0 GiB",
        ),
    ] {
        let decision = World::new(spec).plan(17);
        assert_eq!(verdict(&decision), expected);
        assert!(message(&decision).contains(says), "{}", message(&decision));
        assert!(decision.actions.claims.is_empty() && decision.actions.start.is_none());
    }
    assert_eq!(
        sizes(&World::new(json!({"target": {"size": "100Gi"}})).plan(17)),
        ["data 100Gi"]
    );

    let mut world = World::new(json!({}));
    let same = json!({"url": "file:///shop", "volume": {"claimName": "data"}});
    world.seen.repository = Some(repository(same).into());
    assert_eq!(verdict(&world.step()), "Stalled: ClaimHoldsRepository");
}

#[test]
fn no_dry_run_is_made_when_nothing_depends_on_it() {
    let mut world = World::new(json!({"path": "data", "backupId": "-b7\n"})).with_claim("data");
    let job = started(&world.step());
    assert!(
        !has_arg(&job, "--dry-run") && has_arg(&job, "--backup=-b7"),
        "{:?}",
        args(&job)
    );
}

#[test]
fn a_named_backup_is_waited_for() {
    let step = |pod: Option<Value>| {
        let mut world = World::new(json!({"backup": "monday"})).with_claim("data");
        world.seen.backup = pod.map(|pod| {
            let mut backup = backup();
            let decide = |jobs| decide_backup(&backup, repository(json!({})), jobs);
            backup.status =
                Some(decide(with_pods(&started(&decide(Jobs::default())), &[pod])).status);
            backup.into()
        });
        world.step()
    };
    assert_eq!(verdict(&step(None)), "Hindered: BackupNotFound");
    assert_eq!(verdict(&step(Some(running()))), "Working: WaitingForBackup");
    assert_eq!(
        verdict(&step(Some(failed(3, "AccessDenied")))),
        "Stalled: BackupFailed"
    );
    let job = started(&step(Some(succeeded(backup_result(18)))));
    assert!(has_arg(&job, "--backup=b1") && has_arg(&job, "--to=/pgthaw/data/18/docker"));
}

#[test]
fn a_status_lost_after_creating_the_job_changes_nothing() {
    let mut world = World::new(json!({}));
    let mut planned = world.plan(18).status;
    planned.path = None;
    world.restore.status = Some(planned);
    let decision = world.step();
    assert_eq!(verdict(&decision), "Working: Restoring");
    assert!(decision.actions.start.is_none() && decision.actions.delete.is_empty());
    assert_eq!(
        world.end(result(18)).status.path.as_deref(),
        Some("18/docker")
    );
}

#[test]
fn a_claim_in_use_is_not_mounted() {
    let world = World::new(json!({"path": "pgdata"})).with_claim("data");
    let used = world.clone().mounted("Running", json!({})).step();
    assert_eq!(verdict(&used), "Stalled: ClaimInUse");
    assert!(used.actions.start.is_none() && used.status.run.finished_at.is_none());

    let rival = world
        .clone()
        .mounted("Pending", json!({OWNER_UID: "another"}))
        .step();
    assert_eq!(verdict(&rival), "Working: WaitingForClaim");
    assert!(
        world
            .mounted("Pending", json!({}))
            .step()
            .actions
            .start
            .is_some()
    );
}

#[test]
fn deleting_the_claim_midway_ends_the_restore_and_frees_the_claim() {
    let mut world = World::new(json!({}));
    let job = started(&world.plan(17));
    world
        .seen
        .claims
        .get_mut("data")
        .unwrap()
        .metadata
        .deletion_timestamp = Some(Time(at(9)));
    let decision = world.step();
    assert_eq!(verdict(&decision), "Stalled: ClaimDeleted");
    assert_eq!(decision.actions.delete, [job.name_any()]);
    assert_eq!(
        verdict(&world.recreated().step()),
        "Working: WaitingForClaim"
    );
}

#[test]
fn a_recreated_restore_repeats_the_same_request_in_the_same_place() {
    let first = started(&World::new(json!({})).plan(17));
    let again = started(&World::new(json!({})).restored().recreated().step());
    assert_eq!(request_id(&again), request_id(&first));
    assert!(has_arg(&again, "--to=/pgthaw/data/pgdata"));

    let other = started(&World::new(json!({"backupId": "b7"})).plan(17));
    assert_ne!(request_id(&other), request_id(&first));
}

#[test]
fn a_recreated_restore_is_ready_without_a_job_while_its_server_runs() {
    let world = World::new(json!({}))
        .restored()
        .recreated()
        .mounted("Running", json!({}));
    let decision = world.clone().step();
    assert_eq!(verdict(&decision), "Ready: Succeeded");
    assert!(decision.actions.start.is_none());

    let mut copied = world.clone();
    copied.seen.claims.get_mut("data").unwrap().metadata.uid = Some("copy".into());
    assert_eq!(verdict(&copied.step()), "Stalled: ClaimInUse");
    let mut different = world;
    different.restore.spec.backup_id = Some("b8".into());
    assert_eq!(verdict(&different.step()), "Stalled: ClaimInUse");
}

#[test]
fn a_new_claim_has_inodes_for_many_small_files_and_status_keeps_the_warnings() {
    let mut world = World::new(json!({}));
    world.step();
    world.end(succeeded(json!({
        "backup": "b7", "postgresMajor": 17, "requiredBytes": 4 * GIB, "walBytes": 0,
        "files": 8 * GIB / 16384,
    })));
    assert_eq!(sizes(&world.step()), ["data 12Gi"]);
    let done = world.end(succeeded(json!({
        "backup": "b7", "postgresMajor": 17, "sizeBytes": 1, "fetchedBytes": 1, "writtenBytes": 1,
        "files": 1, "seconds": 1, "bytesPerSecond": 1, "writeEfficiency": 1, "fetchEfficiency": 1,
        "warnings": ["ssl was turned off"],
    })));
    assert!(
        done.state
            .unwrap()
            .cause()
            .message
            .ends_with("Warning: ssl was turned off")
    );
}

#[test]
fn an_overwrite_is_refused_for_good_while_any_pod_has_the_claim() {
    let mut world = World::new(json!({"overwrite": "once"}))
        .with_claim("data")
        .mounted("Pending", json!({}));
    let decision = world.step();
    assert_eq!(verdict(&decision), "Stalled: ClaimInUse");
    world.seen.mounting.clear();
    assert!(decision.actions.start.is_none() && world.step().actions.start.is_none());
}

#[test]
fn only_a_restore_that_names_no_backup_or_target_goes_to_the_end_of_the_archive() {
    let mut ids = std::collections::BTreeSet::new();
    for (spec, expected) in [
        (json!({}), &["--latest"][..]),
        (json!({"backupId": "b7"}), &[]),
        (json!({"backupId": "b7", "latest": true}), &["--latest"]),
        (json!({"time": START}), &["--time=2026-01-01T00:00:00Z"]),
        (json!({"lsn": "0/1"}), &["--lsn=0/1"]),
        (json!({"name": "$(HOME)"}), &["--name=$$(HOME)"]),
    ] {
        let job = started(&World::new(spec).plan(17));
        let is_target = |arg: &String| ["--l", "--ti", "--na"].iter().any(|it| arg.starts_with(it));
        assert_eq!(
            Vec::from_iter(args(&job).into_iter().filter(is_target)),
            expected
        );
        assert!(ids.insert(request_id(&job)));
    }
}

#[test]
fn a_pod_also_holds_the_claim_of_its_ephemeral_volume() {
    let mut world = World::new(json!({"overwrite": "once"})).with_claim("server-v");
    world.restore.spec.target.as_mut().unwrap().claim_name = "server-v".into();
    let volumes = json!([{"name": "v", "ephemeral": {}}]);
    let pod =
        json!({"metadata": {"name": "server"}, "spec": {"containers": [], "volumes": volumes}});
    world.seen.mounting.push(parse(pod));
    assert!(message(&world.step()).starts_with("claim server-v is in use by pod server"));
}
