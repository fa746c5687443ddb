//! Reads the index of a stored set of files, a little at a time.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use pgthaw_postgres::DataPath;
use serde::de::DeserializeOwned;

use crate::{
    BlobRef, Chunk, Error, FileSetRef, ObjectId, PackUse, ReadPlan, Repository, Result,
    format::{
        block::{MAX_ROOT_BYTES, Root, decode_block},
        value::unpack_value,
    },
};

/// Blocks are fetched in groups of this many.
pub(crate) const GROUP_BLOCKS: usize = 32;

/// A cheap handle.
#[derive(Clone)]
pub struct FileSet {
    pub(crate) repository: Repository,
    pub(crate) root: Arc<Root>,
    stored: FileSetRef,
}

impl FileSet {
    pub async fn open(repository: &Repository, stored: &FileSetRef) -> Result<Self> {
        Ok(Self {
            repository: repository.clone(),
            root: Arc::new(read_value(repository, &stored.root).await?),
            stored: *stored,
        })
    }

    pub fn directories(&self) -> &[DataPath] {
        &self.root.directories
    }

    pub fn packs(&self) -> &[PackUse] {
        &self.root.packs
    }

    pub fn stored(&self) -> &FileSetRef {
        &self.stored
    }

    /// The error for an index that can be read but makes no sense.
    pub fn damaged(&self, fault: String) -> Error {
        Error::damaged(self.stored.root.object, fault)
    }

    /// The blob that only a later backup reads.
    pub fn locator(&self) -> &BlobRef {
        &self.root.locator
    }

    /// Every object that it needs, with the size that each has at least.
    pub fn objects(&self) -> BTreeMap<ObjectId, u64> {
        let packs = self
            .packs()
            .iter()
            .map(|used| (used.pack.id, used.pack.size()));
        // These are in the order in which they were written, so each object's last one counts.
        let index = self
            .root
            .blocks
            .iter()
            .chain([&self.root.locator, &self.stored.root]);
        packs
            .chain(index.map(|blob| (blob.object, blob.range().end)))
            .collect()
    }

    /// Every chunk, in the order in which the files were stored.
    pub fn chunks(&self) -> impl Stream<Item = Result<Chunk>> + Send + 'static + use<> {
        self.chunks_in_lanes(1)
    }

    /// Every chunk, taken in turn from `lanes` places, which mostly lie in different files.
    pub fn chunks_in_lanes(
        &self,
        lanes: usize,
    ) -> impl Stream<Item = Result<Chunk>> + Send + 'static + use<> {
        let files = self.clone();
        let longest = self.stored.totals.bytes;
        let lane = move |blocks: &[StoredBlock]| {
            stream::iter(Vec::from(blocks))
                .map(move |block| block.decode(longest))
                .map_ok(|chunks| stream::iter(chunks).map(Ok))
                .try_flatten()
        };
        stream::iter(0..self.root.blocks.len().div_ceil(GROUP_BLOCKS))
            .map(move |group| {
                let files = files.clone();
                async move { files.read_group(group).await }
            })
            .buffered(2)
            .map_ok(move |blocks| {
                stream::select_all(blocks.chunks(blocks.len().div_ceil(lanes)).map(lane))
            })
            .try_flatten()
    }

    pub(crate) async fn read_group(&self, group: usize) -> Result<Vec<StoredBlock>> {
        let blobs = self
            .root
            .blocks
            .chunks(GROUP_BLOCKS)
            .nth(group)
            .unwrap_or_default();
        let plan = ReadPlan::for_link(
            blobs.iter().copied(),
            &self.repository.store().download_link(),
            0,
        );
        let fetched = plan.fetch(&self.repository).await?;
        let open = |blob: &BlobRef| {
            let content = self.repository.open_blob(blob, fetched.sealed(blob)?)?;
            Ok(StoredBlock {
                blob: *blob,
                content,
            })
        };
        blobs.iter().map(open).collect()
    }
}

/// A checked block, still compressed.
#[derive(Clone)]
pub(crate) struct StoredBlock {
    blob: BlobRef,
    pub content: Bytes,
}

impl StoredBlock {
    /// A restore would give a file as much of the disk as it claims, so none may pass `longest`.
    pub fn decode(&self, longest: u64) -> Result<Vec<Chunk>> {
        let is_plausible =
            |chunks: &Vec<Chunk>| chunks.iter().all(|it| it.extent.file_len <= longest);
        decode_block(&self.content)
            .filter(is_plausible)
            .ok_or_else(|| malformed(&self.blob))
    }
}

pub(crate) async fn read_value<T: DeserializeOwned>(
    repository: &Repository,
    blob: &BlobRef,
) -> Result<T> {
    if u64::from(blob.len) > MAX_ROOT_BYTES {
        return Err(malformed(blob));
    }
    unpack_value(&repository.read_blob(blob).await?, MAX_ROOT_BYTES).ok_or_else(|| malformed(blob))
}

fn malformed(blob: &BlobRef) -> Error {
    Error::damaged(
        blob.object,
        format!("the index at byte {} is malformed", blob.offset),
    )
}
