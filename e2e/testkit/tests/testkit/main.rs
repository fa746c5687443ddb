//! The kit's checks can fail, and its faults really happen.

use pgthaw_testkit::{Authority, Fault, Minio, Postgres, Proxy, command, run};

#[test]
fn contents_follow_a_standby_and_notice_one_changed_row() {
    let primary = Postgres::builder().tls(&Authority::new()).start();
    let standby = primary.standby();
    primary.sql("CREATE TABLE t AS SELECT generate_series(1, 1000) AS t; CREATE INDEX ON t (t)");
    standby.catch_up_with(&primary);
    assert_eq!(standby.contents(), primary.contents());

    standby.promote();
    standby.sql("UPDATE t SET t = 0 WHERE t = 500");
    assert_ne!(standby.contents(), primary.contents());
    standby.amcheck();
}

#[test]
fn the_proxy_spoils_only_the_requests_it_is_told_to() {
    let minio = Minio::start();
    assert_eq!(minio.objects(), []);
    let proxy = Proxy::start(minio.address());
    let fetch = || {
        let mut curl = command("curl");
        curl.args(["--silent", "--max-time", "60", proxy.endpoint().as_str()]);
        curl
    };
    for fault in [Fault::Reset, Fault::EndShort, Fault::LoseResponse] {
        proxy.inject_next(1, fault, |_| true);
        assert!(!fetch().output().unwrap().status.success());
        assert!(run(&mut fetch()).contains("AccessDenied"));
    }
    proxy.inject_next(1, Fault::Status(503), |_| true);
    assert!(run(&mut fetch()).contains("SlowDown"));
    let traffic = proxy.take_traffic();
    assert_eq!((traffic.requests.len(), traffic.faults), (7, 4));
}
