//! Has the kernel read pages shortly before the server asks for them.
//!
//! Advice to read returns at once, so one thread keeps many reads in flight. What it reads counts
//! against this process's memory limit, so it runs only a few batches ahead of their consumer.

use std::{
    collections::VecDeque,
    fs::{self, File},
    num::NonZeroU64,
    ops::Range,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use itertools::Itertools;
use rustix::fs::{Advice, fadvise};
use tokio::sync::mpsc;

use super::tuner::{Tuner, pages_in};
use crate::{Page, Relation};

const BATCH_PAGES: u32 = 128;
const QUEUED_BATCHES: usize = 4;
/// Enough for 200,000 reads a second at a millisecond each, and short work for a slow disk.
const READS_IN_FLIGHT: usize = 192;
const PAGES_IN_FLIGHT: u32 = 1024;
const DEFAULT_TABLESPACE: u32 = 1663;
const GLOBAL_TABLESPACE: u32 = 1664;

/// How a server lays its relations out in files.
#[derive(Clone)]
pub(super) struct Files {
    pub data_dir: PathBuf,
    pub major: u32,
    pub block_bytes: u64,
    pub segment_blocks: u32,
}

impl Files {
    fn open(&self, relation: Relation, segment: u32) -> Option<File> {
        let database = relation.database.to_string();
        let directory = match relation.tablespace {
            GLOBAL_TABLESPACE => self.data_dir.join("global"),
            DEFAULT_TABLESPACE => self.data_dir.join("base").join(database),
            oid => {
                let prefix = format!("PG_{}_", self.major);
                let mut versions = fs::read_dir(self.data_dir.join(format!("pg_tblspc/{oid}")))
                    .ok()?
                    .flatten();
                let ours = versions
                    .find(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))?;
                ours.path().join(database)
            }
        };
        let mut name = relation.filenode.to_string();
        if relation.fork > 0 {
            name = format!("{name}_{}", relation.fork_name()?);
        }
        if segment > 0 {
            name = format!("{name}.{segment}");
        }
        let file = File::open(directory.join(name)).ok()?;
        // Otherwise the kernel adds guesses of its own, which spend the disk's allowance.
        let _ = fadvise(&file, 0, None, Advice::Random);
        Some(file)
    }
}

/// Wanted pages of one file, which are in the kernel's cache.
pub(super) struct Batch {
    pub relation: Relation,
    pub blocks: Vec<Range<u32>>,
    /// How many of them the file holds.
    pub present: u32,
}

impl Batch {
    pub fn pages(&self) -> u32 {
        pages_in(&self.blocks)
    }
}

pub(super) struct ReadAhead {
    pub batches: mpsc::Receiver<Batch>,
    idle: Arc<AtomicBool>,
}

impl ReadAhead {
    pub fn start(files: Files, pages: impl Iterator<Item = Page> + Send + 'static) -> Self {
        let (sender, batches) = mpsc::channel(QUEUED_BATCHES);
        let idle = Arc::new(AtomicBool::new(false));
        let reader = Reader {
            files,
            idle: Arc::clone(&idle),
            tuner: Tuner::default(),
            in_flight: VecDeque::new(),
            last_landed: Instant::now(),
            sender,
        };
        std::thread::spawn(move || reader.run(pages));
        Self { batches, idle }
    }

    /// The remaining batches are only counted, not read.
    pub fn stop_reading(&self) {
        self.idle.store(true, Relaxed);
    }
}

struct Flight {
    batch: Batch,
    file: Option<File>,
    /// In blocks from the start of the file.
    reads: Vec<Range<u32>>,
}

struct Reader {
    files: Files,
    idle: Arc<AtomicBool>,
    tuner: Tuner,
    in_flight: VecDeque<Flight>,
    last_landed: Instant,
    sender: mpsc::Sender<Batch>,
}

impl Reader {
    /// `None` if the consumer has gone.
    fn run(mut self, pages: impl Iterator<Item = Page>) -> Option<()> {
        let segment_blocks = self.files.segment_blocks;
        let valid = pages.filter(|page| page.block < u32::MAX);
        let by_file = valid.chunk_by(|page| (page.relation, page.block / segment_blocks));
        for ((relation, segment), pages) in &by_file {
            for pages in &pages.chunks(BATCH_PAGES as usize) {
                let join = |one: Range<u32>, next: Range<u32>| {
                    if one.end == next.start {
                        Ok(one.start..next.end)
                    } else {
                        Err((one, next))
                    }
                };
                let blocks = pages.map(|page| page.block..page.block + 1).coalesce(join);
                self.launch(relation, segment, blocks.collect());
                while self.is_crowded() {
                    self.land()?;
                }
            }
        }
        while !self.in_flight.is_empty() {
            self.land()?;
        }
        Some(())
    }

    fn is_crowded(&self) -> bool {
        let flights = || self.in_flight.iter().map(|flight| &flight.reads);
        self.in_flight.len() > 1
            && (flights().map(|reads| reads.len().max(1)).sum::<usize>() > READS_IN_FLIGHT
                || flights().map(|reads| pages_in(reads)).sum::<u32>() > PAGES_IN_FLIGHT)
    }

    fn launch(&mut self, relation: Relation, segment: u32, blocks: Vec<Range<u32>>) {
        let Files {
            block_bytes,
            segment_blocks,
            ..
        } = self.files;
        let file = self.files.open(relation, segment);
        let len = file
            .as_ref()
            .and_then(|file| file.metadata().ok())
            .map_or(0, |file| file.len());
        let (first, held) = (segment * segment_blocks, (len / block_bytes) as u32);
        let within = blocks
            .iter()
            .map(|range| range.start - first..held.min(range.end - first));
        let within: Vec<_> = within.filter(|range| !range.is_empty()).collect();
        let reads = if self.idle.load(Relaxed) {
            Vec::new()
        } else {
            self.tuner.merge(&within)
        };
        for (file, read) in file.iter().cartesian_product(&reads) {
            let len = NonZeroU64::new(u64::from(read.end - read.start) * block_bytes);
            let _ = fadvise(
                file,
                u64::from(read.start) * block_bytes,
                len,
                Advice::WillNeed,
            );
        }
        let batch = Batch {
            relation,
            blocks,
            present: pages_in(&within),
        };
        self.in_flight.push_back(Flight { batch, file, reads });
    }

    /// Waits for the oldest batch, and passes it on.
    fn land(&mut self) -> Option<()> {
        let Flight { batch, file, reads } = self.in_flight.pop_front()?;
        if let (Some(file), Some(last)) = (file, reads.last()) {
            let _ = file.read_at(&mut [0], u64::from(last.end) * self.files.block_bytes - 1);
        }
        let now = Instant::now();
        self.tuner
            .record(&reads, now - std::mem::replace(&mut self.last_landed, now));
        self.sender.blocking_send(batch).ok()
    }
}
