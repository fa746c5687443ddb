//! `pgthaw sidecar` beside a server that comes and goes.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use pgthaw_testkit::{Pgthaw, Port, Postgres, Running, Scratch, give_to_test_user, wait_until};
use serde_json::Value;

use crate::support::{number, pgthaw};
use crate::warmth::{assert_holds, buffered, heat, warm_site};

pub struct Sidecar {
    pub process: Running,
    port: Port,
}

pub fn sidecar(data: &Path) -> Pgthaw {
    pgthaw()
        .arg("sidecar")
        .env("PGDATA", data)
        .option("--interval", "300ms")
}

impl Sidecar {
    pub fn start(command: Pgthaw) -> Self {
        let port = Port::reserve();
        Self {
            process: command.option("--port", port.to_string()).spawn(),
            port,
        }
    }

    fn get(&self, path: &str) -> Option<String> {
        let url = format!("http://127.0.0.1:{}/{path}", self.port);
        let reply = Command::new("curl")
            .args(["-sf", "--noproxy", "*", &url])
            .output()
            .unwrap();
        reply
            .status
            .success()
            .then(|| String::from_utf8(reply.stdout).unwrap())
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            status = self
                .get("status")
                .map_or(Value::Null, |text| text.parse().unwrap());
            status.is_object() && holds(&status)
        });
        status
    }
}

#[test]
fn a_copy_is_ready_only_when_warm_and_comes_back_warm_from_a_crash() {
    let site = warm_site(Postgres::builder());
    let hot = buffered(&site.source);
    let data = site.restored(site.take().id());
    let ready_file = site.scratch.join("ready");
    let command = sidecar(&data).option("--ready-file", &ready_file);
    let beside = Sidecar::start(command.clone());
    beside.until("the sidecar", |_| true);
    assert_eq!(beside.get("ready"), None);

    let mut copy = Postgres::start_restored(&data);
    wait_until("readiness", || beside.get("ready").is_some());
    assert_holds(&copy, &hot);
    assert!(
        beside
            .get("metrics")
            .unwrap()
            .contains("pgthaw_hibernator_warm 1")
    );

    // With no extension, the sidecar still saves, and a backup carries what it saved.
    copy.sql("DROP EXTENSION pg_buffercache; SELECT count(*) FROM cold");
    beside.until("a larger list", |it| {
        number(it, "savedPages") > number(it, "listedPages") + 330
    });
    assert_eq!(site.backup_of(&copy).json()["hotSet"]["origin"], "sidecar");
    copy.sql("CREATE EXTENSION pg_buffercache");
    let hotter = buffered(&copy);
    copy.crash();
    let down = beside.until("the crash to be seen", |it| {
        it["phase"] == "WaitingForServer"
    });
    assert_eq!(down["ready"], true);

    drop(beside);
    let beside = Sidecar::start(command);
    assert_eq!(beside.until("the new sidecar", |_| true)["ready"], true);
    copy.restart();
    beside.until("warmth", |it| it["phase"] == "Warm");
    assert_holds(&copy, &hotter);
}

#[test]
fn a_restart_while_cold_keeps_the_good_list() {
    let site = warm_site(Postgres::builder());
    let hot = buffered(&site.source);
    site.take();
    let data = site.scratch.join("data");
    site.restore(&data)
        .option("--standby", site.source.dsn())
        .succeeds();

    // This server cannot be warmed, though its buffers can be listed.
    let beside = Sidecar::start(sidecar(&data));
    let mut cold = Postgres::try_start_restored(&data, &["shared_preload_libraries="]).unwrap();
    let status = beside.until("failure", |it| it["phase"] == "Cold");
    assert!(
        status["ready"] == true
            && status["coldBecause"]
                .as_str()
                .unwrap()
                .contains("pg_prewarm")
    );
    let sessions = "SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'";
    let sessions = || cold.sql_in("template1", sessions).parse::<u32>().unwrap();
    let before = sessions();
    wait_until("a capture", || sessions() > before);
    fs::write(data.join("autoprewarm.blocks"), "<<0>>\n").unwrap();
    cold.stop();
    wait_until("the list", || {
        data.join("autoprewarm.blocks").metadata().unwrap().len() > 100
    });

    let copy = Postgres::start_restored(&data);
    beside.until("warmth", |it| it["phase"] == "Warm");
    assert_holds(&copy, &hot);
}

#[test]
fn a_copy_of_the_volume_from_long_ago_loads_no_list() {
    let site = warm_site(Postgres::builder());
    site.take();
    let data = site.scratch.join("data");
    site.restore(&data)
        .option("--standby", site.source.dsn())
        .succeeds();
    let list = fs::File::open(data.join("autoprewarm.blocks")).unwrap();
    list.set_modified(SystemTime::now() - Duration::from_secs(90 * 86400))
        .unwrap();

    let much_later = sidecar(&data).option("--max-age", "1ms");
    much_later.arg("--before-start").succeeds();
    assert!(!data.join("autoprewarm.blocks").exists());
    let (beside, copy) = (Sidecar::start(much_later), Postgres::start_restored(&data));
    let status = beside.until("failure", |it| it["phase"] == "Cold");
    assert!(
        status["coldBecause"]
            .as_str()
            .unwrap()
            .contains("too long ago")
    );
    assert!(buffered(&copy).is_empty());
}

#[test]
fn whatever_goes_wrong_lets_traffic_in_and_says_why() {
    let site = warm_site(Postgres::builder().hba("host all stranger all reject"));
    let data = site.restored(site.take().id());
    let late = Sidecar::start(sidecar(&data).option("--deadline", "300ms"));
    assert_eq!(
        late.until("the deadline", |it| it["ready"] == true)["phase"],
        "WaitingForServer"
    );
    drop(late);

    let _copy = Postgres::start_restored(&data);
    let damaged = Scratch::new();
    damaged.directory("global");
    damaged.file("global/pg_control", [0; 8]);
    give_to_test_user(damaged.file("pgthaw.hotset", "nonsense"));
    for (command, cause) in [
        (
            sidecar(&data).env("POSTGRES_USER", "stranger"),
            "pg_hba.conf",
        ),
        (sidecar(&data).env("PGTHAW_SERVER", "port=none"), "port"),
        (sidecar(&site.scratch.join("absent")), "no hot set"),
        (sidecar(damaged.path()), "damaged"),
    ] {
        let status = Sidecar::start(command).until(cause, |it| it["ready"] == true);
        assert!(
            status["coldBecause"].as_str().unwrap().contains(cause),
            "{status}"
        );
    }
}

#[test]
fn a_standby_follows_its_primarys_hot_set() {
    let mut site = warm_site(Postgres::builder());
    site.source.sql("CREATE EXTENSION pg_prewarm");
    site.source.sql_in(
        "other's",
        "CREATE SCHEMA \"Tools\"; CREATE EXTENSION pg_prewarm SCHEMA \"Tools\"",
    );
    site.source.restart();
    site.take();
    let data = site.scratch.join("data");
    site.restore(&data)
        .option("--standby", site.source.dsn())
        .succeeds();
    let standby = Postgres::start_restored(&data);
    let beside = Sidecar::start(sidecar(&data).arg("--follow"));
    beside.until("warmth", |it| it["phase"] == "Warm");
    assert!(buffered(&standby).len() < 100);

    heat(&site.source);
    let hot = buffered(&site.source);
    wait_until("the standby to follow", || {
        hot.is_subset(&buffered(&standby))
    });
    assert_holds(&standby, &hot);
}
