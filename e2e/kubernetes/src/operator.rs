//! The operator's own life.

use std::process::Command;

use crate::kubectl::{Namespace, image, project_path, run};

const NAMESPACE: &str = "pgthaw-system";

/// Installs or upgrades the chart.
pub fn install_operator() {
    Namespace::restricted(NAMESPACE);
    let image = image("PGTHAW_IMAGE");
    let (repository, tag) = image.rsplit_once(':').unwrap();
    let mut helm = Command::new("helm");
    helm.args([
        "upgrade",
        "--install",
        "--wait",
        "--namespace",
        NAMESPACE,
        "pgthaw",
    ])
    .arg(project_path("charts/pgthaw"))
    .arg(format!(
        "--set=image.repository={repository},image.tag={tag}"
    ));
    run(&mut helm, "").unwrap();
}

/// Ends the operator's pod. Its Deployment starts another.
pub fn kill_operator() {
    let selector = "--selector=app.kubernetes.io/name=pgthaw";
    let deleted = Namespace(NAMESPACE).kubectl(&["delete", "pod", selector, "--grace-period=1"]);
    assert!(deleted.contains("deleted"), "{deleted}");
}

/// What one of the operator's pods tells Prometheus, or nothing while none answers.
pub fn operator_metrics() -> String {
    let namespace = Namespace(NAMESPACE);
    let pods = namespace.kubectl(&["get", "pods", "--output=jsonpath={.items[*].metadata.name}"]);
    let scrape = |pod| {
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy/metrics");
        namespace.try_kubectl(&["get", "--raw", &path], "").ok()
    };
    pods.split(' ').find_map(scrape).unwrap_or_default()
}
