//! The WAL archive, and restores to a time.

use pgthaw_e2e::{operator_metrics, project_file};
use pgthaw_testkit::wait_until;
use serde_json::json;

use crate::shop::*;

#[test]
fn a_dropped_table_comes_back_from_the_second_before() {
    let _shared = enter();
    let (namespace, repo) = (SHOP.namespace, "thawrepo/ledger");
    namespace.apply(project_file("e2e/manifests/source.yaml").replace("shop", "ledger"));
    namespace.ready("pod/ledger");
    let sql = |script: &str| namespace.sql("ledger", script);
    let spec = json!({"url": "s3://backups/ledger", "source": {"secretName": "ledger-source"}, "walArchive": {}});
    namespace.apply(repository("ledger", spec));
    namespace.condition(repo, "Archiving", "UnboundedSlot");
    sql("ALTER SYSTEM SET max_slot_wal_keep_size = '1GB'; SELECT pg_reload_conf()");
    namespace.patch(repo, json!({"spec": {"walArchive": {"maxDelay": "2s"}}}));
    // No Backup was applied: WAL that none leads into starts one.
    let streaming = namespace.condition(repo, "Archiving", "Streaming");
    assert!(streaming["status"]["walArchive"]["recoverableFrom"].is_string());
    let lag = r#"pgthaw_archive_lag_seconds{namespace="pgthaw-e2e",repository="ledger"}"#;
    wait_until(lag, || operator_metrics().contains(lag));

    sql("CREATE TABLE orders AS SELECT generate_series(1, 1000) AS id; SELECT pg_sleep(1)");
    let expected = contents(namespace, "ledger");
    let second_before = sql("DROP TABLE orders; SELECT now() - interval '1 s'");
    let example = project_file("examples/restore-to-a-time.yaml").replace("shop", "ledger");
    namespace.apply(example.replace("2027-01-04T18:00:00Z", &second_before));
    let restored = namespace.ready("thawrestore/ledger-before");
    let copy = serve(namespace, &restored);
    assert_eq!(contents(namespace, &copy), expected);
    namespace.delete(&format!("pod/{copy}"));

    let slots = || sql("SELECT count(*) FROM pg_replication_slots");
    assert_eq!(slots(), "1");
    namespace.patch(repo, json!({"spec": {"walArchive": {"enabled": false}}}));
    namespace.condition(repo, "Archiving", "SlotDropped");
    assert_eq!(slots(), "0");
    namespace.patch(repo, json!({"spec": {"walArchive": {"enabled": true}}}));
    wait_until("a new slot", || slots() == "1");
    sql("ALTER ROLE backup PASSWORD 'changed'");
    namespace.delete(repo);
    let events = namespace.kubectl(&["events", "--types=Warning"]);
    assert!(events.contains("pg_drop_replication_slot"), "{events}");
    until_no_workers(namespace, &streaming);
    namespace.delete("pod/ledger");
}
