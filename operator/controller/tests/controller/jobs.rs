//! What goes into a Job.

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use pgthaw_api::Backup;
use pgthaw_controller::job::Jobs;
use pgthaw_controller::owner::OWNER_UID;
use serde_json::{Value, json};

use crate::support::*;

fn job_of(backup: &Backup, repository_changes: Value) -> Job {
    started(&decide_backup(
        backup,
        repository(repository_changes),
        Jobs::default(),
    ))
}

#[test]
fn a_backup_to_a_bucket() {
    let backup = resource(
        "monday",
        json!({"repository": "shop", "full": true, "keepDamaged": true}),
    );
    let tls = json!({"sslrootcert": "ca.crt", "sslcert": "tls.crt", "sslkey": "tls.key"});
    let changes = json!({
        "ca": {"configMapName": "authorities", "key": "store.pem"},
        "source": {"secretName": "shop-source", "tls": tls, "newCluster": "7123"},
    });
    snapshot("backup", &job_of(&backup, changes));
}

#[test]
fn ambient_identity_is_only_used_when_asked_for() {
    let ambient = job_of(&backup(), json!({"credentials": {"ambient": true}}));
    assert!(has_arg(&ambient, "--ambient-credentials"));
    assert!(!has_arg(
        &job_of(&backup(), json!({})),
        "--ambient-credentials"
    ));
}

#[test]
fn users_text_is_not_expanded() {
    let job = job_of(
        &backup(),
        json!({"url": "s3://b/$(AWS_SECRET_ACCESS_KEY)\n"}),
    );
    assert!(
        has_arg(&job, "--repo=s3://b/$$(AWS_SECRET_ACCESS_KEY)"),
        "{:?}",
        args(&job)
    );
}

#[test]
fn own_settings_replace_the_repositorys_but_not_our_labels() {
    let own = json!({"serviceAccountName": "own", "podLabels": {"team": "a", OWNER_UID: "other"}});
    let backup = resource("monday", json!({"repository": "shop", "job": own}));
    let defaults =
        json!({"serviceAccountName": "default", "nodeSelector": {"disk": "fast"}, "retries": 1});
    let job = job_of(&backup, json!({"job": defaults}));
    assert_eq!(pod_spec(&job)["serviceAccountName"], "own");
    assert_eq!(pod_spec(&job)["nodeSelector"]["disk"], "fast");
    let spec = job.spec.unwrap();
    assert_eq!(spec.backoff_limit, Some(1));
    let labels = spec.template.metadata.unwrap().labels.unwrap();
    assert_eq!((&*labels["team"], &*labels[OWNER_UID]), ("a", "uid-1"));
}

#[test]
fn every_legal_name_gives_a_legal_job_name() {
    for length in 1..=253 {
        for pattern in ["a", "a.", "ab-"] {
            let mut name = pattern.repeat(253)[..length - 1].to_owned();
            name.push('z');
            let job = job_of(&resource(&name, json!({"repository": "shop"})), json!({}));
            let job_name = job.name_any();
            assert!(
                job_name.len() <= 63 && !job_name.contains('.'),
                "{job_name}"
            );
            assert!(job.labels().values().all(|value| value.len() <= 63));
        }
    }
}

#[test]
fn jobs_that_mount_one_repository_prefer_one_node() {
    let zone = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}});
    let changes =
        json!({"url": "file:///shop", "volume": {"claimName": "vault"}, "job": {"affinity": zone}});
    let template = &json!(job_of(&backup(), changes))["spec"]["template"];
    let affinity = &template["spec"]["affinity"];
    let wish = &affinity["podAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"][0];
    let label = "pgthaw.dev/repository-claim";
    let own = template["metadata"]["labels"][label].as_str().unwrap();
    assert_eq!(
        wish["podAffinityTerm"]["labelSelector"]["matchLabels"],
        json!({label: own})
    );
    assert_eq!(affinity["nodeAffinity"], zone["nodeAffinity"]);
}
