//! Pods, operators and claims that go away in the middle of the work.

use pgthaw_e2e::kill_operator;
use serde_json::{Value, json};

use crate::shop::*;

/// A Repository whose Jobs have so little CPU that a test can catch them at work.
pub fn slow_repository(name: &str, mut changes: Value) {
    changes["job"] = json!({"resources": {"limits": {"cpu": "20m"}}});
    SHOP.namespace.apply(repository(name, changes));
}

/// Waits until the Job has moved data.
fn at_work(object: &str) -> Value {
    let moved = |found: &Value| found["status"]["progress"]["doneBytes"].as_i64() > Some(0);
    SHOP.namespace.until(object, "show progress", moved)
}

/// Applies a Restore that needs no dry run, and so goes straight to the slow part.
pub fn slow_restore(name: &str) -> Value {
    slow_repository(name, json!({}));
    SHOP.namespace.apply(claim(name, "local-sized", "256Mi"));
    let mut restore = restore(name, name);
    restore["spec"]["path"] = "pgdata".into();
    SHOP.namespace.apply(restore);
    at_work(&format!("thawrestore/{name}"))
}

/// Kills the operator and the Job's pod, and lets the next attempt run at full speed.
fn interrupt(owner: &Value) {
    let repository = format!("thawrepo/{}", owner["spec"]["repository"].as_str().unwrap());
    SHOP.namespace
        .patch(&repository, json!({"spec": {"job": null}}));
    SHOP.namespace.kubectl(&[
        "delete",
        "pod",
        &workers_of(owner),
        "--grace-period=1",
        "--wait=false",
    ]);
    kill_operator();
}

#[test]
fn a_restore_survives_the_death_of_its_pod_and_the_operator() {
    let (namespace, _shared) = enter();
    let idle = || {
        let objects = ["thawrepo/shop", "thawbackup/shop-monday"];
        objects.map(|name| namespace.ready(name)["metadata"]["resourceVersion"].clone())
    };
    let before = idle();
    interrupt(&slow_restore("killed"));
    let restored = namespace.ready("thawrestore/killed");
    assert_eq!(
        contents(namespace, &serve(namespace, &restored)),
        SHOP.tuesday.1
    );
    assert_eq!(
        idle(),
        before,
        "a restarted operator wrote to resources that were idle"
    );
}

#[test]
fn a_backup_survives_the_death_of_its_pod_and_the_operator() {
    let (namespace, _shared) = enter();
    let name = "killed-backup";
    slow_repository(
        name,
        json!({"url": "s3://backups/killed", "source": {"secretName": "shop-source"}}),
    );
    namespace.apply(resource("Backup", name, json!({"repository": name})));
    interrupt(&at_work("thawbackup/killed-backup"));
    assert_eq!(
        namespace.ready("thawbackup/killed-backup")["status"]["result"]["kind"],
        "full"
    );

    namespace.apply(restore(name, name));
    let restored = namespace.ready("thawrestore/killed-backup");
    assert_eq!(
        contents(namespace, &serve(namespace, &restored)),
        SHOP.tuesday.1
    );
}

#[test]
fn a_claim_deleted_midway_goes_and_is_not_made_again() {
    let (namespace, _shared) = enter();
    let restore = slow_restore("claim-deleted");
    namespace.delete("pvc/claim-deleted");
    namespace.reason("thawrestore/claim-deleted", "ClaimDeleted");
    until_no_workers(namespace, &restore);
    assert!(namespace.get("pvc/claim-deleted").is_null());
}

#[test]
fn a_restore_deleted_midway_leaves_only_its_claim_which_the_next_one_reuses() {
    let (namespace, _shared) = enter();
    let deleted = slow_restore("deleted");
    namespace.delete("thawrepo/deleted");
    namespace.delete("thawrestore/deleted");
    until_no_workers(namespace, &deleted);
    assert!(namespace.get("pvc/deleted").is_object());

    namespace.apply(restore("deleted", "shop"));
    namespace.ready("thawrestore/deleted");
}
