//! Mistakes show in status with their real cause, and status recovers when they are put right.

use std::fs;

use pgthaw_e2e::{condition, project_file};
use pgthaw_testkit::Authority;
use serde_json::json;

use crate::shop::*;

#[test]
fn a_repository_names_a_missing_secret_a_wrong_ca_and_wrong_keys_in_turn() {
    let _shared = enter();
    let (namespace, name) = (SHOP.namespace, "thawrepo/mistaken");
    let changes = json!({"credentials": {"secretName": "late"}, "ca": {"secretName": "other-ca"}});
    let other_ca = fs::read_to_string(Authority::new().certificate()).unwrap();
    namespace.apply(secret("other-ca", json!({"ca.crt": other_ca})));
    namespace.apply(repository("mistaken", changes));
    let stuck = namespace.reason(name, "CreateContainerConfigError");
    assert!(
        message(&stuck).contains(r#"secret "late" not found"#),
        "{}",
        message(&stuck)
    );

    let keys = |password| {
        let data = json!({
            "AWS_ACCESS_KEY_ID": "pgthaw\n",
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_ENDPOINT_URL": "https://minio:9000",
            "SSL_CERT_FILE": "/has/no/effect",
        });
        namespace.apply(secret("late", data));
    };
    keys("wrong-password");
    namespace.reason(name, "StoreUntrusted");
    namespace.patch(name, json!({"spec": {"ca": {"secretName": "store-ca"}}}));
    let denied = namespace.reason(name, "StoreAccessDenied");
    assert!(!denied.to_string().contains("wrong-password"));
    keys("only-for-tests");
    namespace.ready(name);
}

#[test]
fn what_keeps_a_job_from_its_work_is_named() {
    let (namespace, _shared) = enter();
    namespace.apply(repository(
        "no-ca",
        json!({"ca": {"configMapName": "absent-ca"}}),
    ));
    let cases = [
        (
            "nowhere",
            json!({"job": {"nodeSelector": {"no": "such"}}}),
            "Unschedulable",
            "selector",
        ),
        (
            "nobody",
            json!({"job": {"serviceAccountName": "absent"}}),
            "FailedCreate",
            "absent",
        ),
        (
            "bad-label",
            json!({"job": {"podLabels": {"a": "b c"}}}),
            "CreateRefused",
            "b c",
        ),
        (
            "no-ca",
            json!({"repository": "no-ca"}),
            "FailedMount",
            "absent-ca",
        ),
        (
            "unknown-id",
            json!({"backupId": "$(HOME)"}),
            "BackupNotFound",
            "$(HOME)",
        ),
        (
            "tiny",
            json!({"target": {"claimName": "tiny", "size": "1Mi"}}),
            "ClaimTooSmall",
            "1Mi",
        ),
        (
            "no-class",
            json!({"target": {"claimName": "no-class", "storageClassName": "absent"}}),
            "ProvisioningFailed",
            "absent",
        ),
    ];
    for (name, changes, _, _) in &cases {
        let mut restore = restore(name, "shop");
        restore["spec"]
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        namespace.apply(restore);
    }
    for (name, _, reason, says) in cases {
        let name = format!("thawrestore/{name}");
        let found = namespace.reason(&name, reason);
        assert!(message(&found).contains(says), "{}", message(&found));
        namespace.delete(&name);
    }
    namespace.delete("thawrepo/no-ca");
}

#[test]
fn a_backup_that_runs_out_of_memory_says_so() {
    let (namespace, _shared) = enter();
    let source = json!({"url": "s3://backups/starved", "source": {"secretName": "shop-source"}});
    namespace.apply(repository("starved", source));
    let job = json!({"retries": 0, "resources": {"limits": {"memory": "12Mi"}}});
    namespace.apply(resource(
        "Backup",
        "starved",
        json!({"repository": "starved", "job": job}),
    ));
    let stalled = |found: &_| condition(found, "Stalled")["status"] == "True";
    let backup = namespace.until("thawbackup/starved", "stall", stalled);
    assert_eq!(
        condition(&backup, "Stalled")["reason"],
        "OOMKilled",
        "{}",
        message(&backup)
    );
}

#[test]
fn a_new_source_with_client_certificates_is_backed_up_once_confirmed() {
    let (namespace, _shared) = enter();
    namespace.apply(project_file("e2e/manifests/source.yaml").replace("shop", "second"));
    let moved = |source| {
        repository(
            "moved",
            json!({"url": "s3://backups/moved", "source": source}),
        )
    };
    let back_up = |name| namespace.apply(resource("Backup", name, json!({"repository": "moved"})));
    namespace.apply(moved(json!({"secretName": "shop-source"})));
    back_up("before");

    let authority = Authority::new();
    let (server, client) = (
        authority.issue("second", &["second"]),
        authority.issue("backup", &[]),
    );
    let read = |path| fs::read_to_string(path).unwrap();
    namespace.ready("pod/second");
    for (file, content) in [
        ("server.crt", read(&*server.certificate)),
        ("server.key", read(&*server.key)),
        ("ca.crt", read(authority.certificate())),
        (
            "pg_hba.conf",
            "local all all trust\nhostssl replication backup all cert\n".into(),
        ),
    ] {
        let write = format!("umask 077 && cat >$PGDATA/{file}");
        namespace
            .try_kubectl(
                &["exec", "-i", "second", "--", "sh", "-c", &write],
                &content,
            )
            .unwrap();
    }
    let tls = "ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_ca_file = 'ca.crt'; SELECT pg_reload_conf()";
    namespace.sql("second", tls);
    namespace.apply(secret(
        "second-tls",
        json!({
            "uri": "host=second user=backup sslmode=verify-full\n",
            "ca.crt": read(authority.certificate()),
            "tls.crt": read(&*client.certificate),
            "tls.key": read(&*client.key),
        }),
    ));

    namespace.ready("thawbackup/before");
    let keys = json!({"sslrootcert": "ca.crt", "sslcert": "tls.crt", "sslkey": "tls.key"});
    let mut source = json!({"secretName": "second-tls", "tls": keys});
    namespace.apply(moved(source.clone()));
    back_up("refused");
    let system_id = namespace.sql(
        "second",
        "SELECT system_identifier FROM pg_control_system()",
    );
    let refused = namespace.reason("thawbackup/refused", "NewCluster");
    assert!(
        message(&refused).contains(&system_id),
        "{}",
        message(&refused)
    );

    source["newCluster"] = system_id.as_str().into();
    namespace.apply(moved(source));
    back_up("confirmed");
    assert_eq!(
        namespace.ready("thawbackup/confirmed")["status"]["result"]["systemId"],
        system_id
    );
}
