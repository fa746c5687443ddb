//! `kubectl pgthaw`.

use crate::shop::*;

#[test]
fn the_plugin_shows_health_restores_and_fails_with_the_cause() {
    let (namespace, _shared) = enter();
    let id = SHOP.monday.0["status"]["backupId"].as_str().unwrap();
    let view = namespace.plugin(&["status", "shop"]).unwrap();
    assert!(
        view.contains("Reachable") && view.contains("shop-tuesday") && view.contains(id),
        "{view}"
    );
    let restored = namespace
        .plugin(&["restore", "shop", "--claim=by-plugin", "--backup", id])
        .unwrap();
    assert!(
        restored.contains(id) && restored.contains("PGDATA="),
        "{restored}"
    );
    for (arguments, cause) in [
        (
            &[
                "restore",
                "shop",
                "--claim=too-late",
                "--time=2999-01-01T00:00:00Z",
            ][..],
            "TargetUnreachable",
        ),
        (
            &["restore", "shop", "--claim=nowhere", "--time=noon"],
            "offset from UTC",
        ),
        (&["backup", "mistyped"], "no Repository mistyped"),
    ] {
        let refusal = namespace.plugin(arguments).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(
        namespace
            .plugin(&["completions", "bash"])
            .unwrap()
            .contains("--claim")
    );
}
