//! Drills on a Repository.

use pgthaw_e2e::{condition, operator_metrics, project_file};
use pgthaw_testkit::wait_until;
use serde_json::json;

use crate::shop::*;

#[test]
fn a_drill_passes_on_a_sound_backup_and_fails_on_a_corrupt_index() {
    let ((namespace, _shared), repo) = (enter(), "thawrepo/stock");
    namespace.apply(project_file("e2e/manifests/source.yaml").replace("shop", "stock"));
    namespace.ready("pod/stock");
    let drill = json!({"cron": "@yearly", "query": "SELECT count(*) = 1000 FROM items"});
    let spec = json!({"url": "s3://backups/stock", "source": {"secretName": "stock-source"}, "drill": drill});
    namespace.apply(repository("stock", spec));
    let drill_after = |script: &str, day: &str, reason: &str| {
        namespace.sql("stock", script);
        namespace.plugin(&["backup", "stock"]).unwrap();
        make_due(namespace, repo, "nextDrill", day);
        namespace.condition(repo, "Drilled", reason)
    };

    let items = "CREATE TABLE items AS SELECT generate_series(1, 1000) id;
        CREATE FUNCTION rank_of(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
        CREATE INDEX by_rank ON items (rank_of(id))";
    let passed = drill_after(items, "2020-01-01T00:00:00Z", "DrillPassed");
    let result = &passed["status"]["lastDrill"]["result"];
    assert!(result["secondsToRecover"].as_f64() > Some(0.0));
    assert_eq!(result["backup"], passed["status"]["lastBackup"]["id"]);

    let corrupt = "CREATE OR REPLACE FUNCTION rank_of(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN -$1; END'";
    let failed = drill_after(corrupt, "2020-01-02T00:00:00Z", "DrillFailed");
    assert!(
        condition(&failed, "Drilled")["message"]
            .as_str()
            .unwrap()
            .contains("by_rank")
    );
    assert_eq!(condition(&failed, "Ready")["status"], "True");
    let metric = r#"pgthaw_drill_passed{namespace="pgthaw-e2e",repository="stock"} 0"#;
    wait_until(metric, || operator_metrics().contains(metric));
    wait_until("the scratch volumes to go", || {
        !namespace
            .kubectl(&["get", "pvc,pods", "--output=name"])
            .contains("stock-drill")
    });
    namespace.delete("pod/stock");
}
