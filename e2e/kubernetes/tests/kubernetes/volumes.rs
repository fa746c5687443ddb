//! Volumes that are real file systems of their stated size.

use pgthaw_e2e::image;
use serde_json::json;

use crate::interruptions::slow_restore;
use crate::shop::*;

#[test]
fn a_fresh_file_system_counts_as_empty_and_serves_on_every_mount() {
    let (namespace, _shared) = enter();
    for (name, size) in [("roomy", "256Mi"), ("cramped", "24Mi")] {
        namespace.apply(claim(name, "local-sized", size));
        namespace.apply(restore(name, "shop"));
    }
    assert!(
        message(&namespace.reason("thawrestore/cramped", "TargetTooSmall")).contains("enlarge")
    );
    let restored = namespace.ready("thawrestore/roomy");
    for _ in 0..2 {
        let server = serve(namespace, &restored);
        assert!(
            namespace
                .kubectl(&["exec", &server, "--", "ls", "/var/lib/postgresql/data"])
                .contains("lost+found")
        );
        assert_eq!(contents(namespace, &server), SHOP.tuesday.1);
        namespace.delete(&format!("pod/{server}"));
    }
}

#[test]
fn a_volume_that_fills_midway_is_named_and_the_next_restore_reuses_it() {
    let (namespace, _shared) = enter();
    slow_restore("filling");
    let container = json!({
        "name": "hog",
        "image": image("PGTHAW_POSTGRES_IMAGE"),
        "command": ["sh", "-c", "fallocate -l 1G /volume/hog; exec sleep infinity"],
        "volumeMounts": [{"name": "volume", "mountPath": "/volume"}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    namespace.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hog"}, "spec": {
        "containers": [container],
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 999, "runAsGroup": 999, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "volume", "persistentVolumeClaim": {"claimName": "filling"}}],
    }}));
    namespace.reason("thawrestore/filling", "TargetFull");
    namespace.kubectl(&["exec", "hog", "--", "rm", "/volume/hog"]);
    namespace.delete("pod/hog");
    namespace.delete("thawrestore/filling");
    namespace.apply(restore("filling", "shop"));
    assert!(
        namespace.ready("thawrestore/filling")["status"]["result"]["reusedBytes"].as_u64()
            > Some(0)
    );
}
