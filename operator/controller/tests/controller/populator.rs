//! What a data source does when its helper fails.

use std::sync::Arc;

use pgthaw_api::{Restore, RestoreStatus};
use pgthaw_controller::Decision;
use pgthaw_controller::populator::{self, Observed};
use serde_json::json;

use crate::support::*;

fn step(source: &mut Restore, seen: &Observed, seconds: i64) -> Decision<RestoreStatus> {
    let decision = populator::decide(source, seen, at(seconds));
    source.status = Some(decision.status.clone());
    decision
}

/// A data source with one claim, whose helper has failed.
fn failed_with(reason: &str) -> (Restore, Observed) {
    let mut source = resource("app", json!({"repository": "shop", "allowEmpty": true}));
    let claim = json!({
        "metadata": {"name": "data", "uid": "c", "annotations": {"volume.kubernetes.io/storage-provisioner": "csi"}},
        "spec": {"dataSourceRef": {"apiGroup": "pgthaw.dev", "kind": "Restore", "name": "app"}},
    });
    let mut seen = Observed {
        enabled: true,
        repository: Some(repository(json!({})).into()),
        claims: vec![Arc::new(parse(claim))],
        helpers: Vec::new(),
    };
    let mut helper = step(&mut source, &seen, 0).actions.changes[0].body.clone();
    let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "", "lastTransitionTime": START});
    helper["metadata"]["uid"] = "helper".into();
    helper["status"] = json!({"finishedAt": START, "conditions": [ready]});
    seen.helpers.push(Arc::new(parse(helper)));
    (source, seen)
}

#[test]
fn a_volume_is_left_empty_only_on_a_current_verdict_of_no_backup() {
    let (mut source, mut seen) = failed_with("RepositoryNotFound");
    assert_eq!(
        changes(&step(&mut source, &seen, 60)),
        ["Create PersistentVolumeClaim"]
    );
    seen.repository = Some(repository(json!({"url": "s3://backups/corrected"})).into());
    assert_eq!(changes(&step(&mut source, &seen, 60)), ["Delete Restore"]);
    for reason in [
        "StoreUnreachable",
        "OnlyDamagedBackups",
        "ObjectMissing",
        "WrongPassphrase",
    ] {
        let (mut source, seen) = failed_with(reason);
        assert!(changes(&step(&mut source, &seen, 60)).is_empty());
    }
}

#[test]
fn a_failure_stays_in_view_while_it_is_tried_again() {
    let (mut source, mut seen) = failed_with("TargetFull");
    assert_eq!(changes(&step(&mut source, &seen, 600)), ["Delete Restore"]);
    seen.helpers.clear();
    let again = step(&mut source, &seen, 601);
    assert_eq!(changes(&again), ["Create Restore"]);
    assert_eq!(verdict(&again), "Stalled: TargetFull");
}

#[test]
fn a_volume_that_the_user_named_is_not_called_empty() {
    let by_kubernetes = json!({"pv.kubernetes.io/bound-by-controller": "yes"});
    for (notes, expected) in [
        (json!({}), "Ready: DataSource"),
        (by_kubernetes, "Stalled: DataSourceIgnored"),
    ] {
        let (mut source, mut seen) = failed_with("TargetFull");
        let claim = Arc::make_mut(&mut seen.claims[0]);
        claim.metadata.annotations = parse(notes);
        claim.spec.as_mut().unwrap().volume_name = Some("retained".into());
        assert_eq!(verdict(&step(&mut source, &seen, 1)), expected);
    }
}

#[test]
fn a_restores_warnings_reach_the_claim() {
    let (mut source, mut seen) = failed_with("Succeeded");
    let status = Arc::make_mut(&mut seen.helpers[0]).status.as_mut().unwrap();
    status.result = Some(parse(json!({
        "backup": "b7", "postgresMajor": 17, "sizeBytes": 1, "fetchedBytes": 1, "writtenBytes": 1,
        "files": 1, "seconds": 1, "bytesPerSecond": 1, "writeEfficiency": 1, "fetchEfficiency": 1,
        "warnings": ["ssl was turned off"],
    })));
    let mut twin = step(&mut source, &seen, 1).actions.changes[0].body.clone();
    twin["spec"]["volumeName"] = "filled".into();
    seen.claims.push(Arc::new(parse(twin)));
    let note = step(&mut source, &seen, 2).actions.changes[0]
        .body
        .to_string();
    assert!(note.contains("Warning: ssl was turned off"), "{note}");
}
