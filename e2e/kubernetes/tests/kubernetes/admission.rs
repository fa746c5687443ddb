//! What the API server refuses, and what it lets the operator do.

use serde_json::{Value, json};

use crate::shop::*;

fn dry_run(object: &Value) -> Result<String, String> {
    let apply = ["apply", "--filename=-", "--dry-run=server", "--output=json"];
    SHOP.namespace.try_kubectl(&apply, &object.to_string())
}

#[test]
fn specs_that_cannot_be_right_are_refused() {
    let _shared = enter();
    let restore_with = |field: &str, value| {
        let mut restore = restore("refused", "shop");
        restore["spec"]["backup"] = "monday".into();
        restore["spec"][field] = value;
        restore
    };
    let repository_with = |changes| repository("refused", changes);
    let on_claim = |url| json!({"url": url, "volume": {"claimName": "c"}, "credentials": null});
    let tablespace = json!([{"source": "1", "claimName": "refused", "mountPath": "/mnt"}]);
    for (object, says) in [
        (restore_with("backupId", json!("b1")), "at most one"),
        (restore_with("path", json!("../up")), "spec.path"),
        (restore_with("path", json!("/root")), "spec.path"),
        (
            restore_with("time", json!("2027-01-04 18:00:00")),
            "offset from UTC",
        ),
        (restore_with("time", json!("2027-01-04")), "offset from UTC"),
        (restore_with("allowEmpty", json!(true)), "for a data source"),
        (repository_with(json!({"walArchive": {}})), "needs a source"),
        (restore_with("user", json!(0)), "spec.user"),
        (
            restore_with("target", json!({"claimName": "c", "size": "lots"})),
            "spec.target.size",
        ),
        (
            restore_with("wal", json!({"claimName": "refused", "mountPath": "/mnt"})),
            "of its own",
        ),
        (
            restore_with("wal", json!({"claimName": "c", "mountPath": "/usr/local"})),
            "system directory",
        ),
        (restore_with("tablespaces", tablespace), "of its own"),
        (
            repository_with(json!({"url": "http://backups"})),
            "must be s3://",
        ),
        (
            repository_with(json!({"url": "file:///shop"})),
            "needs volume",
        ),
        (
            repository_with(on_claim("file:///a/../..")),
            "plain directory names",
        ),
        (
            repository_with(json!({"credentials": null})),
            "needs credentials",
        ),
        (repository_with(json!({"credentials": {}})), "ambient: true"),
        (repository_with(json!({"ca": {}})), "one of secretName"),
        (
            resource("Backup", "shop-monday", json!({"repository": "other"})),
            "cannot be changed",
        ),
    ] {
        let refusal = dry_run(&object).expect_err(says);
        assert!(refusal.contains(says), "{refusal}");
    }
    dry_run(&repository_with(on_claim("FILE:///Shop/"))).unwrap();
}

#[test]
fn a_new_resource_does_not_look_healthy() {
    let _shared = enter();
    let manifest = restore("new", "absent").to_string();
    let create = [
        "create",
        "--filename=-",
        "--output=jsonpath={.status.observedGeneration}",
    ];
    assert_eq!(
        SHOP.namespace.try_kubectl(&create, &manifest).unwrap(),
        "-1"
    );
    SHOP.namespace.delete("thawrestore/new");
}

#[test]
fn the_operator_can_neither_read_secrets_nor_delete_claims() {
    let _shared = enter();
    let may = |verb, kind| {
        let operator = "--as=system:serviceaccount:pgthaw-system:pgthaw";
        SHOP.namespace
            .try_kubectl(&["auth", "can-i", verb, kind, operator], "")
            .is_ok()
    };
    assert!(may("create", "jobs"));
    assert!(!may("get", "secrets") && !may("list", "secrets") && !may("delete", "pvc"));
}

#[test]
fn the_operator_cannot_turn_its_webhook_on_secrets() {
    let (namespace, _shared) = enter();
    let change = |path: &str, value: serde_json::Value| {
        let patch =
            json!([{"op": "replace", "path": format!("/webhooks/0/{path}"), "value": value}])
                .to_string();
        let patch = [
            "patch",
            "mutatingwebhookconfiguration/pgthaw",
            "--type=json",
            "--dry-run=server",
            "--output=json",
            "--patch",
            &patch,
        ];
        let operator = "--as=system:serviceaccount:pgthaw-system:pgthaw";
        namespace.try_kubectl(
            &["replace", "--dry-run=server", "--filename=-", operator],
            &namespace.kubectl(&patch),
        )
    };
    change("clientConfig/caBundle", json!("")).unwrap();
    for (path, value) in [
        ("rules/0/resources", json!(["secrets"])),
        ("objectSelector", json!({})),
        ("clientConfig", json!({"url": "https://127.0.0.1/"})),
    ] {
        assert!(
            change(path, value)
                .unwrap_err()
                .contains("only the caBundle"),
            "{path}"
        );
    }
}
