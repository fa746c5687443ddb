//! The file that holds a hot set, as specified in `docs/format.md`.
//!
//! Pages are sorted in runs when written and merged when read, so neither the server nor pgthaw
//! ever holds or sorts the whole set.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use itertools::Itertools;

use crate::{
    Error, Header, Page, Result,
    envelope::{Envelope, HEADER_BYTES, checksum},
    page::MAX_USAGE,
};

const RUN_PAGES: usize = 1 << 19;
const BLOCK_PAGES: usize = 2048;
/// Above a block in which every number has its longest form.
const MAX_BLOCK_BYTES: usize = 32 * BLOCK_PAGES;
/// 2 TiB of buffers.
const MAX_RUNS: usize = 512;

/// How many pages to load into so many buffers. The rest is for the sessions that load them.
pub(crate) fn capacity(buffers: u64) -> u64 {
    buffers - (256 + buffers / 128).min(buffers / 4)
}

/// Turns pages, in any order, into the bytes of the file.
pub struct Encoder {
    run: Vec<Page>,
    output: Vec<u8>,
    checksum: crc_fast::Digest,
    pages: u64,
}

impl Encoder {
    pub fn new(header: Header) -> Self {
        Self {
            run: Vec::new(),
            output: header.encode(),
            checksum: checksum(),
            pages: 0,
        }
    }

    pub fn pages(&self) -> u64 {
        self.pages
    }

    /// Now and then returns the next bytes of the file.
    pub fn push(&mut self, page: Page) -> Option<Vec<u8>> {
        self.run.push(page);
        self.pages += 1;
        (self.run.len() == RUN_PAGES).then(|| self.end_run())
    }

    fn end_run(&mut self) -> Vec<u8> {
        self.run.sort_unstable();
        for (number, pages) in self.run.chunks_mut(BLOCK_PAGES).enumerate() {
            let mut previous = 0;
            for page in pages.iter_mut() {
                (page.block, previous) = (page.block.wrapping_sub(previous), page.block);
            }
            let plain = postcard::to_vec(&(number == 0, pages)).expect("numbers serialise");
            let block = zstd::bulk::compress(&plain, 1).expect("memory has room");
            self.output.extend((block.len() as u32).to_le_bytes());
            self.output.extend(block);
        }
        self.run.clear();
        self.checksum.update(&self.output);
        std::mem::take(&mut self.output)
    }

    /// The rest of the file.
    pub fn finish(mut self) -> Vec<u8> {
        let mut rest = self.end_run();
        let count = [&[0; 4][..], &self.pages.to_le_bytes()].concat();
        self.checksum.update(&count);
        rest.extend(count);
        rest.extend((self.checksum.finalize() as u32).to_le_bytes());
        rest
    }
}

/// A checked file. It stays readable when it is replaced or removed.
#[derive(Clone)]
pub struct HotSet {
    file: Arc<File>,
    pub header: Header,
    /// Where each run starts.
    runs: Vec<u64>,
    by_usage: [u64; MAX_USAGE as usize + 1],
}

struct Block {
    starts_run: bool,
    pages: Vec<Page>,
    end: u64,
}

impl HotSet {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::file("read", path))?;
        let damaged = || Error::Damaged(path.to_owned());
        let mut envelope = Envelope::default();
        io::copy(&mut (&file).take(u32::MAX.into()), &mut envelope)
            .map_err(Error::file("read", path))?;
        let (header, pages) = envelope.open().ok_or_else(damaged)?;
        let mut set = Self {
            file: Arc::new(file),
            header,
            runs: Vec::new(),
            by_usage: Default::default(),
        };
        let mut offset = HEADER_BYTES as u64;
        while let Some(block) = read_block(&set.file, offset) {
            set.runs.extend(block.starts_run.then_some(offset));
            if set.runs.len() > MAX_RUNS {
                return Err(Error::TooLarge((MAX_RUNS * RUN_PAGES) as u64));
            }
            for page in block.pages {
                set.by_usage[usize::from(page.usage)] += 1;
            }
            offset = block.end;
        }
        (set.pages() == pages).then_some(set).ok_or_else(damaged)
    }

    pub fn pages(&self) -> u64 {
        self.by_usage.iter().sum()
    }

    /// At most `limit` pages, those with the highest usage counts, in the order of their addresses.
    pub fn hottest(&self, limit: u64) -> impl Iterator<Item = Page> + Send + use<> {
        let (mut allowed, mut left) = (self.by_usage, limit);
        for count in allowed.iter_mut().rev() {
            *count = left.min(*count);
            left -= *count;
        }
        let run = |start: &u64| {
            let file = Arc::clone(&self.file);
            let first = read_block(&file, *start);
            let next =
                move |block: &Block| read_block(&file, block.end).filter(|it| !it.starts_run);
            std::iter::successors(first, next).flat_map(|block| block.pages)
        };
        // A page that changes buffers during a capture can be listed twice.
        let merged = self.runs.iter().map(run).kmerge();
        merged
            .filter(move |page| {
                let count = &mut allowed[usize::from(page.usage)];
                count.checked_sub(1).map(|left| *count = left).is_some()
            })
            .dedup_by(|one, next| (one.relation, one.block) == (next.relation, next.block))
    }
}

/// `None` at the trailer, or where the file is not as it was written.
fn read_block(file: &File, offset: u64) -> Option<Block> {
    let mut len = [0; 4];
    file.read_exact_at(&mut len, offset).ok()?;
    let len =
        Some(u32::from_le_bytes(len) as usize).filter(|len| (1..=MAX_BLOCK_BYTES).contains(len))?;
    let mut stored = vec![0; len];
    file.read_exact_at(&mut stored, offset + 4).ok()?;
    let plain = zstd::bulk::decompress(&stored, MAX_BLOCK_BYTES).ok()?;
    let (starts_run, mut pages): (bool, Vec<Page>) = postcard::from_bytes(&plain).ok()?;
    let mut previous = 0u32;
    for page in &mut pages {
        previous = previous.wrapping_add(page.block);
        (page.block, page.usage) = (previous, page.usage.min(MAX_USAGE));
    }
    (pages.len() <= BLOCK_PAGES).then_some(Block {
        starts_run,
        pages,
        end: offset + 4 + len as u64,
    })
}
