//! Archives a bulk load with both tools, and times its recovery up to the first query.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pgthaw_testkit::{Contents, Postgres, Scratch, run as execute, wait_until};

use crate::chain::{Bench, loading, start_source};
use crate::contenders::Place;
use crate::link::Link;
use crate::report::{median, peak_of};

const PREFIX: &str = "replay";

#[derive(clap::Args)]
pub struct ReplayOptions {
    /// How much WAL to write after the backup, at least, in MiB.
    #[arg(long, default_value_t = 2048)]
    wal_mib: u64,
}

pub fn run(bench: &Bench, common: &crate::Options, options: &ReplayOptions) -> Result<()> {
    let tools = &bench.contenders;
    let expected = archive(bench, options)?;
    let link = Link {
        latency: Duration::from_millis(20),
        bytes_per_second: f64::INFINITY,
    };
    let place = Place::Distant(PREFIX, link.open(tools.minio.address())?);
    let recover = |processes: Option<usize>| {
        let scratch = Scratch::under(&bench.home);
        let data = scratch.join("data");
        let mut restore = match processes {
            None => tools.pgthaw_restore(place, &data),
            Some(processes) => {
                let mut get = tools.pgbackrest("archive-get", place);
                get.args([
                    "--archive-async",
                    "--archive-get-queue-max=1GiB",
                    &format!("--process-max={processes}"),
                ]);
                get.arg("--pg1-path")
                    .arg(&data)
                    .arg("--spool-path")
                    .arg(scratch.directory("spool"));
                let mut restore = tools.pgbackrest_restore(place, &data, 8);
                restore.args([
                    "--archive-mode=off",
                    &format!(
                        "--recovery-option=restore_command={} %f %p",
                        shell_line(&get)
                    ),
                ]);
                restore
            }
        };
        rustix::fs::sync();
        let began = Instant::now();
        execute(&mut restore);
        let restored = began.elapsed().as_secs_f64();
        let server = Postgres::start_restored(&data);
        let seconds = began.elapsed().as_secs_f64();
        eprintln!("{processes:?}: restored in {restored:.1} s, open after {seconds:.1} s");
        ensure!(server.contents() == expected, "the copy differs");
        Ok(seconds)
    };
    let mut best = (f64::INFINITY, 0);
    for processes in [2, 4, 8] {
        let seconds = recover(Some(processes))?;
        best = if seconds < best.0 {
            (seconds, processes)
        } else {
            best
        };
    }
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..common.rounds {
        ours.push(recover(None)?);
        theirs.push(recover(Some(best.1))?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!(
        "Restore and replay, to the first query: pgthaw {ours:.1} s, pgBackRest {theirs:.1} s with process-max {}, ratio {:.2}",
        best.1,
        ours / theirs
    );
    tools.remove(PREFIX);
    Ok(())
}

/// Returns what the source holds at the end.
fn archive(bench: &Bench, options: &ReplayOptions) -> Result<Contents> {
    let (tools, scratch) = (&bench.contenders, Scratch::under(&bench.home));
    tools.remove(PREFIX);
    let repositories = scratch.directory("repositories");
    let (directory, minio) = (Place::Directory(&repositories), Place::Minio(PREFIX));
    let mut source = start_source(&scratch.join("source"));
    let mut push = tools.pgbackrest("archive-push", directory);
    push.args(["--compress-type=zst", "--pg1-path"])
        .arg(source.data_directory());
    tools.pgbackrest_create(directory, &source);
    source.sql(&format!(
        "ALTER SYSTEM SET archive_mode = on; ALTER SYSTEM SET max_slot_wal_keep_size = '8GB';
         ALTER SYSTEM SET archive_command = $${} %p$$",
        shell_line(&push)
    ));
    source.restart();
    // With block incrementals it would fetch this small backup's files one by one.
    let mut backup = tools.pgbackrest_at_source("backup", directory, &source);
    execute(backup.args(["--compress-type=zst", "--repo1-bundle", "--start-fast"]));
    execute(&mut tools.pgthaw_backup(minio, &source));
    let archiver = tools
        .pgthaw
        .on("archive", &tools.store(minio))
        .option("--source", source.dsn())
        .spawn();
    source.wait_for("SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'");

    let (first, began) = (source.sql("SELECT pg_current_wal_lsn()"), Instant::now());
    let written_mib = || {
        source
            .sql(&format!(
                "SELECT div(pg_current_wal_lsn() - '{first}', 1048576)"
            ))
            .parse::<u64>()
    };
    for part in 0.. {
        if written_mib()? >= options.wal_mib {
            break;
        }
        source.sql(&format!("CREATE DATABASE part_{part}"));
        source.sql_in(
            &format!("part_{part}"),
            &loading((options.wal_mib / 8).max(8)),
        );
    }
    let (mib, loading) = (written_mib()?, began.elapsed());
    let end = source.sql("SELECT clock_timestamp()");
    source.sql("SELECT pg_logical_emit_message(true, 'bench', '')");
    let plan = tools
        .pgthaw
        .on("restore", &tools.store(minio))
        .arg("--dry-run")
        .option("--time", end);
    wait_until("the archiver", || plan.run().code == Some(0));
    let behind = began.elapsed() - loading;
    println!(
        "Archiving {mib} MiB, written in {loading:.0?}: the last commit was stored {behind:.1?} later, and memory peaked at {} MiB",
        peak_of(archiver.id())?
    );
    let last = source.sql("SELECT pg_walfile_name(pg_switch_wal())");
    source.wait_for(&format!(
        "SELECT last_archived_wal >= '{last}' FROM pg_stat_archiver"
    ));
    tools.upload(&repositories, PREFIX);
    Ok(source.contents())
}

/// For a command whose words need no quoting.
fn shell_line(command: &Command) -> String {
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}={}", name.display(), value?.display())));
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    Vec::from_iter(variables.chain(words.map(|word| word.display().to_string()))).join(" ")
}
