//! Binds stored bytes to the place they were written for, so that damage or a swap is noticed.

use std::ops::Range;

use bytes::Bytes;
use twox_hash::XxHash3_128;

use super::object::{BlobRef, ObjectId};
use crate::{Error, Result};

pub(crate) const TAG_BYTES: usize = 16;

/// The hash that decides whether a page has changed.
pub type PageHash = [u8; 16];

/// A repository's keys.
#[derive(Clone)]
pub struct Keys {
    page_hash: [u8; 32],
}

impl Keys {
    pub(crate) fn new(page_hash: [u8; 32]) -> Self {
        Self { page_hash }
    }

    /// Keyed, so that a database user who chooses page contents cannot search for a collision.
    pub fn hash_page(&self, page: &[u8]) -> PageHash {
        let mut hash = PageHash::default();
        hash.copy_from_slice(
            &blake3::keyed_hash(&self.page_hash, page).as_bytes()[..size_of::<PageHash>()],
        );
        hash
    }
}

/// Seals and opens the blobs of one object.
pub(crate) struct Seal {
    seed: u64,
}

impl Seal {
    pub fn new(identity: &[u8]) -> Self {
        Self {
            seed: XxHash3_128::oneshot(identity) as u64,
        }
    }

    pub fn of(object: ObjectId) -> Self {
        Self::new(object.to_string().as_bytes())
    }

    fn tag(&self, offset: u32, content: &[u8]) -> [u8; TAG_BYTES] {
        XxHash3_128::oneshot_with_seed(self.seed.wrapping_add(offset.into()), content).to_le_bytes()
    }

    /// `blob` is the content, then room for the tag.
    pub fn seal(&self, offset: u32, blob: &mut [u8]) {
        let (content, tag) = blob.split_at_mut(blob.len() - TAG_BYTES);
        tag.copy_from_slice(&self.tag(offset, content));
    }

    pub fn open<'a>(&self, offset: u32, blob: &'a [u8]) -> Option<&'a [u8]> {
        let (content, tag) = blob.split_last_chunk()?;
        (self.tag(offset, content) == *tag).then_some(content)
    }
}

/// The content of a blob, if its bytes are those that were written there.
pub(crate) fn open<'a>(blob: &BlobRef, sealed: &'a [u8]) -> Result<&'a [u8]> {
    let content = Seal::of(blob.object).open(blob.offset, sealed);
    content.ok_or_else(|| {
        Error::damaged(
            blob.object,
            format!("the check at byte {} fails", blob.offset),
        )
    })
}

/// An object being put together from blobs.
pub struct ObjectBuilder {
    id: ObjectId,
    bytes: Vec<u8>,
    blobs: Vec<Range<usize>>,
}

impl ObjectBuilder {
    pub(crate) fn new(id: ObjectId, capacity: usize) -> Self {
        Self {
            id,
            bytes: Vec::with_capacity(capacity),
            blobs: Vec::new(),
        }
    }

    pub fn id(&self) -> ObjectId {
        self.id
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn push(&mut self, content: &[u8]) -> BlobRef {
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(content);
        self.bytes.extend_from_slice(&[0; TAG_BYTES]);
        self.blobs.push(offset..self.bytes.len());
        BlobRef {
            object: self.id,
            offset: offset as u32,
            len: (self.bytes.len() - offset) as u32,
        }
    }

    /// Seals every blob. It is left until now so that it can run on any thread.
    pub(crate) fn finish(mut self) -> Bytes {
        let seal = Seal::of(self.id);
        for blob in self.blobs {
            seal.seal(blob.start as u32, &mut self.bytes[blob]);
        }
        self.bytes.into()
    }
}
