//! Pods that die at random under pgbench.

use std::thread::sleep;
use std::time::Duration;

use pgthaw_e2e::{Namespace, kill_operator, project_file};
use pgthaw_testkit::pgbench::{BALANCES_AGREE, COMMITTED, digest};
use pgthaw_testkit::setting;
use serde_json::json;

use crate::shop::*;

const COUNT: &str = "SELECT count(*) FROM pgbench_history";

/// Kills a worker of `object`, or the operator, unless the work has finished by then.
fn disturb(namespace: Namespace, object: &str, random: &mut fastrand::Rng) -> Option<&'static str> {
    let owner = namespace.until(object, "start", |it| it["status"].is_object());
    sleep(Duration::from_millis(random.u64(1000..6000)));
    let kill = |selector: &str| {
        let running = "--field-selector=status.phase=Running";
        let killed = namespace.kubectl(&[
            "delete",
            "pod",
            selector,
            running,
            "--grace-period=1",
            "--wait=false",
        ]);
        killed.contains("deleted")
    };
    if namespace.get(object)["status"]["finishedAt"].is_string() {
        return None;
    }
    match random.u8(..4) {
        0 => {
            kill_operator();
            Some("operator")
        }
        1 => kill(&workers_of(&namespace.get("thawrepo/soak"))).then_some("archiver"),
        _ => kill(&workers_of(&owner)).then_some("job"),
    }
}

#[test]
#[ignore = "it takes minutes; e2e/soak.sh runs it"]
fn killed_pods_bring_no_wrong_restore() {
    let (namespace, _shared) = enter();
    let mut random = fastrand::Rng::with_seed(setting("PGTHAW_SOAK_SEED", 1));
    let source = project_file("e2e/manifests/source.yaml").replace("shop", "soak");
    let settings = "track_commit_timestamp=on, -c, max_slot_wal_keep_size=1GB";
    namespace.apply(source.replace("fsync=off", &format!("fsync=off, -c, {settings}")));
    namespace.ready("pod/soak");
    let load = "pgbench -iq && pgbench -nt1 && { pgbench -n -R30 -T86400 >/dev/null 2>&1 & }";
    namespace.kubectl(&["exec", "soak", "--", "sh", "-c", load]);
    // With little CPU, Jobs last long enough to be hit.
    let job = json!({"resources": {"limits": {"cpu": "150m"}}});
    let spec = json!({"url": "s3://backups/soak", "source": {"secretName": "soak-source"}, "walArchive": {}, "job": job});
    namespace.apply(repository("soak", spec));
    namespace.condition("thawrepo/soak", "Archiving", "Streaming");

    let mut faults = Vec::new();
    for round in 0.. {
        let name = format!("soak-{round}");
        let (backup, copy) = (format!("thawbackup/{name}"), format!("thawrestore/{name}"));
        let before = namespace.sql("soak", COUNT);
        namespace.apply(resource("Backup", &name, json!({"repository": "soak"})));
        faults.extend(disturb(namespace, &backup, &mut random).map(|pod| ("Backup", pod)));
        namespace.ready(&backup);
        namespace.apply(restore(&name, "soak"));
        namespace.until(&format!("pvc/{name}"), "exist", |it| it.is_object());
        faults.extend(disturb(namespace, &copy, &mut random).map(|pod| ("Restore", pod)));
        let pod = serve(namespace, &namespace.ready(&copy));

        let copied: u64 = namespace.sql(&pod, COUNT).parse().unwrap();
        assert!(copied >= before.parse().unwrap());
        let first = digest(&format!("ORDER BY {COMMITTED} LIMIT {copied}"));
        assert_eq!(
            namespace.sql(&pod, &digest("")),
            namespace.sql("soak", &first)
        );
        assert_eq!(namespace.sql(&pod, BALANCES_AGREE), "t");
        namespace.delete(&format!("pod/{pod}"));
        if faults.len() as u64 >= setting("PGTHAW_SOAK_PODS", 20) {
            break;
        }
        assert!(round < 10 * (faults.len() + 1), "the kills come too late");
    }
    faults.sort_unstable();
    for same in faults.chunk_by(PartialEq::eq) {
        println!("faults: {} {} {}", same[0].0, same[0].1, same.len());
    }
}
