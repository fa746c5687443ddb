//! A chunk: a piece of one file, with the stored place of each of its pages.

use std::ops::Range;

use arrayvec::ArrayVec;
use pgthaw_postgres::DataPath;

use super::object::BlobRef;

/// The unit of change. It need not equal the server's block size for a backup to be right.
pub const PAGE_BYTES: usize = 8192;
/// Pages are compressed together, since one alone is a tenth larger and slower to restore.
pub const FRAME_PAGES: usize = 16;
pub const CHUNK_PAGES: usize = 512;
/// The unit of work: a chunk is put together in memory and written with one call.
pub const CHUNK_BYTES: usize = CHUNK_PAGES * PAGE_BYTES;

/// Which part of which file a chunk is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extent {
    pub path: DataPath,
    /// The file is at least this long.
    pub file_len: u64,
    /// A multiple of `CHUNK_BYTES`.
    pub offset: u64,
    /// At most `CHUNK_BYTES`. An empty file has one chunk, of length 0.
    pub len: usize,
}

impl Extent {
    pub fn pages(&self) -> usize {
        self.len.div_ceil(PAGE_BYTES)
    }

    /// A page's bytes within the chunk. Only a file's last page can be short.
    pub fn page_range(&self, page: usize) -> Range<usize> {
        page * PAGE_BYTES..self.len.min((page + 1) * PAGE_BYTES)
    }
}

/// Some of a chunk's pages, a bit for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PageSet(pub [u8; CHUNK_PAGES / 8]);

impl PageSet {
    pub const EMPTY: Self = Self([0; _]);

    pub fn contains(&self, page: usize) -> bool {
        self.0[page / 8] & (1 << (page % 8)) != 0
    }
}

impl FromIterator<usize> for PageSet {
    fn from_iter<I: IntoIterator<Item = usize>>(pages: I) -> Self {
        let mut set = Self::EMPTY;
        pages
            .into_iter()
            .for_each(|page| set.0[page / 8] |= 1 << (page % 8));
        set
    }
}

/// A page that no frame supplies is zeros. No page is supplied twice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    pub extent: Extent,
    pub frames: Vec<Frame>,
}

impl Chunk {
    pub fn stored_bytes(&self) -> u64 {
        self.frames
            .iter()
            .map(|frame| u64::from(frame.blob.len))
            .sum()
    }

    /// Keeps only the frames, and the pages in them, that `keep` accepts.
    pub fn retain_pages(&mut self, keep: impl Fn(usize) -> bool) {
        let frames = std::mem::take(&mut self.frames).into_iter();
        self.frames = frames.filter_map(|frame| frame.retaining(&keep)).collect();
    }

    pub fn live_bytes(&self) -> u64 {
        self.frames.iter().map(Frame::live_bytes).sum()
    }
}

/// Pages of one chunk that one backup stored, compressed together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub blob: BlobRef,
    /// Where the hashes of its pages start in its pack's table.
    pub first_hash: u32,
    /// For each page in the frame, its number in the chunk, or `None` if it has been superseded.
    pub slots: ArrayVec<Option<u16>, FRAME_PAGES>,
}

impl Frame {
    /// The pages in use, as (slot, page).
    pub fn live(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.slots
            .iter()
            .enumerate()
            .filter_map(|(slot, page)| Some((slot, usize::from((*page)?))))
    }

    /// The share of its stored bytes that is in use.
    pub fn live_bytes(&self) -> u64 {
        u64::from(self.blob.len) * self.live().count() as u64 / self.slots.len() as u64
    }

    /// The same frame with only the pages that `keep` accepts, if there are any.
    pub fn retaining(mut self, mut keep: impl FnMut(usize) -> bool) -> Option<Self> {
        for slot in &mut self.slots {
            *slot = slot.filter(|page| keep(usize::from(*page)));
        }
        self.slots.iter().any(Option::is_some).then_some(self)
    }
}
