//! Pods that ask for the sidecar.

use std::collections::BTreeSet;

use pgthaw_e2e::{Namespace, project_file};
use serde_json::json;

use crate::shop::*;

pub fn buffered(namespace: Namespace, pod: &str) -> BTreeSet<String> {
    let pages = namespace.sql(pod, &project_file("e2e/manifests/buffers.sql"));
    pages.lines().map(str::to_owned).collect()
}

#[track_caller]
pub fn assert_warm(namespace: Namespace, pod: &str, hot: &BTreeSet<String>) {
    let found = buffered(namespace, pod).intersection(hot).count();
    assert!(
        hot.len() > 1000 && found * 100 >= hot.len() * 95,
        "{found} of {}",
        hot.len()
    );
}

#[test]
fn a_restored_replica_streams_and_is_warm_when_it_turns_ready_and_after_a_move() {
    let _shared = enter();
    let (namespace, pod) = (SHOP.namespace, "shop-reader-0");
    let hot = &SHOP.hot;
    assert_eq!(
        SHOP.tuesday.0["status"]["result"]["hotSet"]["origin"],
        "pg_buffercache"
    );
    namespace.apply(project_file("examples/replica.yaml"));
    namespace.ready("thawrestore/shop-reader");
    namespace.apply(project_file("examples/replica-server.yaml"));
    let first = namespace.ready(&format!("pod/{pod}"));
    assert_warm(namespace, pod, hot);
    assert_eq!(
        first["spec"]["initContainers"][0]["resources"]["limits"]["memory"],
        "64Mi"
    );
    until_sql(
        namespace,
        pod,
        "SELECT status = 'streaming' FROM pg_stat_wal_receiver",
    );

    namespace.delete(&format!("pod/{pod}"));
    namespace.until(&format!("pod/{pod}"), "be replaced", |it| {
        it["metadata"]["uid"] != first["metadata"]["uid"]
    });
    let second = namespace.ready(&format!("pod/{pod}"));
    assert_warm(namespace, pod, hot);
    assert_eq!(
        second["status"]["initContainerStatuses"][0]["restartCount"],
        0
    );
    namespace.delete("statefulset/shop-reader");
}

#[test]
fn a_new_database_with_the_label_starts_and_one_labelled_too_late_is_reported() {
    let (namespace, _shared) = enter();
    let source = namespace.get("pod/shop");
    let mut spec = source["spec"].clone();
    spec["nodeName"].take();
    let metadata = json!({
        "name": "fresh",
        "labels": {"pgthaw.dev/hibernator": "enabled"},
        "annotations": {"pgthaw.dev/hibernator-interval": "1s", "pgthaw.dev/hibernator-user": "root"},
    });
    namespace.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    namespace.ready("pod/fresh");
    until_sql(
        namespace,
        "fresh",
        "SELECT count(*) > 0 FROM pg_ls_dir('.') f WHERE f = 'pgthaw.hotset'",
    );
    namespace.delete("pod/fresh");

    namespace.kubectl(&["label", "pod/minio", "pgthaw.dev/hibernator=enabled"]);
    let events = || namespace.kubectl(&["events", "--for=pod/minio"]);
    pgthaw_testkit::wait_until("an event", || events().contains("SidecarMissing"));
}
