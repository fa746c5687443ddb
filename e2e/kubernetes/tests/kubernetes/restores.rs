//! Restores that end in a running server with the right rows.

use pgthaw_e2e::{condition, project_file};
use serde_json::json;

use crate::shop::*;

#[test]
fn a_chain_comes_back_and_its_volume_is_never_written_again() {
    let _shared = enter();
    let (namespace, (backup, rows)) = (SHOP.namespace, &SHOP.tuesday);
    assert_eq!(backup["status"]["result"]["kind"], "incremental");
    assert_eq!(
        backup["status"]["result"]["parent"],
        SHOP.monday.0["status"]["backupId"]
    );

    let (example, name) = (
        project_file("examples/restore.yaml"),
        "thawrestore/shop-clone",
    );
    namespace.apply(&example);
    let first = namespace.ready(name);
    assert_eq!(first["status"]["backupId"], backup["status"]["backupId"]);
    assert_eq!(first["status"]["pgdata"], "/var/lib/postgresql/data/pgdata");
    assert_eq!(first["status"]["observedGeneration"], 1);
    let claim = namespace.get("pvc/shop-clone");
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "3Gi");
    assert!(claim["metadata"]["ownerReferences"].is_null());
    until_no_workers(namespace, &first);
    let events = namespace.kubectl(&["events", "--for=restores.pgthaw.dev/shop-clone"]);
    assert!(events.contains("Succeeded"), "{events}");

    let server = serve(namespace, &first);
    assert_eq!(contents(namespace, &server), *rows);
    namespace.sql(&server, "DELETE FROM orders WHERE id % 2 = 0");
    let changed = contents(namespace, &server);

    let recreate = || {
        namespace.delete(name);
        namespace.apply(&example);
        assert_eq!(
            namespace.ready(name)["status"]["result"],
            first["status"]["result"]
        );
    };
    recreate();
    let mut other = restore("shop-clone", "shop");
    other["metadata"]["name"] = "another".into();
    namespace.apply(other);
    namespace.reason("thawrestore/another", "ClaimInUse");

    namespace.delete(&format!("pod/{server}"));
    let refused = namespace.reason("thawrestore/another", "TargetNotEmpty");
    assert_eq!(condition(&refused, "Stalled")["status"], "True");
    recreate();
    assert_eq!(contents(namespace, &serve(namespace, &first)), changed);
}

#[test]
fn a_backup_id_restores_from_the_bucket_alone_with_any_name_user_and_path() {
    let _shared = enter();
    let (namespace, (backup, rows)) = (SHOP.namespace, &SHOP.monday);
    let longest = [&*"a".repeat(50); 5].join(".")[..253].to_owned();
    let spec = json!({
        "repository": longest,
        "backupId": backup["status"]["backupId"],
        "target": {"claimName": "by-id"},
        "user": 70,
        "path": "nested/data/",
    });
    namespace.apply(resource("Restore", &longest, spec));
    let name = format!("thawrestore/{longest}");
    namespace.reason(&name, "WaitingForRepository");
    namespace.apply(repository(
        &longest,
        json!({"url": "s3://backups//shop/\n"}),
    ));

    let restored = namespace.ready(&name);
    assert_eq!(
        restored["status"]["pgdata"],
        "/var/lib/postgresql/data/nested/data"
    );
    let server = serve(namespace, &restored);
    namespace.ready(&format!("thawrepo/{longest}"));
    assert_eq!(contents(namespace, &server), *rows);
}

#[test]
fn a_standby_on_three_claims_follows_its_primary() {
    let (namespace, _shared) = enter();
    namespace.apply(project_file("examples/restore-standby.yaml"));
    let restored = namespace.ready("thawrestore/shop-replica");
    assert_eq!(
        restored["status"]["backupId"],
        SHOP.monday.0["status"]["backupId"]
    );
    let server = serve(namespace, &restored);

    namespace.sql("shop", "CREATE SCHEMA later; CREATE TABLE later.news ()");
    until_sql(
        namespace,
        &server,
        "SELECT to_regclass('later.news') IS NOT NULL",
    );
    assert_eq!(contents(namespace, &server), SHOP.tuesday.1);
    let location =
        "SELECT pg_tablespace_location(oid) FROM pg_tablespace WHERE spcname = 'archive'";
    assert_eq!(namespace.sql(&server, location), "/mnt/archive/data");
    let wal = [
        "exec",
        &server,
        "--",
        "realpath",
        "/var/lib/postgresql/data/pgdata/pg_wal",
    ];
    assert_eq!(namespace.kubectl(&wal), "/mnt/wal/pg_wal");
}

#[test]
fn a_repository_on_a_claim_serves_a_restore_that_came_before_its_backup() {
    let (namespace, _shared) = enter();
    let mut early = restore("local", "shop-local");
    early["spec"]["backup"] = "local".into();
    early["spec"]["user"] = 1001.into();
    namespace.apply(project_file("examples/repository-on-a-claim.yaml"));
    namespace.apply(early);
    namespace.reason("thawrestore/local", "BackupNotFound");
    namespace.ready("thawrepo/shop-local");

    let backup = resource("Backup", "local", json!({"repository": "shop-local"}));
    namespace.apply(&backup);
    let restored = namespace.ready("thawrestore/local");
    assert_eq!(
        contents(namespace, &serve(namespace, &restored)),
        SHOP.tuesday.1
    );

    namespace.delete("thawbackup/local");
    namespace.apply(&backup);
    let recreated = namespace.ready("thawbackup/local");
    assert_eq!(
        recreated["status"]["result"]["parent"],
        restored["status"]["backupId"]
    );
}
