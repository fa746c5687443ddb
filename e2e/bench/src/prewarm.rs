//! Times a cold start, autoprewarm and the sidecar on a disk like a cloud's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pgthaw_testkit::{Pgthaw, Port, Postgres, Scratch, files_under, give_to_test_user, wait_until};
use rustix::fs::{Advice, fadvise};

use crate::{
    cgroup::Cgroup,
    chain::loading,
    chart,
    report::{header, median},
};

const SCATTERED: &str = include_str!("../../workload/hot.sql");
const DENSE: &str = include_str!("../../workload/dense.sql");
const LISTS: [&str; 2] = ["autoprewarm.blocks", "pgthaw.hotset"];
const PRELOAD: &str = "shared_preload_libraries=pg_prewarm";
const DRAWN_SECONDS: f64 = 30.0;

#[derive(clap::Args)]
pub struct PrewarmOptions {
    /// The versions to warm. The first one is drawn
    #[arg(long, value_delimiter = ',', default_value = "17,18")]
    majors: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Cold,
    Autoprewarm,
    Sidecar,
    SidecarOnStandby,
}

struct Start {
    /// From the server's start until clients are let in.
    ready_after: f64,
    /// Transactions in each second from then on.
    throughput: Vec<f64>,
    /// The first second of new clients afterwards. Each new session must map the buffers anew.
    later_first_second: f64,
}

impl Start {
    fn steady(&self) -> f64 {
        median(self.throughput[self.throughput.len() - 3..].to_vec())
    }

    fn percentages(&self) -> impl Iterator<Item = f64> {
        let steady = self.steady();
        self.throughput
            .iter()
            .map(move |rate| 100.0 * rate / steady)
    }

    fn line(&self) -> Vec<(f64, f64)> {
        let running = (0..)
            .zip(self.percentages())
            .map(|(second, rate)| (self.ready_after + f64::from(second) + 0.5, rate));
        [(0.0, 0.0), (self.ready_after, 0.0)]
            .into_iter()
            .chain(running)
            .collect()
    }
}

struct Subject {
    pgthaw: Pgthaw,
    data: PathBuf,
    scratch: Scratch,
    script: PathBuf,
    orders: String,
}

pub fn run(common: &crate::Options, options: &PrewarmOptions) -> Result<()> {
    header(&[
        "PostgreSQL",
        "Hot set",
        "Cold start to 90 %",
        "autoprewarm",
        "pgthaw",
        "pgthaw, standby",
        "First second: of steady, and of later clients' first",
    ]);
    for major in &options.majors {
        let data = database(common, *major)?;
        for (name, script) in [("scattered", SCATTERED), ("dense", DENSE)] {
            let drawn = *major == options.majors[0] && script == SCATTERED;
            let subject = Subject::heat(Pgthaw::new(&common.binary), &data, script)?;
            let start = |contender| subject.start(contender, drawn);
            let (cold, theirs) = (start(Contender::Cold)?, start(Contender::Autoprewarm)?);
            let (ours, standby) = (
                start(Contender::Sidecar)?,
                start(Contender::SidecarOnStandby)?,
            );
            let slow = cold.percentages().take_while(|rate| *rate < 90.0).count();
            let against = |start: &Start| {
                format!(
                    "{:.1} s ({:.2})",
                    start.ready_after,
                    start.ready_after / theirs.ready_after
                )
            };
            let mean = |figure: fn(&Start) -> f64| figure(&ours).midpoint(figure(&standby));
            let first = 100.0 * mean(|start| start.throughput[0]);
            println!(
                "| {major} | {name} | {:.0} s | {:.1} s | {} | {} | {:.0} %, {:.0} % |",
                cold.ready_after + slow as f64,
                theirs.ready_after,
                against(&ours),
                against(&standby),
                first / mean(Start::steady),
                first / mean(|start| start.later_first_second),
            );
            if drawn {
                let lines = [
                    ("Cold start", cold.line()),
                    ("autoprewarm", theirs.line()),
                    ("pgthaw", ours.line()),
                ];
                let title =
                    format!("PostgreSQL {major} on a disk of 3,000 reads and 125 MiB a second");
                chart::draw(
                    &common.charts.join("prewarm.svg"),
                    &title,
                    DRAWN_SECONDS,
                    &lines,
                )?;
            }
        }
    }
    Ok(())
}

/// A stopped server's directory, which is kept for later runs.
fn database(options: &crate::Options, major: u32) -> Result<PathBuf> {
    let home = std::path::absolute(
        options
            .cache
            .join(format!("prewarm-{major}-{}-mib", options.mib)),
    )?;
    let (data, unfinished) = (home.join("data"), home.join("unfinished"));
    if !data.exists() {
        eprintln!("loading {} MiB into PostgreSQL {major}", options.mib);
        let _ = fs::remove_dir_all(&unfinished);
        fs::create_dir_all(&home)?;
        give_to_test_user(&home);
        let builder = Postgres::builder()
            .major(major)
            .directory(&unfinished)
            .initdb_arg("--wal-segsize=16");
        let mut server = builder
            .setting("shared_buffers", "1GB")
            .setting("maintenance_work_mem", "512MB")
            .start();
        server.sql(&loading(options.mib));
        server.stop();
        fs::rename(unfinished, &data)?;
    }
    Ok(data)
}

impl Subject {
    /// Runs the script until its pages are hot, and keeps both tools' lists of them.
    fn heat(pgthaw: Pgthaw, data: &Path, script: &str) -> Result<Self> {
        let scratch = Scratch::new();
        clear(data);
        let mut server =
            Postgres::try_start_restored(data, &[PRELOAD]).map_err(anyhow::Error::msg)?;
        let subject = Self {
            pgthaw,
            data: data.to_owned(),
            script: scratch.file("script.sql", script),
            orders: server.sql("SELECT max(id) FROM orders"),
            scratch,
        };
        subject.clients(&server, 20)?;
        let sidecar = subject.sidecar(&Port::reserve()).spawn();
        wait_until("a saved list", || data.join(LISTS[1]).exists());
        drop(sidecar);
        server.stop();
        for list in LISTS {
            fs::copy(data.join(list), subject.scratch.join(list))?;
        }
        Ok(subject)
    }

    fn sidecar(&self, port: &Port) -> Pgthaw {
        self.pgthaw
            .arg("sidecar")
            .option("--data-dir", &self.data)
            .option("--port", port.to_string())
    }

    fn start(&self, contender: Contender, drawn: bool) -> Result<Start> {
        self.prepare(contender)?;
        let (port, ready) = (Port::reserve(), Scratch::new());
        let sidecar = self
            .sidecar(&port)
            .option("--ready-file", ready.join("file"));
        let has_sidecar = matches!(contender, Contender::Sidecar | Contender::SidecarOnStandby);
        let _disk = Cgroup::slow_disk(&self.data, 3000, 125 << 20)?;
        let memory = Cgroup::memory_limit(64 << 20)?;

        let began = Instant::now();
        let mut sidecar = has_sidecar.then(|| {
            sidecar.arg("--before-start").succeeds();
            memory.holding(&sidecar).spawn()
        });
        let preloads = matches!(
            contender,
            Contender::Autoprewarm | Contender::SidecarOnStandby
        );
        let settings = if preloads { &[PRELOAD][..] } else { &[] };
        let mut server =
            Postgres::try_start_restored(&self.data, settings).map_err(anyhow::Error::msg)?;
        let is_ready = || match contender {
            Contender::Cold => true,
            Contender::Autoprewarm => server.log().contains("successfully prewarmed"),
            _ => ready.join("file").exists(),
        };
        while !is_ready() {
            ensure!(
                !sidecar.as_mut().is_some_and(|it| it.has_ended()),
                "the sidecar has ended"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        let ready_after = began.elapsed().as_secs_f64();
        let seconds = if drawn || contender == Contender::Cold {
            DRAWN_SECONDS + 2.0 - ready_after
        } else {
            0.0
        };
        let throughput = self.clients(&server, (seconds as u32).max(6))?;
        let later_first_second = self.clients(&server, 5)?[0];
        if let Some(log) = sidecar.map(|sidecar| sidecar.stderr()) {
            ensure!(log.contains("is warm"), "the sidecar failed: {log}");
        }
        eprintln!("ready after {ready_after:.2} s, then {throughput:.0?}");
        server.stop();
        Ok(Start {
            ready_after,
            throughput,
            later_first_second,
        })
    }

    /// Gives the contender its list, and empties the kernel's cache of the database.
    fn prepare(&self, contender: Contender) -> Result<()> {
        clear(&self.data);
        let list = match contender {
            Contender::Cold => None,
            Contender::Autoprewarm => Some(LISTS[0]),
            _ => Some(LISTS[1]),
        };
        if let Some(list) = list {
            fs::copy(self.scratch.join(list), self.data.join(list))?;
            give_to_test_user(self.data.join(list));
        }
        if contender == Contender::SidecarOnStandby {
            File::create(self.data.join("standby.signal"))?;
        }
        rustix::fs::sync();
        for file in files_under(self.data.join("base")) {
            fadvise(File::open(file)?, 0, None, Advice::DontNeed)?;
        }
        Ok(())
    }

    fn clients(&self, server: &Postgres, seconds: u32) -> Result<Vec<f64>> {
        let mut pgbench = server.client("pgbench");
        pgbench.args([
            "-n",
            "-M",
            "prepared",
            "-c",
            "4",
            "-P",
            "1",
            "-T",
            &seconds.to_string(),
        ]);
        let output = pgbench
            .arg(format!("-Dorders={}", self.orders))
            .arg("-f")
            .arg(&self.script)
            .output()?;
        let progress = String::from_utf8_lossy(&output.stderr);
        let rate = |line: &str| line.split(", ").nth(1)?.strip_suffix(" tps")?.parse().ok();
        let rates: Vec<f64> = progress.lines().filter_map(rate).collect();
        Some(rates)
            .filter(|rates| rates.len() > 3)
            .with_context(|| format!("pgbench failed: {progress}"))
    }
}

/// Leaves a primary with no list.
fn clear(data: &Path) {
    for name in LISTS.iter().chain(&["standby.signal"]) {
        let _ = fs::remove_file(data.join(name));
    }
}
