//! Stores a stream of files: receiving, hashing, compressing and uploading all overlap.

use std::sync::Arc;

use crossbeam_channel::Receiver;
use futures::{SinkExt, StreamExt, channel::mpsc};
use pgthaw_postgres::DataPath;
use pgthaw_repository::{
    Baseline, CHUNK_BYTES, Encoded, Encoder, Extent, FileSetBuilder, FileSetRef, Known, Repository,
    Run, joined,
};
use tokio::task::JoinSet;

use crate::{Resources, Result, workers::Workers};

/// Bounds a bundle of empty or tiny files.
const BUNDLE_CHUNKS: usize = 1024;

/// The threads and the upload budget that the file sets of one run share.
#[derive(Clone)]
pub struct Encoders {
    workers: Arc<Workers<Encoder>>,
    run: Arc<Run>,
}

impl Encoders {
    pub fn new(repository: &Repository, resources: Resources) -> Self {
        Self {
            workers: Arc::new(Workers::new(resources.jobs, || {
                Encoder::new(repository.keys().clone())
            })),
            run: Run::new(repository, resources.memory_bytes / 2),
        }
    }

    pub fn stored_bytes(&self) -> u64 {
        self.run.stored_bytes()
    }
}

/// A job's worth of chunks: one large one or many small ones, end to end.
#[derive(Default)]
struct Bundle {
    bytes: Vec<u8>,
    extents: Vec<Extent>,
}

/// Files go in one after another: `begin`, any number of `write`s, `end`.
pub struct Ingest {
    bundle: Bundle,
    /// The chunk being received, at the end of the bundle.
    open: Option<Extent>,
    directories: Vec<DataPath>,
    bundles: mpsc::Sender<Bundle>,
    spare_buffers: Receiver<Vec<u8>>,
    /// One task. A set, so that dropping this aborts it.
    storing: JoinSet<Result<FileSetBuilder>>,
}

impl Ingest {
    /// Stores only what differs from `baseline`, with up to `depth` bundles being encoded.
    pub fn new(encoders: &Encoders, baseline: Option<Arc<Baseline>>, depth: usize) -> Self {
        let (bundles, incoming) = mpsc::channel::<Bundle>(0);
        let (recycle, spare_buffers) = crossbeam_channel::unbounded();
        let inherited = baseline
            .as_ref()
            .map_or(&[][..], |baseline| baseline.files().packs());
        let mut builder = FileSetBuilder::new(&encoders.run, inherited);
        let workers = Arc::clone(&encoders.workers);
        let mut storing = JoinSet::new();
        storing.spawn(async move {
            // In order, so that a restore finds neighbouring pages next to each other.
            let mut encoded = incoming
                .map(|bundle| encode(bundle, baseline.as_ref(), &workers))
                .buffered(depth);
            while let Some(outcome) = encoded.next().await {
                let (chunks, buffer) = outcome?;
                let _ = recycle.send(buffer);
                for chunk in chunks {
                    builder.push(chunk).await?;
                }
            }
            Ok(builder)
        });
        Self {
            bundle: Bundle::default(),
            open: None,
            directories: Vec::new(),
            bundles,
            spare_buffers,
            storing,
        }
    }

    pub fn directory(&mut self, path: DataPath) {
        self.directories.push(path);
    }

    /// `len`, if known, lets a restore allocate the file in one piece.
    pub async fn begin(&mut self, path: DataPath, len: Option<u64>) -> Result<()> {
        let room = (CHUNK_BYTES - self.bundle.bytes.len()) as u64;
        if len.is_none_or(|len| len > room) || self.bundle.extents.len() >= BUNDLE_CHUNKS {
            self.send_bundle().await?;
        }
        self.open = Some(Extent {
            path,
            file_len: len.unwrap_or(0),
            offset: 0,
            len: 0,
        });
        Ok(())
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let open = self.open.as_mut().expect("a file has begun");
            if open.len == CHUNK_BYTES {
                let next = Extent {
                    offset: open.offset + CHUNK_BYTES as u64,
                    len: 0,
                    ..open.clone()
                };
                self.end();
                self.send_bundle().await?;
                self.open = Some(next);
                continue;
            }
            let (now, later) = bytes.split_at(bytes.len().min(CHUNK_BYTES - open.len));
            self.bundle.bytes.extend_from_slice(now);
            open.len += now.len();
            bytes = later;
        }
        Ok(())
    }

    pub fn end(&mut self) {
        if let Some(mut extent) = self.open.take() {
            extent.file_len = extent.file_len.max(extent.offset + extent.len as u64);
            self.bundle.extents.push(extent);
        }
    }

    pub async fn file(&mut self, path: DataPath, content: &[u8]) -> Result<()> {
        self.begin(path, Some(content.len() as u64)).await?;
        self.write(content).await?;
        self.end();
        Ok(())
    }

    async fn send_bundle(&mut self) -> Result<()> {
        if self.bundle.extents.is_empty() {
            return Ok(());
        }
        if self
            .bundles
            .feed(std::mem::take(&mut self.bundle))
            .await
            .is_err()
        {
            return self.stored().await.map(drop);
        }
        self.bundle.bytes = self
            .spare_buffers
            .try_recv()
            .unwrap_or_else(|_| Vec::with_capacity(CHUNK_BYTES));
        Ok(())
    }

    async fn stored(&mut self) -> Result<FileSetBuilder> {
        joined(
            self.storing
                .join_next()
                .await
                .expect("nothing is stored after an error"),
        )
        .await
    }

    /// Returns once everything is in the store.
    pub async fn finish(mut self) -> Result<FileSetRef> {
        self.send_bundle().await?;
        self.bundles.close_channel();
        Ok(self.stored().await?.finish(self.directories).await?)
    }
}

async fn encode(
    Bundle { mut bytes, extents }: Bundle,
    baseline: Option<&Arc<Baseline>>,
    workers: &Workers<Encoder>,
) -> Result<(Vec<Encoded>, Vec<u8>)> {
    let mut known = Vec::with_capacity(extents.len());
    for extent in &extents {
        known.push(match baseline {
            Some(baseline) => baseline.lookup(extent).await?,
            None => Known::default(),
        });
    }
    let job = move |encoder: &mut Encoder| {
        let mut rest = bytes.as_slice();
        let encode = |(extent, known): (Extent, Known)| {
            let content;
            (content, rest) = rest.split_at(extent.len);
            encoder.encode(extent, content, known)
        };
        let chunks = extents.into_iter().zip(known).map(encode).collect();
        bytes.clear();
        (chunks, bytes)
    };
    Ok(workers.run(job).await)
}
