//! The operator's own life.

use std::process::Command;

use pgthaw_testkit::{Scratch, files_under};

use crate::kubectl::{Namespace, image, project_path, run};

pub const OPERATOR: Namespace = Namespace("pgthaw-system");

fn helm(verb: &str) -> Command {
    let mut helm = Command::new("helm");
    helm.args([verb, "--wait", "--namespace", OPERATOR.0, "pgthaw"]);
    helm
}

/// Installs or upgrades the packaged chart, with these `--set` values.
pub fn install_operator(values: &[&str]) {
    Namespace::restricted(OPERATOR.0);
    let own = image("PGTHAW_IMAGE");
    let (repository, tag) = own.rsplit_once(':').unwrap();
    let images = format!(
        "image.repository={repository},image.tag={tag},drill.images.17={},drill.images.18={}",
        image("PGTHAW_POSTGRES_IMAGE"),
        image("PGTHAW_POSTGRES_18_IMAGE")
    );
    let scratch = Scratch::new();
    let mut package = Command::new("helm");
    package.arg("package").arg(project_path("charts/pgthaw"));
    run(package.current_dir(scratch.path()), "").unwrap();
    let mut helm = helm("upgrade");
    helm.args(files_under(scratch.path())).arg("--install");
    helm.args(
        [&*images]
            .iter()
            .chain(values)
            .flat_map(|value| ["--set", value]),
    );
    run(&mut helm, "").unwrap();
}

pub fn uninstall_operator() {
    run(&mut helm("uninstall"), "").unwrap();
}

/// The pod that holds the Lease.
pub fn leader() -> String {
    let lease = OPERATOR.until("lease/pgthaw", "be held", |it| {
        it["spec"]["holderIdentity"].is_string()
    });
    lease["spec"]["holderIdentity"].as_str().unwrap().to_owned()
}

/// Ends the leader's pod. The other replica takes over.
pub fn kill_operator() {
    OPERATOR.kubectl(&[
        "delete",
        "pod",
        &leader(),
        "--grace-period=1",
        "--ignore-not-found",
    ]);
}

/// What the leader tells Prometheus, or nothing while it does not answer.
pub fn operator_metrics() -> String {
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}:8080/proxy/metrics",
        OPERATOR.0,
        leader()
    );
    OPERATOR
        .try_kubectl(&["get", "--raw", &path], "")
        .unwrap_or_default()
}
