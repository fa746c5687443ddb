//! Binds stored bytes to the place they were written for, so that damage or a swap is noticed.
//! With a master key, sealing also encrypts.

use std::ops::Range;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use bytes::Bytes;
use twox_hash::XxHash3_128;

use super::{
    key::Key,
    object::{BlobRef, ObjectId},
};
use crate::{Error, Result};

pub(crate) const TAG_BYTES: usize = 16;

/// The hash that decides whether a page has changed.
pub type PageHash = [u8; 16];

/// A repository's keys.
#[derive(Clone)]
pub struct Keys {
    page_hash: Key,
    pub(crate) sealer: Sealer,
}

impl Keys {
    pub(crate) fn new(repository: uuid::Uuid, sealer: Sealer) -> Self {
        let material = [repository.as_bytes(), sealer.0.as_slice().as_flattened()].concat();
        Self {
            page_hash: blake3::derive_key("pgthaw 1 page hash", &material),
            sealer,
        }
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

/// Makes a repository's seals, from its master key if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Sealer(pub Option<Key>);

impl Sealer {
    /// Nothing else may ever be sealed under `name`: each name has its own key, and offsets are nonces.
    pub fn for_name(&self, name: &[u8]) -> Seal {
        let Some(master) = &self.0 else {
            return Seal::Checksum {
                seed: XxHash3_128::oneshot(name) as u64,
            };
        };
        let key = UnboundKey::new(&AES_256_GCM, blake3::keyed_hash(master, name).as_bytes());
        Seal::Cipher(LessSafeKey::new(key.expect("the key has 256 bits")))
    }

    pub fn for_object(&self, object: ObjectId) -> Seal {
        self.for_name(object.to_string().as_bytes())
    }

    /// The content of a blob, if its bytes are those that were written there.
    pub fn open<'a>(
        &self,
        blob: &BlobRef,
        sealed: &'a [u8],
        room: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let content = self.for_object(blob.object).open(blob.offset, sealed, room);
        content.ok_or_else(|| {
            Error::damaged(
                blob.object,
                format!("the check at byte {} fails", blob.offset),
            )
        })
    }
}

/// Seals and opens the blobs of one object.
pub(crate) enum Seal {
    Checksum { seed: u64 },
    Cipher(LessSafeKey),
}

fn checksum(seed: u64, offset: u32, content: &[u8]) -> [u8; TAG_BYTES] {
    XxHash3_128::oneshot_with_seed(seed.wrapping_add(offset.into()), content).to_le_bytes()
}

fn nonce(offset: u32) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..4].copy_from_slice(&offset.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

impl Seal {
    /// `blob` is the content, then room for the tag.
    pub fn seal(&self, offset: u32, blob: &mut [u8]) {
        let (content, tag) = blob.split_at_mut(blob.len() - TAG_BYTES);
        match self {
            Self::Checksum { seed } => tag.copy_from_slice(&checksum(*seed, offset, content)),
            Self::Cipher(key) => {
                let sealed = key.seal_in_place_separate_tag(nonce(offset), Aad::empty(), content);
                tag.copy_from_slice(sealed.expect("a blob is within GCM's limit").as_ref());
            }
        }
    }

    /// The content, which is in `room` if it had to be decrypted.
    pub fn open<'a>(&self, offset: u32, blob: &'a [u8], room: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let (content, tag) = blob.split_last_chunk::<TAG_BYTES>()?;
        match self {
            Self::Checksum { seed } => {
                (checksum(*seed, offset, content) == *tag).then_some(content)
            }
            Self::Cipher(key) => {
                room.resize(room.len().max(content.len()), 0);
                let plain = &mut room[..content.len()];
                key.open_separate_gather(nonce(offset), Aad::empty(), content, tag, plain)
                    .ok()?;
                Some(plain)
            }
        }
    }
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
    pub(crate) fn finish(mut self, keys: &Keys) -> Bytes {
        let seal = keys.sealer.for_object(self.id);
        for blob in self.blobs {
            seal.seal(blob.start as u32, &mut self.bytes[blob]);
        }
        self.bytes.into()
    }
}
