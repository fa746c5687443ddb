//! Turns a chunk's bytes into compressed frames, and frames back into its bytes.

use std::ops::Range;

use arrayvec::ArrayVec;
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::{
    chunk::{CHUNK_PAGES, Chunk, Extent, FRAME_PAGES, Frame, PAGE_BYTES, PageSet},
    seal::{Keys, PageHash, Sealer},
};
use crate::{BlobRef, Error, Result};

const FRAME_BYTES: usize = FRAME_PAGES * PAGE_BYTES;
/// On database pages, level 3 stores no less and takes longer.
const LEVEL: i32 = 1;
static ZERO_PAGE: [u8; PAGE_BYTES] = [0; PAGE_BYTES];

/// What an earlier backup holds of a chunk.
#[derive(Debug, Clone, Default)]
pub struct Known {
    pub frames: Vec<Frame>,
    /// By page. `None` where nothing is stored, or its hash could not be read.
    pub hashes: Vec<Option<PageHash>>,
}

impl Known {
    /// Tells, from its number and its bytes, whether a page is as it was stored.
    pub fn comparison(&self, keys: &Keys) -> impl Fn(usize, &[u8]) -> bool {
        let stored: PageSet = self
            .frames
            .iter()
            .flat_map(Frame::live)
            .map(|(_, page)| page)
            .collect();
        move |number, page| match is_zeros(page) {
            true => !stored.contains(number),
            false => self.hashes.get(number) == Some(&Some(keys.hash_page(page))),
        }
    }
}

fn is_zeros(page: &[u8]) -> bool {
    *page == ZERO_PAGE[..page.len()]
}

/// A chunk whose new frames have no place in a pack yet.
pub struct Encoded {
    pub extent: Extent,
    pub kept: Vec<Frame>,
    pub fresh: Vec<FreshFrame>,
}

pub struct FreshFrame {
    pub(crate) compressed: Vec<u8>,
    pub(crate) pages: ArrayVec<(u16, PageHash), FRAME_PAGES>,
}

pub struct Encoder {
    keys: Keys,
    zstd: CCtx<'static>,
    gathered: Vec<u8>,
    compressed: Vec<u8>,
}

impl Encoder {
    pub fn new(keys: Keys) -> Self {
        Self {
            keys,
            zstd: CCtx::create(),
            gathered: Vec::with_capacity(FRAME_BYTES),
            compressed: Vec::with_capacity(zstd_safe::compress_bound(FRAME_BYTES)),
        }
    }

    /// Compresses the pages of `bytes` that are neither zeros nor already `known`.
    pub fn encode(&mut self, extent: Extent, bytes: &[u8], known: Known) -> Encoded {
        let mut unchanged = [false; CHUNK_PAGES];
        let mut fresh = Vec::new();
        let mut pages = ArrayVec::new();
        for (number, page) in bytes.chunks(PAGE_BYTES).enumerate() {
            if is_zeros(page) {
                continue;
            }
            let hash = self.keys.hash_page(page);
            if known.hashes.get(number) == Some(&Some(hash)) {
                unchanged[number] = true;
                continue;
            }
            self.gathered.extend_from_slice(page);
            pages.push((number as u16, hash));
            if pages.is_full() {
                fresh.push(self.compress(pages.take()));
            }
        }
        if !pages.is_empty() {
            fresh.push(self.compress(pages));
        }
        let kept = known
            .frames
            .into_iter()
            .filter_map(|frame| frame.retaining(|page| unchanged[page]));
        Encoded {
            extent,
            kept: kept.collect(),
            fresh,
        }
    }

    fn compress(&mut self, pages: ArrayVec<(u16, PageHash), FRAME_PAGES>) -> FreshFrame {
        self.zstd
            .compress(&mut self.compressed, &self.gathered, LEVEL)
            .expect("the buffer has room for zstd's worst case");
        self.gathered.clear();
        FreshFrame {
            compressed: self.compressed.clone(),
            pages,
        }
    }
}

pub struct Decoder {
    sealer: Sealer,
    zstd: DCtx<'static>,
    decrypted: Vec<u8>,
    pages: Vec<u8>,
}

impl Decoder {
    pub fn new(keys: &Keys) -> Self {
        Self {
            sealer: keys.sealer,
            zstd: DCtx::create(),
            decrypted: Vec::new(),
            pages: vec![0; FRAME_BYTES],
        }
    }

    /// Checks that a blob's bytes are those that were written.
    pub fn check_seal(&mut self, blob: &BlobRef, sealed: &[u8]) -> Result<()> {
        self.sealer
            .open(blob, sealed, &mut self.decrypted)
            .map(drop)
    }

    /// Also checks that a frame holds as many pages as the index says.
    pub fn check_frame(&mut self, frame: &Frame, sealed: &[u8]) -> Result<()> {
        let compressed = self.sealer.open(&frame.blob, sealed, &mut self.decrypted)?;
        let len = decompress(&mut self.zstd, frame, compressed, &mut self.pages)?;
        (len.div_ceil(PAGE_BYTES) == frame.slots.len())
            .then_some(())
            .ok_or_else(|| mismatch(frame))
    }

    /// Fills `out`, of the chunk's length, from the stored bytes of each of its frames.
    pub fn decode<'a>(
        &mut self,
        chunk: &Chunk,
        sealed: impl Iterator<Item = Result<&'a [u8]>>,
        out: &mut [u8],
    ) -> Result<()> {
        let mut supplied = [false; CHUNK_PAGES];
        for (frame, sealed) in chunk.frames.iter().zip(sealed) {
            let compressed = self
                .sealer
                .open(&frame.blob, sealed?, &mut self.decrypted)?;
            // A frame's superseded pages may land too, as long as they are replaced afterwards.
            let place = in_a_row(&chunk.extent, frame)
                .filter(|pages| !supplied[pages.clone()].contains(&true));
            let fits = if let Some(pages) = place {
                let target = &mut out[pages.start * PAGE_BYTES..pages.end * PAGE_BYTES];
                let len = decompress(&mut self.zstd, frame, compressed, target)?;
                frame.live().all(|(slot, _)| (slot + 1) * PAGE_BYTES <= len)
            } else {
                let len = decompress(&mut self.zstd, frame, compressed, &mut self.pages)?;
                frame.live().all(|(slot, page)| {
                    let target = &mut out[chunk.extent.page_range(page)];
                    let source = self.pages[..len].chunks(PAGE_BYTES).nth(slot);
                    let source = source.filter(|source| source.len() == target.len());
                    source
                        .map(|source| target.copy_from_slice(source))
                        .is_some()
                })
            };
            if !fits {
                return Err(mismatch(frame));
            }
            frame.live().for_each(|(_, page)| supplied[page] = true);
        }
        for page in (0..chunk.extent.pages()).filter(|page| !supplied[*page]) {
            out[chunk.extent.page_range(page)].fill(0);
        }
        Ok(())
    }
}

/// The whole pages that a frame covers, if those in use are as far apart as they are in the frame.
fn in_a_row(extent: &Extent, frame: &Frame) -> Option<Range<usize>> {
    let (slot, page) = frame.live().next()?;
    let first = page.checked_sub(slot)?;
    let pages = first..first + frame.slots.len();
    let regular = frame.live().all(|(slot, page)| page == first + slot);
    (regular && pages.end * PAGE_BYTES <= extent.len).then_some(pages)
}

fn decompress(zstd: &mut DCtx, frame: &Frame, compressed: &[u8], out: &mut [u8]) -> Result<usize> {
    zstd.decompress(out, compressed)
        .map_err(|code| Error::damaged(frame.blob.object, zstd_safe::get_error_name(code)))
}

fn mismatch(frame: &Frame) -> Error {
    Error::damaged(frame.blob.object, "a frame does not match the index")
}
