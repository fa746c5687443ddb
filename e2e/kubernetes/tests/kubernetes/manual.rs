//! The commands of the manual, taken from its pages.

use std::fs;
use std::process::Command;

use pgthaw_e2e::{Namespace, project_file};
use pgthaw_testkit::{Scratch, run, shell_blocks};
use serde_json::json;

use crate::shop::*;

/// The operator is installed already, and the blocks with `--repo` need no cluster.
fn follow(namespace: Namespace, page: &str) {
    let checkout = Scratch::new();
    fs::create_dir(checkout.join("examples")).unwrap();
    for name in [
        "backup",
        "repository",
        "repository-read-only",
        "restore",
        "server",
    ] {
        let path = format!("examples/{name}.yaml");
        checkout.file(&path, project_file(&path));
    }
    let page = project_file(page);
    let blocks = Vec::from_iter(shell_blocks(&page).filter(|it| !it.contains(" --repo ")));
    let kubectl = format!(
        r#"kubectl() {{ timeout 300 kubectl -n {} "$@"; }}"#,
        namespace.0
    );
    let mut bash = Command::new("bash");
    bash.args(["-exc", &format!("{kubectl}\n{}", blocks.concat())]);
    bash.current_dir(checkout.path()).envs([
        ("AWS_ACCESS_KEY_ID", "pgthaw"),
        ("AWS_SECRET_ACCESS_KEY", "only-for-tests"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL", "http://minio.pgthaw-e2e-manual:9000"),
        ("PGPASSWORD", "only-for-tests"),
    ]);
    run(&mut bash);
}

#[test]
fn getting_started_and_then_the_runbook_each_end_in_a_copy() {
    let _shared = enter();
    let first = Namespace::fresh("pgthaw-e2e-manual");
    first.apply(project_file("e2e/manifests/minio.yaml"));
    first.apply(project_file("e2e/manifests/source.yaml"));
    first.ready("pod/minio");
    first.ready("pod/shop");
    first.delete("secret/backups");
    first.delete("secret/shop-source");
    first.sql(
        "shop",
        "CREATE TABLE orders AS SELECT generate_series(1, 1000) AS id",
    );
    let expected = contents(first, "shop");
    follow(first, "docs/getting-started.md");
    assert_eq!(contents(first, "shop-clone"), expected);

    let second = Namespace("recovery");
    second.delete("namespace/recovery");
    first.sql("shop", "DELETE FROM orders WHERE id > 10");
    first.apply(resource("Backup", "later", json!({"repository": "shop"})));
    first.ready("thawbackup/later");
    follow(first, "docs/disaster-recovery.md");
    assert_eq!(contents(second, "shop-clone"), contents(first, "shop"));
    assert!(first.get("thawrepo/shop")["spec"]["source"].is_object());
    second.kubectl(&["delete", "namespace", first.0, second.0, "--wait=false"]);
}
