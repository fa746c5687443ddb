//! Rebuilds a stream of chunks from the store: fetching, checking and decompressing all overlap.

use std::{pin::pin, sync::Arc};

use futures::{Stream, StreamExt, TryStreamExt, future::try_join_all};
use pgthaw_repository::{CHUNK_BYTES, Chunk, Decoder, Fetched, ReadPlan, Repository, joined};
use tokio::task::JoinSet;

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

/// A chunk whose frames are to be fetched, with whatever the work on it needs.
pub trait Wanted: Send + 'static {
    fn chunk(&self) -> &Chunk;

    /// How many frames it holds in memory.
    fn frames(&self) -> usize {
        self.chunk().frames.len()
    }
}

impl Wanted for Chunk {
    fn chunk(&self) -> &Chunk {
        self
    }
}

struct Scratch {
    decoder: Decoder,
    buffer: Vec<u8>,
}

/// What has been fetched for a chunk, and a thread's means of decoding it.
pub struct Arrived<'a> {
    pub fetched: &'a Fetched,
    pub decoder: &'a mut Decoder,
    buffer: &'a mut [u8],
}

impl<'a> Arrived<'a> {
    /// The chunk's bytes, aligned for direct I/O.
    pub fn rebuild(self, chunk: &Chunk) -> Result<&'a mut [u8]> {
        let out = aligned(self.buffer, chunk.extent.len);
        let sealed = chunk
            .frames
            .iter()
            .map(|frame| self.fetched.sealed(&frame.blob));
        self.decoder.decode(chunk, sealed, out)?;
        Ok(out)
    }

    /// Room for a chunk that comes from elsewhere, likewise aligned. It holds old bytes.
    pub(crate) fn room(self, len: usize) -> &'a mut [u8] {
        aligned(self.buffer, len)
    }
}

fn aligned(buffer: &mut [u8], len: usize) -> &mut [u8] {
    let start = buffer.as_ptr().align_offset(ALIGNMENT);
    &mut buffer[start..start + len]
}

#[derive(Clone, Copy)]
pub struct Extraction<'a> {
    pub repository: &'a Repository,
    pub resources: Resources,
    pub threads: usize,
}

impl<'a> Extraction<'a> {
    pub fn new(repository: &'a Repository, resources: Resources) -> Self {
        Self {
            repository,
            resources,
            threads: resources.jobs,
        }
    }

    /// Does `work` on each item exactly once, in no order, on one of the threads.
    pub async fn for_each<T: Wanted>(
        self,
        items: impl Stream<Item = Result<T>>,
        work: impl Fn(T, Arrived) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Traffic> {
        self.run(items, work, async |()| Ok(())).await
    }

    /// Also hands each result to `collect`. Neighbours mostly stay in order.
    pub async fn run<T: Wanted, R: Send + 'static>(
        self,
        items: impl Stream<Item = Result<T>>,
        work: impl Fn(T, Arrived) -> Result<R> + Send + Sync + 'static,
        mut collect: impl AsyncFnMut(R) -> Result<()>,
    ) -> Result<Traffic> {
        let Self {
            repository,
            resources,
            threads,
        } = self;
        let work = Arc::new(work);
        let workers = Arc::new(Workers::new(threads, || Scratch {
            decoder: Decoder::new(repository.keys()),
            buffer: vec![0; CHUNK_BYTES + ALIGNMENT],
        }));
        let mut running = JoinSet::<(u64, Result<Vec<Vec<R>>>)>::new();
        let outcome = async {
            let mut items = pin!(items.fuse());
            let (mut traffic, mut batch_bytes, mut held) =
                (Traffic::default(), FIRST_BATCH_BYTES, 0);
            loop {
                let (batch, overhead) = next_batch(&mut items, batch_bytes).await?;
                let blobs = batch
                    .iter()
                    .flat_map(|item| &item.chunk().frames)
                    .map(|frame| frame.blob);
                let link = repository.store().download_link();
                // With its gaps, a batch should take a share of memory that lets several overlap.
                let share = resources.memory_bytes / 5;
                let plan = ReadPlan::for_link(blobs, &link, share);
                traffic.needed += batch
                    .iter()
                    .map(|item| item.chunk().live_bytes())
                    .sum::<u64>();
                traffic.fetched += plan.bytes();
                let bytes = plan.bytes() + overhead;
                let fitting = batch_bytes * share / bytes.max(batch_bytes);
                batch_bytes = fitting
                    .clamp(FIRST_BATCH_BYTES, batch_bytes * 2)
                    .min(resources.memory_bytes / 6);
                while (batch.is_empty() || held + bytes > resources.memory_bytes)
                    && let Some(finished) = running.join_next().await
                {
                    let (freed, results) = joined(finished).await;
                    for result in results?.into_iter().flatten() {
                        collect(result).await?;
                    }
                    held -= freed;
                }
                if batch.is_empty() {
                    return Ok(traffic);
                }
                held += bytes;
                let (repository, workers, work) =
                    (repository.clone(), Arc::clone(&workers), Arc::clone(&work));
                let process = async move {
                    process(batch, plan.fetch(&repository).await?, &workers, work).await
                };
                running.spawn(async move { (bytes, process.await) });
            }
        };
        let outcome = outcome.await;
        running.shutdown().await;
        outcome
    }
}

/// Neighbouring chunks, whose frames are fetched together, and the memory they take themselves.
async fn next_batch<T: Wanted>(
    items: &mut (impl Stream<Item = Result<T>> + Unpin),
    target_bytes: u64,
) -> Result<(Vec<T>, u64)> {
    let (mut batch, mut stored, mut overhead) = (Vec::new(), 0, 0);
    while stored + overhead < target_bytes
        && let Some(item) = items.try_next().await?
    {
        stored += item.chunk().stored_bytes();
        overhead += ENTRY_BYTES * (1 + item.frames() as u64);
        batch.push(item);
    }
    Ok((batch, overhead))
}

async fn process<T: Wanted, R: Send + 'static>(
    batch: Vec<T>,
    fetched: Fetched,
    workers: &Workers<Scratch>,
    work: Arc<impl Fn(T, Arrived) -> Result<R> + Send + Sync + 'static>,
) -> Result<Vec<Vec<R>>> {
    let fetched = Arc::new(fetched);
    let queue = |items: Vec<T>| {
        let (fetched, work) = (Arc::clone(&fetched), Arc::clone(&work));
        workers.run(move |Scratch { decoder, buffer }| {
            let each = |item| {
                work(
                    item,
                    Arrived {
                        fetched: &fetched,
                        decoder,
                        buffer,
                    },
                )
            };
            items.into_iter().map(each).collect()
        })
    };
    try_join_all(Vec::from_iter(into_jobs(batch).into_iter().map(queue))).await
}

fn into_jobs<T: Wanted>(batch: Vec<T>) -> Vec<Vec<T>> {
    let mut jobs: Vec<Vec<T>> = Vec::new();
    let mut bytes = 0;
    for item in batch {
        let len = item.chunk().extent.len;
        bytes += len;
        match jobs.last_mut() {
            Some(job) if bytes <= CHUNK_BYTES && job.len() < JOB_CHUNKS => job.push(item),
            _ => {
                bytes = len;
                jobs.push(vec![item]);
            }
        }
    }
    jobs
}
