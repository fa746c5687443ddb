//! Measures pgthaw beside its peers and the hardware's limits.

mod backups;
mod cgroup;
mod chain;
mod chart;
mod contenders;
mod floors;
mod link;
mod planning;
mod prewarm;
mod replay;
mod report;
mod restores;
mod shapes;
mod sweep;
mod upkeep;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use pgthaw_testkit::Pgthaw;

use crate::chain::Bench;

/// Prints figures as Markdown. Limits on a disk, memory or CPU need root and cgroup v1.
#[derive(Parser)]
struct Options {
    /// What to measure [default: all, which takes about an hour]
    parts: Vec<Part>,
    /// The size of the database, roughly, in MiB
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(8..))]
    mib: u32,
    /// How often each contender runs in each case
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Measure only the cases whose names hold this text
    #[arg(long, default_value = "")]
    only: String,
    /// Build the chain again: needed to see changes to backups or to the stored format
    #[arg(long)]
    rebuild: bool,
    /// Where chains are kept. Restores onto disk go here too
    #[arg(long, default_value = "/var/cache/pgthaw/bench")]
    cache: PathBuf,
    /// A memory file system with room for one restored database
    #[arg(long, default_value = "/dev/shm")]
    memory: PathBuf,
    /// Where charts go
    #[arg(long, default_value = "docs")]
    charts: PathBuf,
    /// The pgthaw to measure
    #[arg(long, env = "PGTHAW_BINARY")]
    binary: PathBuf,
    #[command(flatten)]
    prewarm: prewarm::PrewarmOptions,
    #[command(flatten)]
    replay: replay::ReplayOptions,
    #[command(flatten)]
    upkeep: upkeep::UpkeepOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The time and space that the benchmark chain's backups took
    Backups,
    /// Restores of that chain, from each store to each target
    Restores,
    /// Databases of other shapes and sizes
    Shapes,
    /// Self-tuned transfers against fixed settings
    Sweep,
    /// The index of a 10 TB chain
    Planning,
    /// Encryption, `--overwrite`, and a repository after many increments
    Upkeep,
    /// The archiver under a bulk load, and the recovery of that load
    Replay,
    /// A cold start, autoprewarm and the sidecar on a slow disk
    Prewarm,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let bench = Bench::open(&options, Pgthaw::new(&options.binary))?;
    let is_wanted = |part: &&Part| options.parts.is_empty() || options.parts.contains(part);
    for part in Part::value_variants().iter().filter(is_wanted) {
        let chain = || bench.chain(options.mib);
        match part {
            Part::Backups => backups::print(&chain()?),
            Part::Restores => restores::run(&bench, &chain()?, &options)?,
            Part::Shapes => shapes::run(&bench, &options)?,
            Part::Sweep => sweep::run(&bench, &options)?,
            Part::Planning => planning::run(&bench)?,
            Part::Upkeep => chain().and_then(|_| upkeep::run(&bench, &options, &options.upkeep))?,
            Part::Replay => replay::run(&bench, &options, &options.replay)?,
            Part::Prewarm => prewarm::run(&options, &options.prewarm)?,
        }
        println!();
    }
    Ok(())
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
