//! Generates the index of a 10 TB chain of 30 backups, and plans its restore.

use std::fs::{self, File};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use pgthaw_engine::{Extraction, Resources};
use pgthaw_postgres::DataPath;
use pgthaw_repository::{
    BlobRef, CHUNK_BYTES, CHUNK_PAGES, Credentials, Encoded, Extent, FRAME_PAGES, FileSet,
    FileSetBuilder, FileSetRef, Frame, Location, ObjectId, ObjectKind, Pack, PackUse, ReadPlan,
    Repository, Run, RunId, Store,
};
use pgthaw_testkit::Scratch;

use crate::chain::Bench;
use crate::report::{MIB, peak_of};

const CHUNKS: u64 = 10_000_000_000_000 / CHUNK_BYTES as u64;
const FILE_CHUNKS: u64 = 256;
const LINKS: usize = 30;
const STORED_PAGE_BYTES: u32 = 2048;
const PACK_BYTES: u32 = 64 << 20;

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = Scratch::under(&bench.home);
    tokio::runtime::Runtime::new()?.block_on(measure(scratch.path()))
}

async fn measure(directory: &Path) -> Result<()> {
    let store = Store::open(
        &Location::Directory(directory.into()),
        &Credentials::default(),
    )?;
    let (repository, _) = Repository::open_or_create(store).await?;
    let runs = [(); LINKS].map(|()| RunId::generate());
    let index = generate(&repository, &runs).await?;
    for run in runs {
        let path = directory.join(pack(run, 0).to_string());
        fs::create_dir_all(path.parent().context("no parent")?)?;
        File::create(path)?.set_len(PACK_BYTES.into())?;
    }

    let began = Instant::now();
    let files = FileSet::open(&repository, &index).await?;
    let first = files.chunks().take(1).map_err(Into::into);
    Extraction::new(&repository, Resources::detect(None))
        .for_each(first, |_, _| Ok(()))
        .await?;
    let first_bytes = began.elapsed();
    let (mut batches, mut requests) = (files.chunks().try_chunks(16).boxed(), 0);
    while let Some(batch) = batches.try_next().await? {
        let blobs = batch
            .iter()
            .flat_map(|chunk| &chunk.frames)
            .map(|frame| frame.blob);
        requests += ReadPlan::for_link(blobs, &repository.store().download_link(), u64::MAX)
            .requests
            .len();
    }
    println!(
        "A 10 TB chain of {LINKS} backups has an index of {:.0} MiB. The first bytes arrive after {first_bytes:.2?}, and planning all {requests} \
         requests takes {:.0?}. Writing and reading the index peaked at {} MiB.",
        pgthaw_testkit::size_of_files(directory.join("index")) as f64 / MIB,
        began.elapsed(),
        peak_of(std::process::id())?
    );
    Ok(())
}

fn pack(run: RunId, number: u32) -> ObjectId {
    ObjectId {
        kind: ObjectKind::Pack,
        run,
        number,
    }
}

/// Each increment has replaced a scattered 1 % of the pages.
async fn generate(repository: &Repository, runs: &[RunId; LINKS]) -> Result<FileSetRef> {
    let packs_of = |link: usize| {
        (CHUNKS * CHUNK_BYTES as u64 / 3 / u64::from(PACK_BYTES) / if link == 0 { 1 } else { 50 })
            as u32
    };
    let packs = (0..LINKS).flat_map(|link| {
        (0..packs_of(link)).map(move |number| PackUse {
            pack: Pack {
                id: pack(runs[link], number),
                frame_bytes: PACK_BYTES,
                pages: PACK_BYTES / STORED_PAGE_BYTES,
            },
            live_bytes: 0,
        })
    });
    let mut builder = FileSetBuilder::new(&Run::new(repository, 32 << 20), &Vec::from_iter(packs));
    let (mut ends, mut random) = ([(0, 0); LINKS], fastrand::Rng::with_seed(7));
    for number in 0..CHUNKS {
        let owners = [(); CHUNK_PAGES].map(|()| {
            Some(random.usize(1..=100))
                .filter(|link| *link < LINKS)
                .unwrap_or(0)
        });
        let mut changed = [const { Vec::new() }; LINKS];
        for (page, owner) in (0..).zip(owners) {
            changed[0].push((owner == 0).then_some(page));
            changed[owner].extend((owner > 0).then_some(Some(page)));
        }
        let mut kept = Vec::new();
        for (link, pages) in changed.iter().enumerate() {
            for slots in pages
                .chunks(FRAME_PAGES)
                .filter(|slots| slots.iter().any(Option::is_some))
            {
                let (len, (object, offset)) =
                    (slots.len() as u32 * STORED_PAGE_BYTES, &mut ends[link]);
                if *offset + len > PACK_BYTES {
                    (*object, *offset) = (*object + 1, 0);
                }
                let blob = BlobRef {
                    object: pack(runs[link], *object),
                    offset: *offset,
                    len,
                };
                kept.push(Frame {
                    blob,
                    first_hash: *offset / STORED_PAGE_BYTES,
                    slots: slots.try_into()?,
                });
                *offset += len;
            }
        }
        let extent = Extent {
            path: DataPath::new(format!("base/5/16384.{}", number / FILE_CHUNKS))?,
            file_len: FILE_CHUNKS * CHUNK_BYTES as u64,
            offset: number % FILE_CHUNKS * CHUNK_BYTES as u64,
            len: CHUNK_BYTES,
        };
        builder
            .push(Encoded {
                extent,
                kept,
                fresh: Vec::new(),
            })
            .await?;
    }
    Ok(builder.finish(Vec::new()).await?)
}
