//! Files as a plain map, with the changes that a database makes to them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use futures::TryStreamExt;
use pgthaw_engine::{Arrived, Encoders, Error, Extraction, Ingest, Resources, Result};
use pgthaw_postgres::DataPath;
use pgthaw_repository::{
    Baseline, CHUNK_BYTES, Chunk, FileSet, FileSetRef, Manifest, PAGE_BYTES, Repository,
};

pub type Files = BTreeMap<DataPath, Vec<u8>>;

pub fn resources() -> Resources {
    Resources::within(2, Some(64 << 20))
}

pub fn path(name: impl std::fmt::Display) -> DataPath {
    DataPath::new(format!("base/1/{name}")).unwrap()
}

/// Makes a page unlike any other, yet compressible.
fn scribble(page: &mut [u8], random: &mut Rng) {
    let noise = page.len().min(64);
    page.fill(random.u8(1..));
    random.fill(&mut page[..noise]);
}

pub fn filled(len: usize, random: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0; len];
    bytes
        .chunks_mut(PAGE_BYTES)
        .for_each(|page| scribble(page, random));
    bytes
}

/// Lengths gather at the edges of pages and chunks.
fn some_length(random: &mut Rng) -> usize {
    let edge = [
        0,
        0,
        PAGE_BYTES,
        20 * PAGE_BYTES,
        40 * PAGE_BYTES,
        CHUNK_BYTES,
    ][random.usize(..6)];
    (edge + [0, 0, 1, PAGE_BYTES, 3 * PAGE_BYTES][random.usize(..5)])
        .saturating_sub(random.usize(..2))
}

pub fn change(files: &mut Files, random: &mut Rng) {
    for _ in 0..random.usize(1..8) {
        let path = path(random.u8(..5));
        let file = files.entry(path.clone()).or_default();
        match random.u8(..8) {
            0 => drop(files.remove(&path)),
            1 | 2 => *file = filled(some_length(random), random),
            // A cut, then growth by pages of zeros.
            3 => {
                file.truncate(some_length(random));
                file.resize(file.len() + random.usize(..4) * PAGE_BYTES, 0);
            }
            4 => file.extend(filled(some_length(random) / 2, random)),
            5 => file
                .chunks_mut(PAGE_BYTES)
                .filter(|_| random.u8(..8) == 0)
                .for_each(|page| page.fill(0)),
            _ => {
                for page in file.chunks_mut(PAGE_BYTES) {
                    if random.u8(..4) == 0 {
                        scribble(page, random);
                    }
                }
            }
        }
    }
}

/// Stores `files` in a random order and in random pieces. Also returns the bytes that it added.
pub async fn back_up(
    repository: &Repository,
    files: &Files,
    parent: Option<&FileSetRef>,
    random: &mut Rng,
) -> Result<(FileSetRef, u64)> {
    let baseline = match parent {
        Some(parent) => Some(
            Baseline::open(
                FileSet::open(repository, parent).await?,
                &Default::default(),
                1 << 20,
            )
            .await?,
        ),
        None => None,
    };
    let encoders = Encoders::new(repository, resources());
    let mut ingest = Ingest::new(&encoders, baseline, 2);
    let mut files: Vec<_> = files.iter().collect();
    random.shuffle(&mut files);
    for (path, content) in files {
        ingest
            .begin(
                path.clone(),
                (random.u8(..20) > 0).then_some(content.len() as u64),
            )
            .await?;
        for piece in content.chunks(random.usize(1_000..3_000_000)) {
            ingest.write(piece).await?;
        }
        ingest.end();
    }
    Ok((ingest.finish().await?, encoders.stored_bytes()))
}

/// Fails the test if any byte arrives twice or not at all.
pub async fn restore(repository: &Repository, stored: &FileSetRef) -> Result<Files> {
    let pieces = Arc::new(Mutex::new(BTreeMap::new()));
    let arrived = Arc::clone(&pieces);
    let sink = move |chunk: Chunk, fetched: Arrived| {
        let (extent, bytes) = (&chunk.extent, fetched.rebuild(&chunk)?);
        let earlier = arrived
            .lock()
            .unwrap()
            .insert((extent.path.clone(), extent.offset), bytes.to_vec());
        assert!(earlier.is_none());
        Ok(())
    };
    let chunks = FileSet::open(repository, stored)
        .await?
        .chunks()
        .map_err(Error::from);
    Extraction::new(repository, resources())
        .for_each(chunks, sink)
        .await?;
    let mut files = Files::new();
    for ((path, offset), bytes) in std::mem::take(&mut *pieces.lock().unwrap()) {
        let file = files.entry(path).or_default();
        assert_eq!(file.len() as u64, offset);
        file.extend(bytes);
    }
    Ok(files)
}

/// Rewrites some of the pages of each file.
pub fn churn(files: &mut Files, one_in: u8, random: &mut Rng) {
    for page in files
        .values_mut()
        .flat_map(|file| file.chunks_mut(PAGE_BYTES))
    {
        if random.u8(..one_in) == 0 {
            scribble(page, random);
        }
    }
}

pub fn manifest(id: &str, finished_at: &str, data: FileSetRef) -> Manifest {
    let manifest = serde_json::json!({
        "id": id, "startedAt": finished_at, "finishedAt": finished_at,
        "cluster": {"systemId": "1", "major": 17, "blockSize": 8192, "walSegmentSize": 1 << 24},
        "fromStandby": false, "startTimeline": 1, "history": pgthaw_postgres::History::parse(pgthaw_postgres::Timeline(1), b"").unwrap(),
        "startLsn": "0/1", "endLsn": "0/2", "walEnd": "0/2", "tablespaces": [], "checksumFailures": [],
        "data": data, "wal": data, "storedBytes": 0,
    });
    serde_json::from_value(manifest).unwrap()
}
