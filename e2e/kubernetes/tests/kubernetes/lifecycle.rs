//! Upgrading, confining and uninstalling the operator.

use pgthaw_e2e::{
    Namespace, OPERATOR, install_operator, leader, operator_metrics, uninstall_operator,
};
use serde_json::{Value, json};

use crate::interruptions::slow_restore;
use crate::shop::*;

#[test]
fn an_upgrade_and_an_uninstall_during_a_restore_lose_nothing() {
    let (namespace, _alone) = enter_alone();
    let outside = neighbour("pgthaw-e2e-outside");
    let restore = slow_restore("upgraded");
    let job = || {
        namespace.kubectl(&[
            "get",
            "jobs",
            &workers_of(&restore),
            "--output=jsonpath={.items[*].metadata.uid}",
        ])
    };
    let (first_job, first_leader) = (job(), leader());
    install_operator(&["watchNamespaces={pgthaw-e2e,default}"]);
    pgthaw_testkit::wait_until("a new leader", || {
        leader() != first_leader && operator_metrics().contains("pgthaw_leader 1")
    });
    // This namespace's RoleBinding is gone, as after its deletion, when the replicas next start.
    Namespace("default").delete("rolebinding/pgthaw");
    OPERATOR.kubectl(&["delete", "pods", "--all"]);
    pgthaw_testkit::wait_until("a leader", || {
        operator_metrics().contains("pgthaw_leader 1")
    });
    let log = OPERATOR.kubectl(&["logs", &leader()]);
    assert!(
        log.lines().all(|line| line.parse::<Value>().is_ok()),
        "{log}"
    );
    assert!(job().is_empty() || job() == first_job);

    outside.apply(repository("outside", json!({})));
    namespace.apply(repository("inside", json!({})));
    namespace.ready("thawrepo/inside");
    assert_eq!(
        outside.get("thawrepo/outside")["status"],
        json!({"observedGeneration": -1})
    );
    let operator = "--as=system:serviceaccount:pgthaw-system:pgthaw";
    outside
        .try_kubectl(&["auth", "can-i", "create", "jobs", operator], "")
        .unwrap_err();

    uninstall_operator();
    assert_eq!(
        namespace.get("thawbackup/shop-monday")["status"],
        SHOP.monday.0["status"]
    );
    install_operator(&[]);
    outside.ready("thawrepo/outside");
    let restored = namespace.ready("thawrestore/upgraded");
    let server = serve(namespace, &restored);
    assert_eq!(contents(namespace, &server), SHOP.tuesday.1);
    namespace.delete(&format!("pod/{server}"));
}
