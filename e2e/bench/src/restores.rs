//! Times restores of the chain, with the contenders taking turns.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use pgthaw_testkit::{Postgres, Scratch, Usage, measured, run, size_of_files, verify_backup};
use rustix::fs::OFlags;

use crate::Options;
use crate::chain::{Bench, Chain, PREFIX};
use crate::contenders::{Pair, Place};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Scenario {
    MinioToMemory,
    DirectoryToMemory,
    MinioToDisk,
    DirectoryToDisk,
}

impl Scenario {
    pub const ALL: [Self; 4] = [
        Self::MinioToMemory,
        Self::DirectoryToMemory,
        Self::MinioToDisk,
        Self::DirectoryToDisk,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::MinioToMemory => "MinIO → memory",
            Self::DirectoryToMemory => "Directory → memory",
            Self::MinioToDisk => "MinIO → disk",
            Self::DirectoryToDisk => "Directory → disk",
        }
    }

    fn place(self, bench: &Bench) -> Place<'_> {
        match self {
            Self::MinioToMemory | Self::MinioToDisk => Place::Minio(PREFIX),
            Self::DirectoryToMemory | Self::DirectoryToDisk => {
                Place::Directory(&bench.repositories)
            }
        }
    }

    fn onto_disk(self) -> bool {
        matches!(self, Self::MinioToDisk | Self::DirectoryToDisk)
    }
}

/// Every round of one scenario.
pub struct Restores {
    pub scenario: Scenario,
    pub process_max: usize,
    pub rounds: Vec<Pair<Usage>>,
    /// Empty unless the target is a disk.
    pub direct_writes: Vec<Duration>,
}

/// Proves that pgthaw's restore equals the source, and returns its size.
pub fn check(bench: &Bench, chain: &Chain, options: &Options) -> Result<u64> {
    eprintln!("checking pgthaw's restore against the source");
    let scratch = Scratch::under(&options.memory);
    let data = scratch.join("data");
    run(&mut bench.contenders.pgthaw_restore(Place::Minio(PREFIX), &data));
    let size_bytes = size_of_files(&data);
    verify_backup(&data);
    let restored = Postgres::start_restored(&data).contents();
    ensure!(
        restored == chain.contents,
        "the restored tables differ from the source's"
    );
    Ok(size_bytes)
}

pub fn measure(
    bench: &Bench,
    scenario: Scenario,
    size_bytes: u64,
    options: &Options,
) -> Result<Restores> {
    let (place, title) = (scenario.place(bench), scenario.title());
    let parent = if scenario.onto_disk() {
        &bench.home
    } else {
        &options.memory
    };
    let pgthaw = || {
        timed(parent, |target| {
            bench.contenders.pgthaw_restore(place, target)
        })
    };
    let pgbackrest = |processes| {
        let usage = timed(parent, |target| {
            bench
                .contenders
                .pgbackrest_restore(place, target, processes)
        });
        eprintln!(
            "{title}: pgBackRest with {processes} processes {:.2?}",
            usage.wall
        );
        usage
    };

    // Neither contender is the first to read its repository when it counts.
    pgthaw();
    let process_max = options.process_max.unwrap_or_else(|| {
        let cores = crate::cores();
        pgbackrest(cores);
        let sweep = [cores, cores * 3 / 2, cores * 2, cores * 4].map(|n| (pgbackrest(n).wall, n));
        sweep
            .into_iter()
            .min()
            .map_or(cores, |(_, processes)| processes)
    });

    let mut restores = Restores {
        scenario,
        process_max,
        rounds: Vec::new(),
        direct_writes: Vec::new(),
    };
    for _ in 0..options.rounds {
        let round = Pair {
            pgbackrest: pgbackrest(process_max),
            pgthaw: pgthaw(),
        };
        eprintln!(
            "{title}: pgthaw {:.2?}, CPU {:.2?}",
            round.pgthaw.wall, round.pgthaw.cpu
        );
        restores.rounds.push(round);
        if scenario.onto_disk() {
            let time = direct_write(parent, size_bytes)
                .with_context(|| format!("cannot write directly in {parent:?}"))?;
            eprintln!("{title}: direct write {time:.2?}");
            restores.direct_writes.push(time);
        }
    }
    Ok(restores)
}

pub fn timed(parent: &Path, restore: impl Fn(&Path) -> Command) -> Usage {
    let scratch = Scratch::under(parent);
    // The removal of the last contender's files is not this one's cost.
    rustix::fs::sync();
    measured(&restore(&scratch.join("data"))).1
}

/// One file, written in order past the cache and synced. The bytes are random, because some
/// virtual disks do not store zeros.
fn direct_write(parent: &Path, size_bytes: u64) -> Result<Duration> {
    const BLOCK: usize = 8 << 20;
    const ALIGNMENT: usize = 4096;
    let mut memory = vec![0; BLOCK + ALIGNMENT];
    fastrand::fill(&mut memory);
    let block = &memory[memory.as_ptr().align_offset(ALIGNMENT)..][..BLOCK];

    let scratch = Scratch::under(parent);
    rustix::fs::sync();
    let started = Instant::now();
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .custom_flags(OFlags::DIRECT.bits().cast_signed())
        .open(scratch.join("file"))?;
    for offset in (0..size_bytes).step_by(BLOCK) {
        let length = (size_bytes - offset).min(BLOCK as u64) as usize;
        file.write_all(&block[..length.next_multiple_of(ALIGNMENT)])?;
    }
    file.sync_all()?;
    Ok(started.elapsed())
}
