//! Times restores of the chain from each store to each target, with the contenders taking turns.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use pgthaw_testkit::{
    Fault, Minio, Postgres, Proxy, Scratch, Usage, command, measured, postgres_program,
    size_of_files, under, verify_backup,
};

use crate::cgroup::Cgroup;
use crate::chain::{Bench, Chain, PREFIX};
use crate::contenders::{Place, pgbackrest_version};
use crate::link::Link;
use crate::report::{MIB, cpu, fastest, header, peak, row, versus, wall};
use crate::{Options, chart, cores, floors};

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Memory,
    Disk,
    SmallJob,
    OneCpu,
}

pub fn run(bench: &Bench, chain: &Chain, options: &Options) -> Result<()> {
    let tools = &bench.contenders;
    let (directory, minio) = (Place::Directory(&bench.repositories), Place::Minio(PREFIX));
    let distant = Place::Distant(PREFIX, Link::LIKE_S3.open(tools.minio.address())?);
    let size_bytes = examine(bench, chain, options)?;
    println!("{} on {} cores.\n", pgbackrest_version(), cores());
    header(&[
        "Restore",
        "pgthaw against pgBackRest",
        "`process-max`",
        "CPU",
        "Memory",
        "Plain write",
    ]);
    let mut bars = Vec::new();
    for (title, place, target) in [
        ("S3-like → disk", distant, Target::Disk),
        ("MinIO → disk", minio, Target::Disk),
        ("MinIO → memory", minio, Target::Memory),
        ("MinIO → disk, in 128 MiB", minio, Target::SmallJob),
        ("MinIO → disk, on one CPU", minio, Target::OneCpu),
        ("Directory → disk", directory, Target::Disk),
        ("Directory → memory", directory, Target::Memory),
    ]
    .into_iter()
    .filter(|case| case.0.contains(&options.only))
    {
        let parent = if target == Target::Memory {
            &options.memory
        } else {
            &bench.home
        };
        let small = (target == Target::SmallJob)
            .then(|| Cgroup::memory_limit(128 << 20))
            .transpose()?;
        let limited = |command: Command| match (&small, target) {
            (Some(small), _) => under(&small.prefix(), &command),
            (_, Target::OneCpu) => under(&["taskset", "--cpu-list", "0"], &command),
            _ => command,
        };
        let pgthaw = || timed(parent, |data| limited(tools.pgthaw_restore(place, data)));
        let pgbackrest = |processes| {
            timed(parent, |data| {
                limited(tools.pgbackrest_restore(place, data, processes))
            })
        };
        let factors = match (place, target) {
            (Place::Distant(..), _) => [4, 8, 16],
            (_, Target::SmallJob | Target::OneCpu) => [1, 2, 3],
            _ => [1, 2, 4],
        };
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for processes in factors.map(|factor| factor * cores()) {
            ours.push(pgthaw());
            theirs.push((pgbackrest(processes), processes));
        }
        eprintln!(
            "{title}: {:.2?} against {:.2?}",
            Vec::from_iter(ours.iter().map(|it| it.wall)),
            Vec::from_iter(theirs.iter().map(|it| it.0.wall))
        );
        let (ours, (theirs, processes)) = (
            fastest(ours),
            theirs
                .into_iter()
                .min_by_key(|it| it.0.wall)
                .context("no run")?,
        );
        let floor = floors::direct_write(parent, size_bytes)?;
        row(&[
            title.into(),
            versus(wall(ours), wall(theirs)),
            processes.to_string(),
            format!("{:.1} s ({:.2})", cpu(ours), cpu(ours) / cpu(theirs)),
            peak(ours),
            format!("{floor:.2} s ({:.2})", wall(ours) / floor),
        ]);
        bars.push((title, [wall(ours), wall(theirs)]));
    }
    if options.only.is_empty() {
        chart::bars(
            &options.charts.join("restore.svg"),
            "Seconds to restore a chain of seven backups",
            &bars,
        )?;
        println!();
        others(bench, options, size_bytes)?;
    }
    Ok(())
}

/// Proves that pgthaw's restore equals the source, and returns its size.
fn examine(bench: &Bench, chain: &Chain, options: &Options) -> Result<u64> {
    let scratch = Scratch::under(&options.memory);
    let data = scratch.join("data");
    let serial = main_thread_share(bench.contenders.pgthaw_restore(Place::Minio(PREFIX), &data))?;
    let size_bytes = size_of_files(&data);
    println!(
        "{:.0} MiB, of which zstd alone needs {:.2} CPU seconds. The one serial thread takes {:.1} % of a restore's CPU.",
        size_bytes as f64 / MIB,
        floors::zstd_seconds(&data, size_bytes)?,
        100.0 * serial
    );
    verify_backup(&data);
    ensure!(
        Postgres::start_restored(&data).contents() == chain.contents,
        "the restored tables differ from the source's"
    );
    Ok(size_bytes)
}

/// The main thread reads the index, plans and syncs. All else is spread over the cores.
fn main_thread_share(mut restore: Command) -> Result<f64> {
    let mut child = restore
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let id = child.id();
    // The figures of a process that has ended stay until it is waited for.
    while !fs::read_to_string(format!("/proc/{id}/stat"))?.contains(") Z ") {
        thread::sleep(Duration::from_millis(20));
    }
    let ticks = |path: String| -> Result<f64> {
        Ok(fs::read_to_string(path)?
            .split(' ')
            .skip(13)
            .take(2)
            .flat_map(str::parse::<f64>)
            .sum())
    };
    let share = ticks(format!("/proc/{id}/task/{id}/stat"))? / ticks(format!("/proc/{id}/stat"))?;
    ensure!(child.wait()?.success(), "the restore failed");
    Ok(share)
}

fn others(bench: &Bench, options: &Options, size_bytes: u64) -> Result<()> {
    let tools = &bench.contenders;
    header(&["Restore", "Time"]);
    let compare = |title: &str,
                   parent: &Path,
                   rounds: u32,
                   contenders: [&dyn Fn(&Path) -> Command; 2]| {
        let runs =
            Vec::from_iter((0..rounds).map(|_| contenders.map(|restore| timed(parent, restore))));
        let [ours, theirs] = [0, 1].map(|which| wall(fastest(runs.iter().map(|run| run[which]))));
        row(&[title.into(), versus(ours, theirs)]);
    };
    let from_directory =
        |data: &Path| tools.pgthaw_restore(Place::Directory(&bench.repositories), data);
    let combine = |data: &Path| {
        let mut combine = command(postgres_program(17, "pg_combinebackup"));
        combine
            .args(["--no-manifest", "--sync-method=syncfs"])
            .args(bench.native_chain())
            .arg("--output")
            .arg(data);
        combine
    };
    compare(
        "Directory → disk, against `pg_combinebackup`",
        &bench.home,
        options.rounds,
        [&from_directory, &combine],
    );
    compare(
        "Directory → memory, against `pg_combinebackup`",
        &options.memory,
        options.rounds,
        [&from_directory, &combine],
    );

    let scratch = Scratch::under(&options.memory);
    pgthaw_testkit::run(&mut from_directory(&scratch.join("source")));
    let fresh = Place::Minio("fresh");
    pgthaw_testkit::run(
        &mut tools.pgthaw_backup(fresh, &Postgres::start_restored(scratch.join("source"))),
    );
    drop(scratch);
    let from_minio = |data: &Path| tools.pgthaw_restore(Place::Minio(PREFIX), data);
    compare(
        "The chain from MinIO, against a fresh full backup",
        &bench.home,
        options.rounds,
        [&from_minio, &|data| tools.pgthaw_restore(fresh, data)],
    );
    tools.remove("fresh/");

    // The proxy must read the requests, so this MinIO has no TLS, and pgBackRest cannot use it.
    let plain = Minio::start_with(None, Some(&bench.home.join("minio")));
    let proxies = [(); 2].map(|()| Proxy::start(plain.address()));
    for proxy in &proxies {
        proxy.shape(
            Link::LIKE_S3.latency,
            Some(Link::LIKE_S3.bytes_per_second as u64),
        );
    }
    proxies[0].inject(|request| {
        (request.concurrency > 8 || fastrand::u8(..50) == 0).then_some(Fault::Status(503))
    });
    let through = |which: usize, data: &Path| {
        tools
            .pgthaw
            .restore(
                &proxies[which].route(plain.store(&format!("{PREFIX}/pgthaw"))),
                data,
            )
            .command()
    };
    compare(
        "S3-like, refusing 2 % of requests and all beyond eight at once, against not refusing",
        &bench.home,
        options.rounds,
        [&|data| through(0, data), &|data| through(1, data)],
    );

    let _slow = Cgroup::slow_disk(&bench.home, 3000, 125 << 20)?;
    let ours = wall(timed(&bench.home, from_minio));
    row(&[
        "MinIO → a disk of 125 MiB a second, against a plain write".into(),
        versus(ours, floors::direct_write(&bench.home, size_bytes)?),
    ]);
    Ok(())
}

pub fn timed(parent: &Path, restore: impl Fn(&Path) -> Command) -> Usage {
    let scratch = Scratch::under(parent);
    // The removal of the last contender's files is not this one's cost.
    rustix::fs::sync();
    measured(&restore(&scratch.join("data"))).1
}
