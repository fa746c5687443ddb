//! Stores a set of files: places each chunk's new frames in packs, and writes the index.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use pgthaw_postgres::DataPath;

use crate::{
    BlobRef, Chunk, Encoded, Error, FileSetRef, ObjectId, ObjectKind, Pack, PackUse, Result, Run,
    RunId, Totals,
    format::{
        block::{Root, chunk_key, encode_block},
        pack::PackBuilder,
        seal::ObjectBuilder,
        value::pack_value,
    },
    upload::Uploads,
};

/// Chunks and frames in a block: few, since finding one chunk decodes its whole block.
const BLOCK_ENTRIES: usize = 1024;
/// About what a restore fetches together, in one request or more for each run that holds some of it.
const BATCH_BYTES: u64 = 16 << 20;
const INDEX_OBJECT_BYTES: usize = 4 << 20;

pub struct FileSetBuilder {
    uploads: Uploads,
    pack: Option<PackBuilder>,
    index: Option<ObjectBuilder>,
    block: Vec<Chunk>,
    block_entries: usize,
    blocks: Vec<BlobRef>,
    locator: Vec<Vec<[u8; 4]>>,
    /// Those that this builder wrote, and those that kept frames may refer to.
    packs: BTreeMap<ObjectId, Pack>,
    live_bytes: BTreeMap<ObjectId, u64>,
    totals: Totals,
    runs_in_batch: BTreeSet<RunId>,
}

impl FileSetBuilder {
    /// Frames that are kept must lie in the packs of `inherited`.
    pub fn new(run: &Arc<Run>, inherited: &[PackUse]) -> Self {
        Self {
            uploads: Uploads::new(run),
            pack: None,
            index: None,
            block: Vec::new(),
            block_entries: 0,
            blocks: Vec::new(),
            locator: Vec::new(),
            packs: inherited
                .iter()
                .map(|used| (used.pack.id, used.pack))
                .collect(),
            live_bytes: BTreeMap::new(),
            totals: Totals::default(),
            runs_in_batch: BTreeSet::new(),
        }
    }

    pub async fn push(
        &mut self,
        Encoded {
            extent,
            kept,
            fresh,
        }: Encoded,
    ) -> Result<()> {
        let mut frames = kept;
        for frame in fresh {
            let run = &self.uploads.run;
            let pack = self.pack.get_or_insert_with(|| {
                PackBuilder::new(run.next_object(ObjectKind::Pack), run.pack_bytes())
            });
            frames.push(pack.push(&frame));
            if pack.is_full() {
                self.close_pack().await?;
            }
        }
        let chunk = Chunk { extent, frames };
        for frame in &chunk.frames {
            *self.live_bytes.entry(frame.blob.object).or_default() += frame.live_bytes();
            let is_new = self.runs_in_batch.insert(frame.blob.object.run);
            self.totals.extra_reads += u64::from(is_new && self.runs_in_batch.len() > 1);
        }
        if self.totals.frame_bytes % BATCH_BYTES + chunk.stored_bytes() >= BATCH_BYTES {
            self.runs_in_batch.clear();
        }
        self.totals.files += u64::from(chunk.extent.offset == 0);
        self.totals.bytes += chunk.extent.len as u64;
        self.totals.frame_bytes += chunk.stored_bytes();
        self.totals.live_bytes += chunk.live_bytes();
        self.block_entries += 1 + chunk.frames.len();
        self.block.push(chunk);
        if self.block_entries >= BLOCK_ENTRIES {
            self.close_block().await?;
        }
        Ok(())
    }

    async fn close_pack(&mut self) -> Result<()> {
        let Some((pack, object)) = self.pack.take().map(PackBuilder::finish) else {
            return Ok(());
        };
        self.packs.insert(pack.id, pack);
        self.uploads.start(object).await
    }

    async fn close_block(&mut self) -> Result<()> {
        let chunks = std::mem::take(&mut self.block);
        self.block_entries = 0;
        if chunks.is_empty() {
            return Ok(());
        }
        let keys = chunks
            .iter()
            .map(|chunk| chunk_key(&chunk.extent.path, chunk.extent.offset).to_le_bytes());
        self.locator.push(keys.collect());
        let blob = self.push_index_blob(&encode_block(&chunks));
        self.blocks.push(blob);
        match self
            .index
            .take_if(|object| object.size() >= INDEX_OBJECT_BYTES)
        {
            Some(object) => self.uploads.start(object).await,
            None => Ok(()),
        }
    }

    fn push_index_blob(&mut self, content: &[u8]) -> BlobRef {
        let new = || ObjectBuilder::new(self.uploads.run.next_object(ObjectKind::Index), 0);
        self.index.get_or_insert_with(new).push(content)
    }

    /// Returns once every object is in the store.
    pub async fn finish(mut self, directories: Vec<DataPath>) -> Result<FileSetRef> {
        self.close_pack().await?;
        self.close_block().await?;
        let locator = self.push_index_blob(&pack_value(&self.locator));
        let packs = self.live_bytes.iter().map(|(id, live_bytes)| {
            let pack = *self
                .packs
                .get(id)
                .ok_or_else(|| Error::damaged(id, "an index uses it but does not list it"))?;
            Ok(PackUse {
                pack,
                live_bytes: *live_bytes,
            })
        });
        let root = Root {
            directories,
            locator,
            packs: packs.collect::<Result<_>>()?,
            blocks: std::mem::take(&mut self.blocks),
        };
        let root = self.push_index_blob(&pack_value(&root));
        if let Some(object) = self.index.take() {
            self.uploads.start(object).await?;
        }
        self.uploads.finish().await?;
        Ok(FileSetRef {
            root,
            totals: self.totals,
        })
    }
}
