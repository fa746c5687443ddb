//! Looks up what a stored set of files holds of a chunk, in any order and in bounded memory.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use pgthaw_postgres::DataPath;
use quick_cache::{Weighter, sync::Cache};

use crate::{
    BlobRef, CHUNK_PAGES, Extent, FileSet, Frame, Known, ObjectId, PageHash, Result,
    file_set::{GROUP_BLOCKS, StoredBlock, read_value},
    format::{block::chunk_key, pack::HASHES_PER_PIECE},
};

/// How many pieces of hashes are fetched before they are asked for.
const READ_AHEAD: usize = 3;
const DECODED_BLOCKS: usize = 16;

type DecodedBlock = HashMap<(DataPath, u64), Vec<Frame>>;

/// Whatever turns out to be damaged or missing counts as unknown, so it gets stored afresh.
pub struct Baseline {
    files: FileSet,
    damaged: BTreeSet<ObjectId>,
    /// (chunk key, block), sorted.
    locator: Vec<(u32, u32)>,
    groups: Cache<usize, Arc<Vec<StoredBlock>>, BySize>,
    blocks: Cache<u32, Arc<DecodedBlock>>,
    /// Empty where the piece is damaged.
    pieces: Cache<BlobRef, Bytes, BySize>,
    warned: AtomicBool,
}

#[derive(Clone)]
struct BySize;

impl Weighter<usize, Arc<Vec<StoredBlock>>> for BySize {
    fn weight(&self, _: &usize, blocks: &Arc<Vec<StoredBlock>>) -> u64 {
        128 + blocks
            .iter()
            .map(|block| block.content.len() as u64)
            .sum::<u64>()
    }
}

impl Weighter<BlobRef, Bytes> for BySize {
    fn weight(&self, _: &BlobRef, piece: &Bytes) -> u64 {
        128 + piece.len() as u64
    }
}

/// One shard, since a shard's share of a small cache might not hold a single entry.
fn cache<K, V, W>(capacity: u64, weighter: W) -> Cache<K, V, W>
where
    K: Eq + std::hash::Hash,
    V: Clone,
    W: Weighter<K, V> + Clone,
{
    let options = quick_cache::OptionsBuilder::new()
        .shards(1)
        .estimated_items_capacity(256)
        .weight_capacity(capacity)
        // Access is a scan, so recency is worth more than frequency.
        .hot_allocation(0.5)
        .build()
        .expect("the options are complete");
    Cache::with_options(options, weighter, Default::default(), Default::default())
}

impl Baseline {
    /// `damaged` names packs whose pages are not to be built on.
    pub async fn open(
        files: FileSet,
        damaged: &BTreeSet<String>,
        cache_bytes: u64,
    ) -> Result<Arc<Self>> {
        let keys: Vec<Vec<[u8; 4]>> = read_value(&files.repository, &files.root.locator).await?;
        let mut locator: Vec<_> = (0..)
            .zip(keys)
            .flat_map(|(block, keys)| {
                keys.into_iter()
                    .map(move |key| (u32::from_le_bytes(key), block))
            })
            .collect();
        locator.sort_unstable();
        Ok(Arc::new(Self {
            files,
            damaged: damaged
                .iter()
                .filter_map(|name| ObjectId::from_name(name))
                .collect(),
            locator,
            groups: cache(cache_bytes / 3, BySize),
            blocks: cache(DECODED_BLOCKS as u64, quick_cache::UnitWeighter),
            pieces: cache(cache_bytes * 2 / 3, BySize),
            warned: AtomicBool::new(false),
        }))
    }

    pub fn files(&self) -> &FileSet {
        &self.files
    }

    pub async fn lookup(self: &Arc<Self>, extent: &Extent) -> Result<Known> {
        self.with_hashes(self.frames(extent).await?).await
    }

    /// The frames of the chunk that starts where `extent` does.
    pub async fn frames(&self, extent: &Extent) -> Result<Vec<Frame>> {
        let key = chunk_key(&extent.path, extent.offset);
        let first = self.locator.partition_point(|(other, _)| *other < key);
        for position in first..self.locator.len() {
            let (other, block) = self.locator[position];
            if other != key {
                break;
            }
            if let Some(frames) = self
                .block(block)
                .await?
                .get(&(extent.path.clone(), extent.offset))
            {
                let is_sound = |frame: &&Frame| !self.damaged.contains(&frame.blob.object);
                return Ok(frames.iter().filter(is_sound).cloned().collect());
            }
        }
        Ok(Vec::new())
    }

    async fn block(&self, number: u32) -> Result<Arc<DecodedBlock>> {
        let decode = async {
            let group = number as usize / GROUP_BLOCKS;
            let read = async {
                self.tolerate(self.files.read_group(group).await)
                    .map(Arc::new)
            };
            let blocks = self.groups.get_or_insert_async(&group, read).await?;
            let chunks = blocks
                .get(number as usize % GROUP_BLOCKS)
                .map(|block| block.decode(self.files.stored().totals.bytes));
            let chunks = self.tolerate(chunks.transpose())?.into_iter().flatten();
            Ok(Arc::new(
                chunks
                    .map(|chunk| ((chunk.extent.path, chunk.extent.offset), chunk.frames))
                    .collect(),
            ))
        };
        self.blocks.get_or_insert_async(&number, decode).await
    }

    /// Adds the hashes of the pages that `frames`, of one chunk of this set, supply.
    pub async fn with_hashes(self: &Arc<Self>, frames: Vec<Frame>) -> Result<Known> {
        let piece_of = |frame: &Frame, slot: usize| {
            let hash = frame.first_hash.saturating_add(slot as u32);
            (
                (frame.blob.object, hash / HASHES_PER_PIECE),
                (hash % HASHES_PER_PIECE) as usize,
            )
        };
        let mut wanted: Vec<_> = frames
            .iter()
            .flat_map(|frame| frame.live().map(|(slot, _)| piece_of(frame, slot).0))
            .collect();
        wanted.dedup();
        wanted.sort_unstable();
        wanted.dedup();
        let pieces = futures::future::try_join_all(
            wanted.iter().map(|(pack, piece)| self.piece(*pack, *piece)),
        )
        .await?;
        let pages = frames
            .iter()
            .flat_map(Frame::live)
            .map(|(_, page)| page + 1)
            .max();
        let mut hashes = vec![None; pages.unwrap_or(0).min(CHUNK_PAGES)];
        for frame in &frames {
            for (slot, page) in frame.live() {
                let (piece, position) = piece_of(frame, slot);
                let table = wanted
                    .binary_search(&piece)
                    .map_or(&[][..], |found| &pieces[found]);
                hashes[page] = table
                    .as_chunks::<{ size_of::<PageHash>() }>()
                    .0
                    .get(position)
                    .copied();
            }
        }
        Ok(Known { frames, hashes })
    }

    async fn piece(self: &Arc<Self>, pack: ObjectId, piece: u32) -> Result<Bytes> {
        let packs = self.files.packs();
        let Ok(position) = packs.binary_search_by_key(&pack, |used| used.pack.id) else {
            return Ok(Bytes::new());
        };
        // A run's hashes are mostly asked for in the order in which it stored them.
        let mut following = packs[position..]
            .iter()
            .take_while(|used| used.pack.id.run == pack.run)
            .flat_map(|used| used.pack.hash_blobs())
            .skip(piece as usize);
        let Some(blob) = following.next().filter(|blob| blob.object == pack) else {
            return Ok(Bytes::new());
        };
        // Later links hold few pages of each chunk, so one piece lasts them long.
        let is_base = packs[0].pack.id.run == pack.run;
        for ahead in following.take(if is_base { READ_AHEAD } else { 0 }) {
            if !self.pieces.contains_key(&ahead) {
                let baseline = Arc::clone(self);
                tokio::spawn(async move { baseline.read_piece(ahead).await });
            }
        }
        self.read_piece(blob).await
    }

    async fn read_piece(&self, blob: BlobRef) -> Result<Bytes> {
        let read = async { self.tolerate(self.files.repository.read_blob(&blob).await) };
        self.pieces.get_or_insert_async(&blob, read).await
    }

    fn tolerate<T: Default>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(error) if error.is_damage() => {
                if !self.warned.swap(true, Relaxed) {
                    tracing::warn!("not building on a part of the earlier backup: {error}");
                }
                Ok(T::default())
            }
            other => other,
        }
    }
}
