//! Rebuilds a stream of chunks from the store: fetching, checking and decompressing all overlap.

use std::{pin::pin, sync::Arc};

use futures::{Stream, StreamExt, TryStreamExt, stream::FuturesUnordered};
use pgthaw_repository::{
    CHUNK_BYTES, Chunk, Decoder, Extent, Fetched, ReadPlan, Repository, joined,
};
use tokio::{sync::Semaphore, task::JoinSet};

use crate::{Resources, Result, workers::Workers};

/// Direct I/O wants memory aligned to the device's blocks.
pub(crate) const ALIGNMENT: usize = 4096;
/// The first batches are small, so that work starts at once.
const FIRST_BATCH_BYTES: u64 = 1 << 20;
/// What a chunk or a frame costs to hold, which bounds a batch that has little to fetch.
const ENTRY_BYTES: u64 = 256;
/// A job of small files ends after this many, so that they spread over the threads.
const JOB_CHUNKS: usize = 128;

/// Stored bytes that an extraction moved.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    /// The share of the frames that holds wanted pages.
    pub needed: u64,
    pub fetched: u64,
}

struct Scratch {
    decoder: Decoder,
    buffer: Vec<u8>,
}

/// Hands each chunk's bytes to `sink` exactly once, in no order, on one of `threads` threads.
/// The bytes are aligned for direct I/O.
pub async fn extract<F>(
    repository: &Repository,
    chunks: impl Stream<Item = pgthaw_repository::Result<Chunk>>,
    resources: Resources,
    threads: usize,
    sink: F,
) -> Result<Traffic>
where
    F: Fn(&Extent, &mut [u8]) -> Result<()> + Send + Sync + 'static,
{
    let sink = Arc::new(sink);
    let workers = Arc::new(Workers::new(threads, || Scratch {
        decoder: Decoder::default(),
        buffer: vec![0; CHUNK_BYTES + ALIGNMENT],
    }));
    let mut running = JoinSet::new();
    let outcome = async {
        let memory = Arc::new(Semaphore::new(resources.memory_bytes as usize));
        let mut chunks = pin!(chunks.fuse());
        let mut traffic = Traffic::default();
        let mut batch_bytes = FIRST_BATCH_BYTES;
        loop {
            let (batch, overhead) = next_batch(&mut chunks, batch_bytes).await?;
            if batch.is_empty() {
                break;
            }
            batch_bytes = (batch_bytes * 2).min(resources.memory_bytes / 6);
            let blobs = batch
                .iter()
                .flat_map(|chunk| &chunk.frames)
                .map(|frame| frame.blob);
            let plan = ReadPlan::for_link(blobs, &repository.store().download_link());
            traffic.needed += batch.iter().map(Chunk::live_bytes).sum::<u64>();
            traffic.fetched += plan.bytes();
            let bytes = (plan.bytes() + overhead).min(resources.memory_bytes) as u32;
            let held = Arc::clone(&memory).acquire_many_owned(bytes).await;
            while let Some(finished) = running.try_join_next() {
                joined(finished).await?;
            }
            let (repository, workers, sink) =
                (repository.clone(), Arc::clone(&workers), Arc::clone(&sink));
            running.spawn(async move {
                let _held = held;
                rebuild(batch, plan.fetch(&repository).await?, &workers, sink).await
            });
        }
        while let Some(finished) = running.join_next().await {
            joined(finished).await?;
        }
        Ok(traffic)
    };
    let outcome = outcome.await;
    running.shutdown().await;
    outcome
}

/// Neighbouring chunks, whose frames are fetched together, and the memory they take themselves.
async fn next_batch(
    chunks: &mut (impl Stream<Item = pgthaw_repository::Result<Chunk>> + Unpin),
    target_bytes: u64,
) -> Result<(Vec<Chunk>, u64)> {
    let (mut batch, mut stored, mut overhead) = (Vec::new(), 0, 0);
    while stored + overhead < target_bytes
        && let Some(chunk) = chunks.try_next().await?
    {
        stored += chunk.stored_bytes();
        overhead += ENTRY_BYTES * (1 + chunk.frames.len() as u64);
        batch.push(chunk);
    }
    Ok((batch, overhead))
}

async fn rebuild<F>(
    batch: Vec<Chunk>,
    fetched: Fetched,
    workers: &Workers<Scratch>,
    sink: Arc<F>,
) -> Result<()>
where
    F: Fn(&Extent, &mut [u8]) -> Result<()> + Send + Sync + 'static,
{
    let fetched = Arc::new(fetched);
    let queue = |chunks: Vec<Chunk>| {
        let (fetched, sink) = (Arc::clone(&fetched), Arc::clone(&sink));
        workers.run(move |Scratch { decoder, buffer }| {
            let aligned = buffer.as_ptr().align_offset(ALIGNMENT);
            chunks.iter().try_for_each(|chunk| {
                let out = &mut buffer[aligned..aligned + chunk.extent.len];
                decoder.decode(
                    chunk,
                    chunk.frames.iter().map(|frame| fetched.sealed(&frame.blob)),
                    out,
                )?;
                sink(&chunk.extent, out)
            })
        })
    };
    let running: FuturesUnordered<_> = into_jobs(batch).into_iter().map(queue).collect();
    running.try_collect().await
}

fn into_jobs(batch: Vec<Chunk>) -> Vec<Vec<Chunk>> {
    let mut jobs: Vec<Vec<Chunk>> = Vec::new();
    let mut bytes = 0;
    for chunk in batch {
        bytes += chunk.extent.len;
        match jobs.last_mut() {
            Some(job) if bytes <= CHUNK_BYTES && job.len() < JOB_CHUNKS => job.push(chunk),
            _ => {
                bytes = chunk.extent.len;
                jobs.push(vec![chunk]);
            }
        }
    }
    jobs
}
