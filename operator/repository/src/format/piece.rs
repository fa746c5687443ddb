//! A piece: one object of archived WAL, with what a restore must know of the records in it.

use std::ops::Range;

use bytes::Bytes;
use jiff::Timestamp;
use pgthaw_postgres::Lsn;
use serde::{Deserialize, Serialize};
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::{
    object::{BlobRef, ObjectId},
    reel::{Commit, Tip},
    seal::{Keys, ObjectBuilder, TAG_BYTES},
    value::{pack_value, unpack_value},
};
use crate::{Error, Result};

/// Frames end at multiples of this, which is the smallest segment size.
const FRAME_BYTES: u64 = 1 << 20;
const LEVEL: i32 = 1;
const FULL_STORED_BYTES: usize = 8 << 20;
const FULL_WAL_BYTES: u64 = 64 << 20;
const FULL_COMMITS: usize = 100_000;
/// Far above what a full piece has.
const MAX_VALUE_BYTES: u64 = 8 << 20;
/// The first blob, which holds the length of the second.
const LEAD_BYTES: u32 = (size_of::<u32>() + TAG_BYTES) as u32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PieceHeader {
    pub start: Lsn,
    pub tip: Tip,
    /// The last one in the reel's earlier pieces.
    pub commit_before: Option<Commit>,
    /// The stored lengths of the commits and of each frame.
    commits_len: u32,
    frame_lens: Vec<u32>,
    /// Where the commits start in the object.
    #[serde(skip)]
    body_at: u32,
}

fn blob<'a>(
    keys: &Keys,
    object: ObjectId,
    bytes: &'a [u8],
    (offset, len): (u32, u32),
    room: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let sealed = bytes.get(offset as usize..offset as usize + len as usize);
    let sealed = sealed.ok_or_else(|| Error::damaged(object, "it is cut short"))?;
    keys.sealer.open(
        &BlobRef {
            object,
            offset,
            len,
        },
        sealed,
        room,
    )
}

fn unreadable(object: ObjectId) -> Error {
    Error::damaged(object, "it is not a piece of WAL")
}

impl PieceHeader {
    /// How many of a piece's first bytes `parse` needs, told from its first few.
    pub(crate) fn extent(keys: &Keys, object: ObjectId, first: &[u8]) -> Result<u32> {
        let mut room = Vec::new();
        let lead = blob(keys, object, first, (0, LEAD_BYTES), &mut room)?;
        let len = lead.first_chunk().map(|len| u32::from_le_bytes(*len));
        let len = len.filter(|len| u64::from(*len) < MAX_VALUE_BYTES);
        Ok(LEAD_BYTES + len.ok_or_else(|| unreadable(object))?)
    }

    pub(crate) fn parse(keys: &Keys, object: ObjectId, first: &[u8]) -> Result<Self> {
        let (body_at, mut room) = (Self::extent(keys, object, first)?, Vec::new());
        let packed = blob(
            keys,
            object,
            first,
            (LEAD_BYTES, body_at - LEAD_BYTES),
            &mut room,
        )?;
        let header = unpack_value::<Self>(packed, MAX_VALUE_BYTES).filter(|header| {
            let len = header.tip.end.0.checked_sub(header.start.0);
            len.is_some_and(|len| len <= 2 * FULL_WAL_BYTES)
                && header.tip.is_plausible()
                && header.frames().count() == header.frame_lens.len()
        });
        let header = header.ok_or_else(|| unreadable(object))?;
        Ok(Self { body_at, ..header })
    }

    pub(crate) fn commits_blob(&self, object: ObjectId) -> BlobRef {
        BlobRef {
            object,
            offset: self.body_at,
            len: self.commits_len,
        }
    }

    /// The commits whose records end in this piece, from the content of their blob.
    pub(crate) fn commits(object: ObjectId, packed: &[u8]) -> Result<Vec<Commit>> {
        let (mut start, mut micros) = (Lsn(0), 0i64);
        let next = |(step, len, later): (u64, u64, i64)| {
            (start, micros) = (start.plus(step), micros.wrapping_add(later));
            let time = Timestamp::from_microsecond(micros).ok()?;
            Some(Commit {
                start,
                end: start.plus(len),
                time,
            })
        };
        let steps = unpack_value::<Vec<_>>(packed, MAX_VALUE_BYTES);
        let commits = steps.and_then(|steps| steps.into_iter().map(next).collect());
        commits.ok_or_else(|| unreadable(object))
    }

    fn frames(&self) -> impl Iterator<Item = Range<Lsn>> + '_ {
        let frame_from = |start: Lsn| {
            let end = start.plus(FRAME_BYTES - start.0 % FRAME_BYTES);
            (start < self.tip.end).then(|| start..end.min(self.tip.end))
        };
        std::iter::successors(frame_from(self.start), move |last| frame_from(last.end))
    }
}

/// Checks and decompresses whole pieces.
pub struct PieceDecoder {
    keys: Keys,
    zstd: DCtx<'static>,
    decrypted: Vec<u8>,
    wal: Vec<u8>,
}

impl PieceDecoder {
    pub fn new(keys: &Keys) -> Self {
        Self {
            keys: keys.clone(),
            zstd: DCtx::create(),
            decrypted: Vec::new(),
            wal: vec![0; FRAME_BYTES as usize],
        }
    }

    /// Shows `each` the piece's WAL, in parts that never cross a segment's end.
    pub fn decode<E: From<Error>>(
        &mut self,
        object: ObjectId,
        piece: &[u8],
        mut each: impl FnMut(Lsn, &[u8]) -> Result<(), E>,
    ) -> Result<PieceHeader, E> {
        let header = PieceHeader::parse(&self.keys, object, piece)?;
        let mut place = (header.body_at, header.commits_len);
        blob(&self.keys, object, piece, place, &mut self.decrypted)?;
        for (frame, len) in header.frames().zip(&header.frame_lens) {
            place = (place.0 + place.1, *len);
            let compressed = blob(&self.keys, object, piece, place, &mut self.decrypted)?;
            let wal = &mut self.wal[..(frame.end.0 - frame.start.0) as usize];
            if self.zstd.decompress(wal, compressed) != Ok(wal.len()) {
                return Err(unreadable(object).into());
            }
            each(frame.start, wal)?;
        }
        Ok(header)
    }
}

/// Gathers WAL for one piece after another, compressing it as it comes.
pub struct PieceBuilder {
    start: Lsn,
    end: Lsn,
    zstd: CCtx<'static>,
    gathered: Vec<u8>,
    frames: Vec<Vec<u8>>,
    commits: Vec<Commit>,
    commit_before: Option<Commit>,
}

impl PieceBuilder {
    pub fn new(start: Lsn) -> Self {
        Self {
            start,
            end: start,
            zstd: CCtx::create(),
            gathered: Vec::new(),
            frames: Vec::new(),
            commits: Vec::new(),
            commit_before: None,
        }
    }

    pub fn end(&self) -> Lsn {
        self.end
    }

    pub fn is_full(&self) -> bool {
        self.frames.iter().map(Vec::len).sum::<usize>() >= FULL_STORED_BYTES
            || self.end.0 - self.start.0 >= FULL_WAL_BYTES
            || self.commits.len() >= FULL_COMMITS
    }

    pub fn append(&mut self, mut wal: &[u8]) {
        while !wal.is_empty() {
            let room = (FRAME_BYTES - self.end.0 % FRAME_BYTES) as usize;
            let (now, later) = wal.split_at(room.min(wal.len()));
            self.gathered.extend_from_slice(now);
            (self.end, wal) = (self.end.plus(now.len() as u64), later);
            if now.len() == room {
                self.compress();
            }
        }
    }

    pub fn note(&mut self, commit: Commit) {
        self.commits.push(commit);
    }

    fn compress(&mut self) {
        let mut frame = Vec::with_capacity(zstd_safe::compress_bound(self.gathered.len()));
        self.zstd
            .compress(&mut frame, &self.gathered, LEVEL)
            .expect("the buffer has room for zstd's worst case");
        frame.shrink_to_fit();
        self.frames.push(frame);
        self.gathered.clear();
    }

    /// The object's content. What is appended next belongs to the next piece.
    pub fn finish(&mut self, keys: &Keys, object: ObjectId, tip: &Tip) -> Bytes {
        if !self.gathered.is_empty() {
            self.compress();
        }
        let (mut start, mut micros) = (0, 0);
        let step = |commit: &Commit| {
            let time = commit.time.as_microsecond();
            let steps = (
                commit.start.0 - start,
                commit.end.0 - commit.start.0,
                time - micros,
            );
            (start, micros) = (commit.start.0, time);
            steps
        };
        let commits = pack_value(&Vec::from_iter(self.commits.iter().map(step)));
        let stored_len = |content: &Vec<u8>| (content.len() + TAG_BYTES) as u32;
        let header = PieceHeader {
            start: self.start,
            tip: tip.clone(),
            commit_before: self.commit_before,
            commits_len: stored_len(&commits),
            frame_lens: self.frames.iter().map(stored_len).collect(),
            body_at: 0,
        };
        let header = pack_value(&header);
        let lead = stored_len(&header).to_le_bytes().to_vec();
        let blobs = Vec::from_iter(
            [lead, header, commits]
                .into_iter()
                .chain(self.frames.drain(..)),
        );
        let size = blobs.iter().map(stored_len).sum::<u32>();
        let mut piece = ObjectBuilder::new(object, size as usize);
        for content in blobs {
            piece.push(&content);
        }
        self.commit_before = self.commits.drain(..).next_back().or(self.commit_before);
        self.start = self.end;
        piece.finish(keys)
    }
}
