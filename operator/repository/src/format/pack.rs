//! A pack: an object of frames, then the hashes of their pages.

use serde::{Deserialize, Serialize};

use super::{
    chunk::Frame,
    codec::FreshFrame,
    object::{BlobRef, ObjectId},
    seal::{ObjectBuilder, PageHash, TAG_BYTES},
};

/// Hashes are sealed in pieces, so that a backup can hold a piece for each link of a long chain.
pub(crate) const HASHES_PER_PIECE: u32 = 4096;

/// A pack's layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pack {
    pub id: ObjectId,
    /// Where the hashes start.
    pub frame_bytes: u32,
    pub pages: u32,
}

impl Pack {
    pub fn size(&self) -> u64 {
        u64::from(self.frame_bytes)
            + u64::from(self.pages) * size_of::<PageHash>() as u64
            + u64::from(self.hash_pieces()) * TAG_BYTES as u64
    }

    /// The blobs of its table of hashes.
    pub fn hash_blobs(self) -> impl Iterator<Item = BlobRef> {
        (0..self.hash_pieces()).filter_map(move |piece| self.hash_piece(piece))
    }

    fn hash_pieces(&self) -> u32 {
        self.pages.div_ceil(HASHES_PER_PIECE)
    }

    fn hash_piece(&self, piece: u32) -> Option<BlobRef> {
        let sealed = |hashes: u32| hashes * size_of::<PageHash>() as u32 + TAG_BYTES as u32;
        let hashes = self
            .pages
            .checked_sub(piece.checked_mul(HASHES_PER_PIECE)?)?;
        Some(BlobRef {
            object: self.id,
            offset: piece
                .checked_mul(sealed(HASHES_PER_PIECE))?
                .checked_add(self.frame_bytes)?,
            len: sealed(hashes.min(HASHES_PER_PIECE)),
        })
    }
}

pub(crate) struct PackBuilder {
    object: ObjectBuilder,
    hashes: Vec<PageHash>,
    target_bytes: usize,
}

impl PackBuilder {
    pub fn new(id: ObjectId, target_bytes: usize) -> Self {
        Self {
            // The last frame goes over the target.
            object: ObjectBuilder::new(id, target_bytes + (256 << 10)),
            hashes: Vec::new(),
            target_bytes,
        }
    }

    pub fn is_full(&self) -> bool {
        self.object.size() + size_of_val(self.hashes.as_slice()) >= self.target_bytes
    }

    pub fn push(&mut self, frame: &FreshFrame) -> Frame {
        let first_hash = self.hashes.len() as u32;
        self.hashes.extend(frame.pages.iter().map(|(_, hash)| hash));
        Frame {
            blob: self.object.push(&frame.compressed),
            first_hash,
            slots: frame.pages.iter().map(|(page, _)| Some(*page)).collect(),
        }
    }

    pub fn finish(mut self) -> (Pack, ObjectBuilder) {
        let pack = Pack {
            id: self.object.id(),
            frame_bytes: self.object.size() as u32,
            pages: self.hashes.len() as u32,
        };
        for piece in self.hashes.chunks(HASHES_PER_PIECE as usize) {
            self.object.push(piece.as_flattened());
        }
        (pack, self.object)
    }
}
