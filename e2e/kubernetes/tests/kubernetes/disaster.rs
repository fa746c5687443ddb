//! One set of manifests, for the first install and for after the namespace is gone.

use pgthaw_e2e::{Namespace, project_file};
use serde_json::json;

use crate::hibernator::{assert_warm, buffered};
use crate::shop::*;

fn install() -> Namespace {
    let namespace = neighbour("pgthaw-e2e-app");
    let keys = json!({"password": "only-for-tests", "uri": "postgresql://postgres:only-for-tests@app/postgres"});
    namespace.apply(secret("app-source", keys));
    let limits = json!([{"type": "Container", "max": {"memory": "128Mi"}}]);
    namespace.apply(json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": limits}}));
    let manifests = project_file("examples/primary.yaml");
    namespace.apply(manifests.replace(
        "  walArchive:",
        "  ca: {secretName: store-ca}\n  walArchive:",
    ));
    namespace.ready("pod/app-0");
    namespace
}

#[test]
fn a_deleted_namespace_comes_back_warm_with_the_rows_since_its_last_backup() {
    let _shared = enter();
    let namespace = install();
    namespace.condition("thawrepo/app", "Archiving", "Streaming");
    namespace.sql(
        "app-0",
        &format!("\\set mib 16\n{}", project_file("e2e/workload/load.sql")),
    );
    let hot = buffered(namespace, "app-0");
    namespace.plugin(&["backup", "app"]).unwrap();
    namespace.sql(
        "app-0",
        "CREATE TABLE since AS SELECT 'the last backup'; SELECT pg_sleep(5)",
    );
    let expected = contents(namespace, "app-0");

    let namespace = install();
    assert_warm(namespace, "app-0", &hot);
    assert_eq!(contents(namespace, "app-0"), expected);
    assert!(
        namespace
            .sql("app-0", "SHOW server_version")
            .starts_with("18")
    );
    namespace.condition("thawrepo/app", "Archiving", "Streaming");

    namespace.apply(project_file("examples/replicas.yaml"));
    namespace.ready("pod/app-replica-0");
    namespace.sql("app-0", "DELETE FROM since");
    namespace.kubectl(&["scale", "statefulset/app-replica", "--replicas=2"]);
    namespace.ready("pod/app-replica-1");
    assert_warm(namespace, "app-replica-1", &hot);
    until_sql(
        namespace,
        "app-replica-1",
        "SELECT status = 'streaming' AND NOT EXISTS (TABLE since) FROM pg_stat_wal_receiver",
    );

    make_due(
        namespace,
        "thawrepo/app",
        "nextDrill",
        "2020-01-01T00:00:00Z",
    );
    namespace.condition("thawrepo/app", "Drilled", "DrillPassed");
    namespace.delete("namespace/pgthaw-e2e-app");
}
