//! A source under load, its archiver, a store, and one round of work on them.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Child, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use pgthaw_testkit::{Minio, Outcome, Pgthaw, Postgres, Proxy, Running, SmallDisk, run};

use crate::faults::Fault;
use crate::oracle::{self, Expected};

const KEPT: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Backup,
    Archive,
    Merge,
    Expire,
    Restore,
}

impl Operation {
    pub const ALL: [Self; 5] = [
        Self::Backup,
        Self::Archive,
        Self::Merge,
        Self::Expire,
        Self::Restore,
    ];
}

/// pgbench, which ends when dropped.
struct Load(Child);

impl Load {
    fn on(source: &Postgres) -> Self {
        let mut pgbench = source.client("pgbench");
        pgbench.args(["--no-vacuum", "--client=2", "--rate=30", "--time=86400"]);
        Self(
            pgbench
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct World {
    pub random: Rng,
    /// How many restores were compared with the source.
    pub compared: u64,
    load: Load,
    archiver: Option<Running>,
    pub source: Postgres,
    pub minio: Minio,
    /// Where restores go.
    pub disk: SmallDisk,
    /// One for each operation, so that a fault has a known victim.
    proxies: BTreeMap<Operation, Rc<Proxy>>,
    /// How long each took when it last ran undisturbed.
    durations: BTreeMap<Operation, Duration>,
    /// The backups that reported success, each with a time before its start.
    taken: BTreeMap<String, String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let source = Postgres::builder()
            .setting("track_commit_timestamp", "on")
            .setting("max_slot_wal_keep_size", "1GB")
            .start();
        run(source.client("pgbench").args(["--initialize", "--quiet"]));
        run(source
            .client("pgbench")
            .args(["--no-vacuum", "--transactions=1"]));
        let minio = Minio::start();
        let proxy = |operation| (operation, Rc::new(Proxy::start(minio.address())));
        let mut world = Self {
            random: Rng::with_seed(seed),
            compared: 0,
            load: Load::on(&source),
            archiver: None,
            disk: SmallDisk::new(256),
            proxies: Operation::ALL.map(proxy).into(),
            durations: [(Operation::Archive, Duration::from_millis(500))].into(),
            taken: BTreeMap::new(),
            source,
            minio,
        };
        world.archiver = Some(world.command(Operation::Archive).spawn());
        for operation in [
            Operation::Backup,
            Operation::Backup,
            Operation::Merge,
            Operation::Expire,
        ] {
            world.undisturbed(operation);
        }
        world.restore_undisturbed("", &Expected::AtLeast(world.archived_now()));
        world
    }

    pub fn proxy_of(&self, operation: Operation) -> Rc<Proxy> {
        Rc::clone(&self.proxies[&operation])
    }

    pub fn moment_in(&mut self, operation: Operation) -> Duration {
        self.durations[&operation].mul_f64(self.random.f64())
    }

    pub fn crash_source(&mut self) {
        self.source.crash();
        self.source.restart();
        self.load = Load::on(&self.source);
    }

    fn pgthaw(&self, operation: Operation, words: &str) -> Pgthaw {
        let store = self.proxies[&operation].route(self.minio.store("soak"));
        let pgthaw = Pgthaw::new(env!("CARGO_BIN_EXE_pgthaw")).words(words, &store);
        pgthaw.env("PGTHAW_SOURCE", self.source.dsn())
    }

    /// Of any operation but a restore.
    fn command(&self, operation: Operation) -> Pgthaw {
        let words = match operation {
            Operation::Backup => "backup --output json",
            Operation::Archive => "archive --max-delay 400ms",
            Operation::Merge => "merge",
            _ => &format!("expire --keep-last {KEPT} --grace 60s"),
        };
        self.pgthaw(operation, words)
    }

    fn restore(&self, arguments: &str) -> Pgthaw {
        let restore = self.pgthaw(Operation::Restore, &format!("restore {arguments}"));
        // Makes a second run of one that had finished a success.
        let restore = restore.option("--request-id", self.compared.to_string());
        self.disk.receiving(&restore, "data")
    }

    fn list(&self) -> serde_json::Value {
        self.pgthaw(Operation::Restore, "list").json()
    }

    /// The listed backups that reported success. Fails if one is missing that the policy keeps.
    fn backups(&self) -> Vec<String> {
        let listing = self.list();
        let backups = listing["backups"].as_array().unwrap().iter();
        let mut ids = Vec::from_iter(backups.map(|it| it["id"].as_str().unwrap().to_owned()));
        for id in self.taken.keys().filter(|id| !ids.contains(id)) {
            // An id starts with its time, to the second.
            let later = ids.iter().filter(|other| other[..16] >= id[..16]).count();
            assert!(later >= KEPT, "{id} is lost; there are {ids:?}");
        }
        ids.retain(|id| self.taken.contains_key(id));
        ids
    }

    /// The present, once the archive has it.
    fn archived_now(&self) -> String {
        let time = self.source.now();
        let wanted: jiff::Timestamp = time.parse().unwrap();
        pgthaw_testkit::wait_until("the archive to catch up", || {
            let listing = self.list();
            let newest = listing["windows"].as_array().unwrap().last();
            let until = newest.and_then(|window| window["until"].as_str()?.parse().ok());
            until.is_some_and(|until: jiff::Timestamp| until > wanted)
        });
        wanted.to_string()
    }

    fn note(&mut self, operation: Operation, began: String, outcome: &Outcome) {
        if operation == Operation::Backup && outcome.code == Some(0) {
            self.taken
                .insert(outcome.json()["id"].as_str().unwrap().to_owned(), began);
        }
    }

    fn undisturbed(&mut self, operation: Operation) {
        let (time, began) = (self.source.now(), Instant::now());
        let outcome = self.command(operation).succeeds();
        self.durations.insert(operation, began.elapsed());
        self.note(operation, time, &outcome);
    }

    fn restore_undisturbed(&mut self, arguments: &str, expected: &Expected) {
        let (is_fresh, began) = (!self.disk.join("data").exists(), Instant::now());
        self.restore(arguments).succeeds();
        if is_fresh {
            self.durations.insert(Operation::Restore, began.elapsed());
        }
        oracle::compare(&self.source, &self.disk.join("data"), expected);
        fs::remove_dir_all(self.disk.join("data")).unwrap();
        self.compared += 1;
    }

    fn some_target(&mut self) -> (String, Expected) {
        match self.random.u8(..3) {
            0 => (String::new(), Expected::AtLeast(self.archived_now())),
            1 => {
                let time = self.archived_now();
                (format!("--time {time}"), Expected::Exactly(time))
            }
            _ => {
                // The newest, which no expiry beside the restore removes.
                let id = self.backups().pop().unwrap();
                (
                    format!("--backup {id}"),
                    Expected::AtLeast(self.taken[&id].clone()),
                )
            }
        }
    }

    /// Runs an operation into a fault, beside another, and then to its end. True if it was hit.
    pub fn round(&mut self, operation: Operation, fault: Fault) -> bool {
        assert!(
            self.load.0.try_wait().unwrap().is_none(),
            "pgbench has ended"
        );
        let target = (operation == Operation::Restore).then(|| self.some_target());
        let others = [Operation::Backup, Operation::Merge, Operation::Expire];
        let other = self
            .random
            .choice(others)
            .filter(|other| *other != operation);
        let began = self.source.now();
        let beside = other.map(|other| (other, self.command(other).spawn()));
        let mut victim = match (operation, &target) {
            (Operation::Archive, _) => self.archiver.take().unwrap(),
            (_, Some((arguments, _))) => self.restore(arguments).spawn(),
            _ => self.command(operation).spawn(),
        };
        let was_hit = fault.strike(self, operation, &mut victim);

        let is_fatal = matches!(fault, Fault::Kill | Fault::Terminate | Fault::StoreIsFull);
        let cuts_source = matches!(fault, Fault::SourceCrashes | Fault::SourceHangsUp);
        let mut judge = |operation, process: Running, may_fail: bool| {
            let outcome = process.wait();
            let may_fail = may_fail || (cuts_source && operation == Operation::Backup);
            // A store that has not answered once is given only a few seconds.
            let gave_up = fault == Fault::StoreCrashes && outcome.code == Some(1);
            assert!(may_fail || gave_up || outcome.code == Some(0), "{outcome}");
            outcome.never_says("panicked");
            self.note(operation, began.clone(), &outcome);
            outcome.code == Some(0)
        };
        if let Some((other, process)) = beside {
            judge(other, process, false);
        }
        if operation == Operation::Archive && !is_fatal {
            self.archiver = Some(victim);
        } else {
            let succeeded = judge(operation, victim, is_fatal || fault == Fault::DiskIsFull);
            match (operation, target) {
                (Operation::Archive, _) => self.archiver = Some(self.command(operation).spawn()),
                (_, Some((arguments, expected))) => self.restore_undisturbed(&arguments, &expected),
                _ if !succeeded => self.undisturbed(operation),
                _ => {}
            }
        }
        let archiver = self.archiver.as_mut().unwrap();
        assert!(!archiver.has_ended(), "{}", archiver.stderr());
        self.backups();
        was_hit
    }

    /// Restores all that is left, and the oldest backup with all the WAL after it.
    pub fn finish(&mut self) {
        let ids = self.backups();
        for id in &ids {
            let expected = Expected::AtLeast(self.taken[id].clone());
            self.restore_undisturbed(&format!("--backup {id}"), &expected);
        }
        let expected = Expected::AtLeast(self.archived_now());
        self.restore_undisturbed(&format!("--backup {} --latest", ids[0]), &expected);
        self.pgthaw(Operation::Restore, "verify").succeeds();
    }
}
