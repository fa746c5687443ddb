//! The sidecar that a pod gets, and the webhook's certificates.

use pgthaw_controller::webhook::{certificates::Certificates, inject};
use serde_json::{Value, json};

use crate::support::{at, image};

fn pod(annotations: Value, containers: Value) -> Value {
    let metadata =
        json!({"labels": {"pgthaw.dev/hibernator": "enabled"}, "annotations": annotations});
    json!({"metadata": metadata, "spec": {"containers": containers}})
}

fn server(image: &str) -> Value {
    json!({
        "name": "db", "image": image, "args": ["-c", "shared_buffers=4GB"],
        "env": [{"name": "POSTGRES_USER", "value": "shop"}, {"name": "LD_PRELOAD", "value": "x"}],
        "volumeMounts": [
            {"name": "data", "mountPath": "/var/lib/postgresql/data", "mountPropagation": "Bidirectional"},
            {"name": "tools", "mountPath": "/usr/local"},
        ],
    })
}

fn sidecar(pod: &Value) -> (Value, Vec<String>) {
    let mut warnings = Vec::new();
    let patch = inject::patch(pod, &image(), &mut warnings).unwrap();
    (patch[0]["value"][0].clone(), warnings)
}

#[test]
fn the_label_is_enough_for_the_official_image() {
    let exporter = json!({"name": "metrics", "image": "postgres-exporter", "ports": [{"containerPort": 9433}]});
    let (added, warnings) = sidecar(&pod(
        json!({}),
        json!([exporter, server("postgres:17-alpine")]),
    ));
    assert!(warnings.is_empty());
    expect_test::expect_file!["snapshots/sidecar.yaml"]
        .assert_eq(&serde_saphyr::to_string(&added).unwrap());
}

#[test]
fn annotations_override_and_bad_ones_are_only_warned_of() {
    let with = |pairs: &[(&str, &str)]| {
        let named = pairs
            .iter()
            .map(|(name, value)| (format!("pgthaw.dev/hibernator-{name}"), json!(value)));
        sidecar(&pod(
            Value::Object(named.collect()),
            json!([server("postgres")]),
        ))
    };
    let (added, warnings) = with(&[
        ("gate", "False"),
        ("user", "26\n"),
        ("deadline", "1H"),
        ("data-dir", "/$(X)"),
        ("secret", "admin"),
    ]);
    assert!(warnings.is_empty() && added["readinessProbe"].is_null());
    assert_eq!(added["securityContext"]["runAsUser"], 26);
    assert_eq!(
        added["args"].as_array().unwrap()[1..3],
        ["--deadline=3600000ms", "--data-dir=/$$(X)"]
    );
    assert_eq!(
        added["env"][1]["valueFrom"]["secretKeyRef"]["optional"],
        true
    );

    let bad = [
        ("gate", "maybe"),
        ("user", "0"),
        ("deadline", "-1s"),
        ("interval", "60"),
        ("data-dir", "data"),
        ("secret", "No Name"),
        ("port", "80"),
        ("shared-buffers", "lots"),
    ];
    let (added, warnings) = with(&bad);
    assert_eq!((added, warnings.len()), (with(&[]).0, bad.len()));
}

#[test]
fn every_pod_is_allowed_and_none_gets_two_sidecars() {
    let mut again = pod(json!({}), json!([server("postgres")]));
    again["spec"]["initContainers"] = json!([sidecar(&again).0]);
    for (object, warnings) in [
        (again, 0),
        (Value::Null, 0),
        (pod(json!({}), json!([{"name": "no-volume"}])), 1),
        (
            pod(json!({}), json!([server("postgres"), server("postgres")])),
            1,
        ),
        (
            pod(
                json!({"pgthaw.dev/hibernator-container": "absent"}),
                json!([server("postgres")]),
            ),
            1,
        ),
    ] {
        let response = &inject::review(
            &json!({"request": {"uid": "1", "object": object}}),
            &image(),
        )["response"];
        assert!(
            response["allowed"] == true && response["patch"].is_null(),
            "{response}"
        );
        assert_eq!(response["warnings"].as_array().unwrap().len(), warnings);
    }
}

#[test]
fn a_certificate_is_trusted_before_it_is_served_and_none_is_served_expired() {
    let (mut certificates, mut hosts) =
        (Certificates::default(), std::collections::BTreeSet::new());
    for day in 0..1000 {
        let (now, trusted) = (at(day * 86400), certificates.bundle());
        certificates = certificates.renewed("hook.svc", now).unwrap();
        let serving = certificates.serving(now).unwrap();
        assert!(day == 0 || trusted.contains(&serving.certificate));
        assert!(
            now.duration_since(serving.made_at).as_hours() < 300 * 24 && certificates.0.len() <= 2
        );
        hosts.insert(serving.made_at);
    }
    assert_eq!(hosts.len(), 4);
}

#[test]
fn the_sidecar_fits_what_the_pod_as_a_whole_asks_for() {
    let mut object = pod(json!({}), json!([server("postgres")]));
    object["spec"]["resources"] = json!({"requests": {"memory": "1Gi"}});
    object["spec"]["containers"][0]["args"] = json!(["-c", "config_file=/etc/postgresql.conf"]);
    let (added, _) = sidecar(&object);
    assert_eq!(
        (&added["resources"], &added["args"][1]),
        (&json!({}), &json!("--shared-buffers=2TB"))
    );

    object["spec"]["hostNetwork"] = true.into();
    assert!(
        inject::patch(&object, &image(), &mut Vec::new())
            .unwrap_err()
            .contains("-port")
    );
}
