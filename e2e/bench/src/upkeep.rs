//! Measures encryption, overwriting, and what many increments do to a repository.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};
use pgthaw_testkit::{Postgres, Scratch, Store, files_under, measured, run as execute};

use crate::chain::{Bench, CHURN, PREFIX, loading, start_source};
use crate::contenders::Place;
use crate::report::{header, median};
use crate::restores::timed;

const PAGE_BYTES: u64 = 8192;

#[derive(clap::Args)]
pub struct UpkeepOptions {
    /// How many increments, each after a change to 1 % of the largest table's pages.
    #[arg(long, default_value_t = 200)]
    increments: u32,
    /// The size of the database that they are taken of, roughly, in MiB.
    #[arg(long, default_value_t = 512)]
    aged_mib: u32,
}

pub fn run(bench: &Bench, common: &crate::Options, options: &UpkeepOptions) -> Result<()> {
    header(&["Measure", "Figure", "Against", "Ratio", "Target"]);
    let is_wanted = |case: &str| case.contains(&common.only);
    if is_wanted("overwrite") {
        overwrite(bench, common.rounds)?;
    }
    if is_wanted("encryption") {
        encryption(bench, common.rounds)?;
    }
    if is_wanted("ageing") {
        ageing(bench, common, options)?;
    }
    bench.contenders.remove("upkeep/");
    Ok(())
}

fn row(measure: &str, unit: &str, [figure, against]: [f64; 2], target: f64) {
    println!(
        "| {measure} | {figure:.2} {unit} | {against:.2} {unit} | {:.2} | {target:.2} |",
        figure / against
    );
}

/// Medians of rounds in which the two take turns.
fn in_turns(rounds: u32, mut measure: impl FnMut(usize) -> Result<f64>) -> Result<[f64; 2]> {
    let mut figures = [Vec::new(), Vec::new()];
    for which in (0..rounds).flat_map(|_| [0, 1]) {
        figures[which].push(measure(which)?);
    }
    Ok(figures.map(median))
}

fn restore_times(bench: &Bench, stores: [&Store; 2], rounds: u32) -> Result<[f64; 2]> {
    let restore = |which: usize| {
        timed(&bench.home, |target| {
            bench
                .contenders
                .pgthaw
                .restore(stores[which], target)
                .command()
        })
    };
    in_turns(rounds, |which| Ok(restore(which).wall.as_secs_f64()))
}

fn fresh_store(bench: &Bench) -> Store {
    bench
        .contenders
        .minio
        .store(&format!("upkeep/{}", fastrand::u32(..)))
}

fn overwrite(bench: &Bench, rounds: u32) -> Result<()> {
    let (scratch, place) = (Scratch::under(&bench.home), Place::Minio(PREFIX));
    let targets = [scratch.join("pgthaw"), scratch.join("pgbackrest")];
    let mut commands = [
        bench.contenders.pgthaw_restore(place, &targets[0]),
        bench
            .contenders
            .pgbackrest_restore(place, &targets[1], 2 * crate::cores()),
    ];
    for (command, flag) in commands.iter_mut().zip(["--overwrite", "--delta"]) {
        execute(command);
        command.arg(flag);
    }
    let times = in_turns(rounds, |which| {
        scribble(&targets[which])?;
        Ok(measured(&commands[which]).1.wall.as_secs_f64())
    })?;
    row(
        "`--overwrite` with 2 % of pages changed, against pgBackRest's `--delta`",
        "s",
        times,
        0.5,
    );
    Ok(())
}

/// Changes one page in fifty, and leaves the files in the kernel's cache.
fn scribble(data: &Path) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for path in files_under(data.join("base")) {
        let mut file = File::options().read(true).write(true).open(path)?;
        std::io::copy(&mut file, &mut std::io::sink())?;
        for page in (0..file.metadata()?.len() / PAGE_BYTES).filter(|_| random.u8(..50) == 0) {
            file.write_all_at(b"changed", page * PAGE_BYTES + 100)?;
        }
    }
    rustix::fs::sync();
    Ok(())
}

fn encryption(bench: &Bench, rounds: u32) -> Result<()> {
    let scratch = Scratch::under(&bench.home);
    execute(
        &mut bench
            .contenders
            .pgthaw_restore(Place::Minio(PREFIX), &scratch.join("data")),
    );
    let source = Postgres::start_restored(scratch.join("data"));
    let stores = [
        fresh_store(bench).with("PGTHAW_PASSPHRASE", "only for benchmarks"),
        fresh_store(bench),
    ];
    for store in &stores {
        bench
            .contenders
            .pgthaw
            .backup(store, &source.dsn())
            .succeeds();
    }
    drop(source);
    row(
        "Restore with encryption, against without",
        "s",
        restore_times(bench, stores.each_ref(), rounds + 2)?,
        1.1,
    );
    Ok(())
}

fn ageing(bench: &Bench, common: &crate::Options, options: &UpkeepOptions) -> Result<()> {
    let (scratch, pgthaw) = (Scratch::under(&common.memory), &bench.contenders.pgthaw);
    let source = start_source(&scratch.join("source"));
    source.sql(&loading(options.aged_mib));
    let (aged, fresh) = (fresh_store(bench), fresh_store(bench));
    let expire = pgthaw.on("expire", &aged).option("--grace", "0s");
    let mut merges = 0;
    for day in 0..=options.increments {
        source.sql(&format!("\\set day {day}\n\\set percent 1\n{CHURN}"));
        pgthaw.backup(&aged, &source.dsn()).succeeds();
        // As the operator does, with a week's retention.
        let done = expire
            .option("--merge-below", "80")
            .option("--keep-last", "7")
            .json();
        merges += u32::from(!done["merged"].is_null());
    }
    let fresh_bytes = pgthaw.backup(&fresh, &source.dsn()).json()["storedBytes"].as_f64();
    let newest = pgthaw.on("list", &aged).json()["backups"][6]["fetchEfficiency"]
        .as_f64()
        .unwrap_or(0.0);
    let measure = format!(
        "Restore after {} increments and {merges} merges, at a fetch efficiency of {:.0} %, against a fresh full",
        options.increments,
        100.0 * newest
    );
    row(
        &measure,
        "s",
        restore_times(bench, [&aged, &fresh], 3 * common.rounds)?,
        1.25,
    );
    let aged_bytes = expire.option("--keep-last", "1").json()["storedBytes"].as_f64();
    let mib = [aged_bytes, fresh_bytes].map(|bytes| bytes.unwrap_or(f64::NAN) / f64::from(1 << 20));
    row(
        "Space after `--keep-last 1`, against a fresh full",
        "MiB",
        mib,
        1.25,
    );
    pgthaw.restore(&aged, scratch.join("copy")).succeeds();
    ensure!(
        Postgres::start_restored(scratch.join("copy")).contents() == source.contents(),
        "the copy differs"
    );
    Ok(())
}
