//! Retention, encryption and overwriting, through the resources.

use serde_json::json;

use crate::shop::*;

#[test]
fn an_encrypted_repository_keeps_what_it_is_told_to_and_overwrites_once() {
    let (namespace, _shared) = enter();
    namespace.apply(secret(
        "passphrase",
        json!({"passphrase": "only for tests\n"}),
    ));
    let spec = json!({
        "url": "s3://backups/vault",
        "source": {"secretName": "shop-source"},
        "encryption": {"secretName": "passphrase"},
        "retention": {"keepLast": 2, "grace": "0s"},
    });
    namespace.apply(repository("vault", spec));
    let maintained = |what, done: &dyn Fn(&serde_json::Value) -> bool| {
        let work = |it: &serde_json::Value| it["status"]["maintenance"].clone();
        let found = namespace.until("thawrepo/vault", what, |it| {
            work(it)["finishedAt"].is_string() && done(&work(it))
        });
        work(&found)["result"].clone()
    };
    let back_up = |name: &str, remove_on_delete: bool| {
        namespace.apply(resource(
            "Backup",
            name,
            json!({"repository": "vault", "removeOnDelete": remove_on_delete}),
        ));
        let id = namespace.ready(&format!("thawbackup/{name}"))["status"]["backupId"].clone();
        maintained("expire", &|work| work["after"] == id)
    };
    back_up("vault-1", false);
    back_up("vault-2", false);
    let third = back_up("vault-3", true);
    assert_eq!((&third["kept"], &third["removed"]), (&json!(2), &json!(1)));
    namespace.delete("thawbackup/vault-2");
    namespace.delete("thawbackup/vault-3");
    assert_eq!(
        maintained("remove", &|work| work["removing"].is_array())["kept"],
        1
    );
    namespace.apply(repository(
        "vault-without-key",
        json!({"url": "s3://backups/vault"}),
    ));
    namespace.reason("thawrepo/vault-without-key", "NoPassphrase");

    let request = |name: &str, token: &str| {
        let spec =
            json!({"repository": "vault", "target": {"claimName": "vault"}, "overwrite": token});
        namespace.apply(resource("Restore", name, spec));
        format!("thawrestore/{name}")
    };
    let first = namespace.ready(&request("vault", "monday"));
    let server = serve(namespace, &first);
    namespace.sql(&server, "DROP TABLE events");
    namespace.reason(&request("vault-too-early", "tuesday"), "ClaimInUse");
    namespace.delete(&format!("pod/{server}"));
    namespace.reason(&request("vault-same-token", "monday"), "CannotOverwrite");

    let second = namespace.ready(&request("vault-again", "tuesday"));
    assert!(second["status"]["result"]["reusedBytes"].as_u64() > Some(0));
    assert_eq!(
        contents(namespace, &serve(namespace, &second)),
        SHOP.tuesday.1
    );
}
