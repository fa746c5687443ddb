//! Finds which of a backup's pages a target already holds, and removes all else from it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::{self, File},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use futures::{Stream, StreamExt, TryStreamExt};
use pgthaw_postgres::DataPath;
use pgthaw_repository::{Baseline, Chunk, Extent, FileSet, PAGE_BYTES, PageSet, Repository};
use walkdir::{DirEntry, WalkDir, os::unix::MetadataExt as _};

use super::{CONTROL_FILE, claim::MARKER, layout::Layout, outcome::RECEIPT, selection::Selection};
use crate::{Error, Progress, Resources, Result, Wanted, error::At, workers::Workers};

/// Few enough to be hashed while they are still in the CPU's cache.
const READ_PAGES: usize = 16;

/// A chunk, with only the frames that hold pages which the target lacks.
pub(super) struct Patch {
    pub chunk: Chunk,
    pub same: PageSet,
}

impl Wanted for Patch {
    fn chunk(&self) -> &Chunk {
        &self.chunk
    }
}

impl Patch {
    pub fn whole(chunk: Chunk) -> Self {
        Self {
            chunk,
            same: PageSet::EMPTY,
        }
    }

    /// The runs of bytes to write. An empty file has one, so that it is created.
    pub fn runs(&self) -> Vec<std::ops::Range<usize>> {
        let extent = &self.chunk.extent;
        let mut runs = Vec::from_iter((extent.len == 0).then_some(0..0));
        for page in (0..extent.pages())
            .filter(|page| !self.same.contains(*page))
            .map(|page| extent.page_range(page))
        {
            match runs.last_mut() {
                Some(run) if run.end == page.start => run.end = page.end,
                _ => runs.push(page),
            }
        }
        runs
    }
}

pub(super) struct Existing {
    /// The plain files that are there, with their lengths in the backup if it has them.
    files: HashMap<DataPath, Option<u64>>,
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
        let (mut files, mut mount) = (HashMap::new(), None);
        let directories: HashSet<_> = data.directories().iter().collect();
        visit(layout, |path, entry| {
            let is_wanted = path.as_ref().is_some_and(|it| directories.contains(it));
            if entry.file_type().is_dir()
                && !is_wanted
                && entry.metadata()?.dev() != entry.path().join("..").metadata()?.dev()
            {
                mount = Some(entry.path().to_owned());
                return Ok(false);
            }
            // Writing to a file with a second name would change that one too.
            if entry.file_type().is_file() && entry.metadata()?.nlink() == 1 {
                files.extend(path.map(|path| (path, None)));
            }
            Ok(true)
        })?;
        let data_dir = &layout.data.path;
        if let Some(mount) = mount {
            return Err(Error::CannotOverwrite {
                path: data_dir.clone(),
                why: format!(
                    "another file system is mounted at {}; unmount it",
                    mount.display()
                ),
            });
        }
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
                patch.same = same;
                patch.chunk.retain_pages(|page| !same.contains(page));
            }
            Ok(patch)
        })
    }

    /// Leaves only the backup's directories, and its files at no more than their lengths.
    pub fn remove_the_rest(&self, layout: &Layout, directories: &[DataPath]) -> Result<()> {
        let directories: HashSet<_> = directories.iter().collect();
        visit(layout, |path, entry| {
            let wanted_len = path.as_ref().and_then(|path| *self.files.get(path)?);
            if entry.file_type().is_dir() {
                let is_wanted = path.is_some_and(|path| directories.contains(&path));
                return if is_wanted {
                    Ok(true)
                } else {
                    fs::remove_dir_all(entry.path()).map(|()| false)
                };
            }
            match wanted_len {
                Some(len) if entry.metadata()?.len() > len => File::options()
                    .write(true)
                    .open(entry.path())?
                    .set_len(len)?,
                Some(_) => {}
                None => fs::remove_file(entry.path())?,
            }
            Ok(false)
        })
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

/// Shows `each` everything in the target, with its path in a backup if it can have one, and enters
/// a directory if that returns true. It follows no link.
fn visit(
    layout: &Layout,
    mut each: impl FnMut(Option<DataPath>, &DirEntry) -> io::Result<bool>,
) -> Result<()> {
    let linked = layout
        .linked
        .iter()
        .map(|(link, root)| (link.clone(), &root.path));
    for (prefix, root) in linked
        .chain([(PathBuf::new(), &layout.data.path)])
        .filter(|(_, root)| root.exists())
    {
        let mut entries = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.at("read", root)?;
            let path = prefix.join(entry.path().strip_prefix(root).unwrap_or(entry.path()));
            let name = entry.file_name().to_string_lossy();
            // Clusters of different versions can share a tablespace's directory.
            let is_anothers = prefix.starts_with("pg_tblspc")
                && !name.starts_with(&format!("PG_{}_", layout.major));
            let is_spared = entry.depth() == 1
                && (is_anothers || [MARKER, RECEIPT, "lost+found"].contains(&&*name));
            let is_in_a_links_place = prefix.as_os_str().is_empty()
                && layout.linked.iter().any(|(link, _)| path.starts_with(link));
            let path = DataPath::new(path.as_os_str().as_bytes())
                .ok()
                .filter(|_| !is_in_a_links_place);
            if (is_spared || !each(path, &entry).at("change", entry.path())?)
                && entry.file_type().is_dir()
            {
                entries.skip_current_dir();
            }
        }
    }
    Ok(())
}
