//! Claims that name a Restore as their data source.

use pgthaw_e2e::{Namespace, project_file};
use pgthaw_testkit::wait_until;
use serde_json::{Value, json};

use crate::interruptions::slow_repository;
use crate::shop::*;

fn source(namespace: Namespace, name: &str, spec: Value) -> Value {
    namespace.apply(resource("Restore", name, spec));
    namespace.reason(&format!("thawrestore/{name}"), "DataSource")
}

fn claim_from(namespace: Namespace, source: &str, name: &str, class: &str) {
    fill_from(namespace, source, claim(name, class, "256Mi"));
}

fn fill_from(namespace: Namespace, source: &str, mut claim: Value) {
    claim["spec"]["dataSourceRef"] =
        json!({"apiGroup": "pgthaw.dev", "kind": "Restore", "name": source});
    namespace.apply(claim);
}

/// Its helpers, their Jobs and their claims all start with its name.
fn until_no_helpers(namespace: Namespace, source: &str) {
    wait_until("the helpers to go", || {
        !namespace
            .kubectl(&["get", "thawrestore,pvc,jobs,pods", "--output=name"])
            .contains(&format!("/{source}-fill-"))
    });
}

#[test]
fn claims_arrive_filled_under_both_binding_modes_and_outlive_their_source() {
    let (namespace, _shared) = enter();
    source(namespace, "origin", json!({"repository": "shop"}));
    claim_from(namespace, "origin", "filled-now", "local-sized");
    claim_from(namespace, "origin", "filled-later", "local-wait");
    let listed = namespace.until("thawrestore/origin", "fill one claim", |it| {
        it["status"]["claims"][1]["reason"] == "Filled"
    });
    assert_eq!(
        listed["status"]["claims"][0]["reason"],
        "WaitingForConsumer"
    );
    let status = json!({"pgdata": "/var/lib/postgresql/data/pgdata", "mountPath": "/var/lib/postgresql/data"});
    let on = |claim: &str| {
        serve(
            namespace,
            &json!({"spec": {"target": {"claimName": claim}}, "status": status}),
        )
    };
    let later = on("filled-later");
    until_no_helpers(namespace, "origin");
    namespace.delete("thawrestore/origin");
    for server in [later, on("filled-now")] {
        assert_eq!(contents(namespace, &server), SHOP.tuesday.1);
        namespace.delete(&format!("pod/{server}"));
    }
}

#[test]
fn a_provisioner_that_ignores_the_source_is_reported_and_no_store_but_an_empty_one_counts_as_empty()
{
    let (namespace, _shared) = enter();
    source(namespace, "ignored", json!({"repository": "shop"}));
    claim_from(namespace, "ignored", "ignored", "local-careless");
    assert!(
        message(&namespace.reason("thawrestore/ignored", "DataSourceIgnored"))
            .contains("starts empty")
    );
    until_no_helpers(namespace, "ignored");

    namespace.apply(repository(
        "no-bucket",
        json!({"url": "s3://mistyped/shop"}),
    ));
    source(
        namespace,
        "hopeful",
        json!({"repository": "no-bucket", "allowEmpty": true}),
    );
    claim_from(namespace, "hopeful", "hopeful", "local");
    namespace.reason("thawrestore/hopeful", "BucketNotFound");
    assert_eq!(namespace.get("pvc/hopeful")["status"]["phase"], "Pending");
    namespace.delete("thawrestore/hopeful");
    namespace.delete("thawrepo/no-bucket");
}

#[test]
fn deleting_a_claim_or_its_source_midway_leaves_no_helper() {
    let (namespace, _shared) = enter();
    slow_repository("halfway", json!({}));
    source(namespace, "halfway", json!({"repository": "halfway"}));
    for doomed in ["pvc/halfway", "thawrestore/halfway"] {
        claim_from(namespace, "halfway", "halfway", "local");
        namespace.until("thawrestore/halfway", "restore", |it| {
            it["status"]["claims"][0]["reason"] == "Restoring"
        });
        namespace.delete(doomed);
        until_no_helpers(namespace, "halfway");
    }
    assert_eq!(namespace.get("pvc/halfway")["status"]["phase"], "Pending");
}

#[test]
fn a_fill_that_is_tried_again_keeps_its_volume() {
    let (namespace, _shared) = enter();
    source(namespace, "cramped", json!({"repository": "shop"}));
    fill_from(
        namespace,
        "cramped",
        claim("cramped", "local-sized", "24Mi"),
    );
    namespace.reason("thawrestore/cramped", "TargetTooSmall");
    let names = namespace.kubectl(&["get", "pvc", "--output=name"]);
    let twin = names
        .lines()
        .find(|it| it.contains("/cramped-fill-"))
        .unwrap();
    let (before, helper) = (
        namespace.get(twin),
        twin.replace("persistentvolumeclaim", "thawrestore"),
    );
    let long_ago = json!({"status": {"finishedAt": "2020-01-01T00:00:00Z"}}).to_string();
    namespace.kubectl(&[
        "patch",
        &helper,
        "--subresource=status",
        "--type=merge",
        "--patch",
        &long_ago,
    ]);

    let owner = |claim: &Value| claim["metadata"]["ownerReferences"][0].clone();
    let after = namespace.until(twin, "have a new helper", |it| {
        owner(it)["kind"] == "Restore" && owner(it) != owner(&before)
    });
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    namespace.delete("pvc/cramped");
    until_no_helpers(namespace, "cramped");
    namespace.delete("thawrestore/cramped");
}

#[test]
fn the_staging_example_gives_a_copy() {
    let (namespace, _shared) = enter();
    namespace.apply(project_file("examples/staging.yaml"));
    namespace.kubectl(&["create", "job", "tonight", "--from=cronjob/shop-staging"]);
    namespace.until("job/tonight", "be ready", |it| it["status"]["ready"] == 1);
    assert_eq!(contents(namespace, "job/tonight"), SHOP.tuesday.1);
    namespace.delete("cronjob/shop-staging");
}
