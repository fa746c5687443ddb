//! Restores the benchmark chain with pgthaw and with pgBackRest, and compares them.

mod cgroup;
mod chain;
mod chart;
mod contenders;
mod link;
mod prewarm;
mod replay;
mod report;
mod restores;
mod upkeep;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use pgthaw_testkit::Pgthaw;

use crate::chain::Bench;
use crate::restores::Scenario;

/// Builds the benchmark chain, or reuses it, and prints restore and backup figures as Markdown.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    other: Option<Other>,
    /// The size of the database, roughly, in MiB.
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(8..))]
    mib: u32,
    /// How often each contender restores in each scenario.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Measure only these scenarios.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Scenario>,
    /// Build the chain again: needed to see changes to backups or to the stored format.
    #[arg(long)]
    rebuild: bool,
    /// pgBackRest's process-max, instead of the best of a sweep.
    #[arg(long)]
    process_max: Option<usize>,
    /// Where chains are kept. Restores onto disk go here too.
    #[arg(long, default_value = "/var/cache/pgthaw/bench")]
    cache: PathBuf,
    /// A memory file system with room for one restored database.
    #[arg(long, default_value = "/dev/shm")]
    memory: PathBuf,
    /// The pgthaw to measure.
    #[arg(long, env = "PGTHAW_BINARY")]
    binary: PathBuf,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Compare a cold start, autoprewarm and the sidecar on a slow disk. Needs root and cgroup v1.
    Prewarm(prewarm::Options),
    /// Measure encryption, `--overwrite`, and a repository after many increments.
    Upkeep(upkeep::Options),
    /// Measure the archiver under a bulk load, and the recovery of that load.
    Replay(replay::Options),
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(Other::Prewarm(own)) = &options.other {
        return prewarm::run(&options, own);
    }
    let bench = Bench::open(&options, Pgthaw::new(&options.binary))?;
    if let Some(Other::Replay(own)) = &options.other {
        return replay::run(&bench, &options, own);
    }
    let chain = bench.chain(options.mib)?;
    if let Some(Other::Upkeep(own)) = &options.other {
        return upkeep::run(&bench, &options, own);
    }
    let size_bytes = restores::check(&bench, &chain, &options)?;

    let chosen = |scenario: &Scenario| options.only.is_empty() || options.only.contains(scenario);
    let restores = Scenario::ALL
        .into_iter()
        .filter(chosen)
        .map(|scenario| restores::measure(&bench, scenario, size_bytes, &options))
        .collect::<Result<Vec<_>>>()?;
    print!("{}", report::render(&chain, &restores, size_bytes));
    Ok(())
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
