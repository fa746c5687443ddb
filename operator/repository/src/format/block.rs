//! The blobs of an index: blocks of chunks, and the root that lists them.

use std::collections::HashMap;

use arrayvec::ArrayVec;
use pgthaw_postgres::DataPath;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::{
    chunk::{CHUNK_BYTES, CHUNK_PAGES, Chunk, Extent, FRAME_PAGES, Frame},
    object::{BlobRef, ObjectId},
    pack::Pack,
    value::{pack_value, unpack_value},
};

/// Above a frame of incompressible pages.
const MAX_FRAME_BYTES: u32 = 132 << 10;
/// Above a block of the longest paths.
const MAX_BLOCK_BYTES: u64 = 8 << 20;
/// Above the root or the locator of 100 TB.
pub(crate) const MAX_ROOT_BYTES: u64 = 256 << 20;

/// Everything about a set of files but its chunks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Root {
    /// Parents come before their children.
    pub directories: Vec<DataPath>,
    pub blocks: Vec<BlobRef>,
    /// For each block, the `chunk_key` of each of its chunks.
    pub locator: BlobRef,
    /// Every pack that a chunk refers to, in order of id.
    pub packs: Vec<PackUse>,
}

/// How much of a pack one set of files needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackUse {
    pub pack: Pack,
    pub live_bytes: u64,
}

pub(crate) fn chunk_key(path: &DataPath, offset: u64) -> u32 {
    XxHash3_128::oneshot_with_seed(offset, path.as_bytes()) as u32
}

/// Numbers are stored as steps from what is expected, which makes most of them zero.
#[derive(Default, Serialize, Deserialize)]
struct Block {
    packs: Vec<ObjectId>,
    chunks: Vec<StoredChunk>,
}

#[derive(Serialize, Deserialize)]
struct StoredChunk {
    path: DataPath,
    file_len: u64,
    number: u32,
    len: u32,
    frames: Vec<StoredFrame>,
}

#[derive(Serialize, Deserialize)]
struct StoredFrame {
    pack: u32,
    offset_step: i32,
    first_hash_step: i32,
    len: u32,
    /// 0 for a superseded page, else one more than the pages passed over to reach it.
    slots: ArrayVec<u16, FRAME_PAGES>,
}

/// Where the last frame seen of a pack ended.
#[derive(Default, Clone, Copy)]
struct Cursor {
    offset: u32,
    hash: u32,
}

impl Cursor {
    fn after(frame: &Frame) -> Self {
        Self {
            offset: frame.blob.offset.wrapping_add(frame.blob.len),
            hash: frame.first_hash.wrapping_add(frame.slots.len() as u32),
        }
    }
}

pub fn encode_block(chunks: &[Chunk]) -> Vec<u8> {
    let mut block = Block::default();
    let mut cursors = HashMap::new();
    for Chunk { extent, frames } in chunks {
        let frames = frames.iter().map(|frame| {
            let (pack, cursor) = cursors.entry(frame.blob.object).or_insert_with(|| {
                block.packs.push(frame.blob.object);
                (block.packs.len() as u32 - 1, Cursor::default())
            });
            let expected = std::mem::replace(cursor, Cursor::after(frame));
            let mut next_page = 0;
            let slots = frame.slots.iter().map(|slot| {
                let step = slot.map_or(0, |page| page + 1 - next_page);
                next_page += step.max(1);
                step
            });
            StoredFrame {
                pack: *pack,
                offset_step: frame.blob.offset.wrapping_sub(expected.offset) as i32,
                first_hash_step: frame.first_hash.wrapping_sub(expected.hash) as i32,
                len: frame.blob.len,
                slots: slots.collect(),
            }
        });
        let frames = frames.collect();
        block.chunks.push(StoredChunk {
            path: extent.path.clone(),
            file_len: extent.file_len,
            number: (extent.offset / CHUNK_BYTES as u64) as u32,
            len: extent.len as u32,
            frames,
        });
    }
    pack_value(&block)
}

/// `None` unless every chunk keeps the format's invariants, which readers then rely on.
pub fn decode_block(bytes: &[u8]) -> Option<Vec<Chunk>> {
    let block: Block = unpack_value(bytes, MAX_BLOCK_BYTES)?;
    let mut cursors = vec![Cursor::default(); block.packs.len()];
    let decode = |stored| decode_chunk(stored, &block.packs, &mut cursors);
    block.chunks.into_iter().map(decode).collect()
}

fn decode_chunk(stored: StoredChunk, packs: &[ObjectId], cursors: &mut [Cursor]) -> Option<Chunk> {
    let extent = Extent {
        path: stored.path,
        file_len: stored.file_len,
        offset: u64::from(stored.number) * CHUNK_BYTES as u64,
        len: stored.len as usize,
    };
    if extent.len > CHUNK_BYTES || extent.offset + extent.len as u64 > extent.file_len {
        return None;
    }
    let mut supplied = [false; CHUNK_PAGES];
    let supplied = &mut supplied[..extent.pages()];
    let frames = stored.frames.into_iter().map(|stored| {
        let cursor = cursors.get_mut(stored.pack as usize)?;
        let mut slots = ArrayVec::new();
        let mut next_page = 0;
        for step in stored.slots {
            next_page += usize::from(step.max(1));
            if step > 0 && std::mem::replace(supplied.get_mut(next_page - 1)?, true) {
                return None;
            }
            slots.push((step > 0).then_some((next_page - 1) as u16));
        }
        let frame = Frame {
            blob: BlobRef {
                object: packs[stored.pack as usize],
                offset: cursor.offset.wrapping_add_signed(stored.offset_step),
                len: stored.len,
            },
            first_hash: cursor.hash.wrapping_add_signed(stored.first_hash_step),
            slots,
        };
        *cursor = Cursor::after(&frame);
        let sound = (1..=MAX_FRAME_BYTES).contains(&stored.len) && frame.live().next().is_some();
        sound.then_some(frame)
    });
    let frames = frames.collect::<Option<_>>()?;
    Some(Chunk { extent, frames })
}
