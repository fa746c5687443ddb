//! Finds which of a backup's pages a target already holds.

use std::{collections::BTreeSet, fs::File, io, os::unix::fs::FileExt, path::Path};

use futures::{Stream, StreamExt, TryStreamExt};
use pgthaw_postgres::{CONTROL_FILE, DataPath};
use pgthaw_repository::{Baseline, Chunk, Extent, FileSet, PAGE_BYTES, PageSet, Repository};

use super::{
    layout::Layout,
    patch::Patch,
    selection::Selection,
    walk::{self, Files},
};
use crate::{Error, Progress, Resources, Result, error::At, workers::Workers};

/// Few enough to be hashed while they are still in the CPU's cache.
const READ_PAGES: usize = 16;

pub(super) struct Existing {
    files: Files,
    /// For each chunk in turn, the pages that are there. A file, since there can be millions.
    same: File,
    pub same_bytes: u64,
}

impl Existing {
    /// Changes nothing.
    pub async fn compare(
        repository: &Repository,
        data: &FileSet,
        layout: &Layout,
        selection: Selection,
        resources: Resources,
        progress: &Progress,
    ) -> Result<Self> {
        let mut files = walk::reusable_files(layout, data.directories())?;
        let data_dir = &layout.data.path;
        let same = tempfile::tempfile_in(data_dir).at("write to", data_dir)?;
        let baseline = match Baseline::open(
            data.clone(),
            &BTreeSet::new(),
            resources.memory_bytes / 4,
        )
        .await
        {
            Err(error) if error.is_damage() => {
                return Ok(Self {
                    files,
                    same,
                    same_bytes: 0,
                });
            }
            baseline => baseline?,
        };
        let workers = Workers::new(resources.jobs + resources.chunks_in(8), || {
            vec![0; READ_PAGES * PAGE_BYTES]
        });
        let (workers, baseline) = (&workers, &baseline);
        let compare = |(number, chunk): (usize, pgthaw_repository::Result<Chunk>)| {
            let is_there = chunk.as_ref().is_ok_and(|Chunk { extent, .. }| {
                let is_comparable =
                    selection.wants(extent) && extent.path.as_bytes() != CONTROL_FILE.as_bytes();
                let len = files.get_mut(&extent.path).filter(|_| is_comparable);
                len.map(|len| *len = (*len).max(Some(extent.offset + extent.len as u64)))
                    .is_some()
            });
            async move {
                let Chunk { extent, frames } = chunk?;
                if !is_there {
                    return Ok((number, PageSet::EMPTY, 0));
                }
                let (known, keys) = (
                    baseline.with_hashes(frames).await?,
                    repository.keys().clone(),
                );
                let path = layout.locate(&extent.path);
                let job = move |bytes: &mut Vec<u8>| {
                    let same = same_pages(&path, &extent, known.comparison(&keys), bytes)
                        .at("read", &path)?;
                    let pages = (0..extent.pages()).filter(|page| same.contains(*page));
                    Ok::<_, Error>((
                        number,
                        same,
                        pages.map(|page| extent.page_range(page).len() as u64).sum(),
                    ))
                };
                workers.run(job).await
            }
        };
        let mut same_bytes = 0;
        let compared = data
            .chunks()
            .enumerate()
            .map(compare)
            .buffer_unordered(8 * resources.jobs);
        let note = |(number, pages, bytes): (usize, PageSet, u64)| {
            same_bytes += bytes;
            progress.advance(bytes);
            std::future::ready(
                same.write_all_at(&pages.0, (number * pages.0.len()) as u64)
                    .at("write to", data_dir),
            )
        };
        compared.try_for_each(note).await?;
        Ok(Self {
            files,
            same,
            same_bytes,
        })
    }

    /// A patch for each chunk of `data`, which must be the set that was compared.
    pub fn patches<'a>(&'a self, data: &FileSet) -> impl Stream<Item = Result<Patch>> + 'a {
        data.chunks().enumerate().map(|(number, chunk)| {
            let mut patch = Patch::whole(chunk?);
            let mut same = PageSet::EMPTY;
            // What cannot be read is written again.
            if self
                .same
                .read_exact_at(&mut same.0, (number * size_of::<PageSet>()) as u64)
                .is_ok()
            {
                (patch.same, patch.number) = (same, Some(number));
                patch.chunk.retain_pages(|page| !same.contains(page));
            }
            Ok(patch)
        })
    }

    /// Leaves only the backup's directories, and its files at no more than their lengths.
    pub fn remove_the_rest(&self, layout: &Layout, directories: &[DataPath]) -> Result<()> {
        walk::prune(layout, directories, &self.files)
    }
}

fn same_pages(
    path: &Path,
    extent: &Extent,
    is_same: impl Fn(usize, &[u8]) -> bool,
    buffer: &mut [u8],
) -> io::Result<PageSet> {
    let (file, mut same) = (File::open(path)?, Vec::new());
    let available = file
        .metadata()?
        .len()
        .saturating_sub(extent.offset)
        .min(extent.len as u64) as usize;
    for start in (0..available).step_by(buffer.len()) {
        let len = buffer.len().min(available - start);
        file.read_exact_at(&mut buffer[..len], extent.offset + start as u64)?;
        let pages = (start / PAGE_BYTES..).zip(buffer[..len].chunks(PAGE_BYTES));
        let whole = pages.filter(|(number, page)| page.len() == extent.page_range(*number).len());
        same.extend(
            whole
                .filter(|(number, page)| is_same(*number, page))
                .map(|(number, _)| number),
        );
    }
    Ok(same.into_iter().collect())
}
