//! Stores some of a set's pages afresh, and writes it a new index. The old objects stay as they are.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use futures::TryStreamExt;
use pgthaw_repository::{
    BackupId, Baseline, Chunk, Encoded, Encoder, FileSet, FileSetBuilder, FileSetRef, Frame,
    Generation, Known, Manifest, PageSet, Repository, Run,
};

use crate::{Arrived, Error, Extraction, Progress, Resources, Result, Wanted};

/// A backup's files, before and after.
#[derive(Clone)]
pub(crate) struct Rewritten {
    pub backup: BackupId,
    pub old: FileSetRef,
    pub new: FileSetRef,
}

pub(crate) struct Rewriter<'a> {
    repository: &'a Repository,
    resources: Resources,
    progress: &'a Progress,
    run: Arc<Run>,
}

/// `moving` has only the frames whose pages are to be stored afresh.
struct Split {
    moving: Chunk,
    kept: Vec<Frame>,
}

impl Wanted for Split {
    fn chunk(&self) -> &Chunk {
        &self.moving
    }

    fn frames(&self) -> usize {
        self.moving.frames.len() + self.kept.len()
    }
}

impl<'a> Rewriter<'a> {
    pub fn new(repository: &'a Repository, resources: Resources, progress: &'a Progress) -> Self {
        let run = Run::new(repository, resources.memory_bytes / 3);
        Self {
            repository,
            resources,
            progress,
            run,
        }
    }

    pub fn stored_bytes(&self) -> u64 {
        self.run.stored_bytes()
    }

    /// `choose` parts a chunk's frames into those to move and those to keep. Pages that `files`
    /// shares with `earlier` go where that put them, so that they stay shared.
    pub async fn rewrite(
        &self,
        files: &FileSet,
        earlier: Option<&Rewritten>,
        choose: impl Fn(Vec<Frame>) -> (Vec<Frame>, Vec<Frame>),
    ) -> Result<FileSetRef> {
        let earlier = match earlier {
            Some(earlier) => Some((
                self.baseline(&earlier.old).await?,
                self.baseline(&earlier.new).await?,
            )),
            None => None,
        };
        let new_packs = earlier
            .as_ref()
            .map_or(&[][..], |(_, new)| new.files().packs());
        let mut builder = FileSetBuilder::new(&self.run, &[files.packs(), new_packs].concat());
        let (choose, earlier) = (&choose, &earlier);
        let splits =
            files
                .chunks()
                .map_err(Error::from)
                .and_then(|Chunk { extent, frames }| async move {
                    let (frames, kept) = choose(frames);
                    let mut split = Split {
                        moving: Chunk { extent, frames },
                        kept,
                    };
                    if let Some((old, new)) =
                        earlier.as_ref().filter(|_| !split.moving.frames.is_empty())
                    {
                        let extent = &split.moving.extent;
                        let (old, new) = (old.frames(extent).await?, new.frames(extent).await?);
                        split.follow(&old, new);
                    }
                    Ok(split)
                });
        let (keys, encoders) = (self.repository.keys().clone(), Mutex::new(Vec::new()));
        let encode = move |Split { moving, kept }, arrived: Arrived| {
            if moving.frames.is_empty() {
                return Ok(Encoded {
                    extent: moving.extent,
                    kept,
                    fresh: Vec::new(),
                });
            }
            // The pages that stay come out as zeros, which are not stored.
            let bytes = arrived.rebuild(&moving)?;
            let spare = || encoders.lock().expect("no thread panics");
            let encoder = spare().pop();
            let mut encoder = encoder.unwrap_or_else(|| Encoder::new(keys.clone()));
            let encoded = encoder.encode(moving.extent, bytes, Known::default());
            spare().push(encoder);
            Ok(Encoded { kept, ..encoded })
        };
        // What is fetched and what is made of it are held at the same time.
        let resources = Resources {
            memory_bytes: self.resources.memory_bytes / 2,
            ..self.resources
        };
        let store = async |encoded: Encoded| {
            self.progress.advance(encoded.extent.len as u64);
            Ok(builder.push(encoded).await?)
        };
        Extraction::new(self.repository, resources)
            .run(splits, encode, store)
            .await?;
        Ok(builder.finish(files.directories().to_vec()).await?)
    }

    async fn baseline(&self, set: &FileSetRef) -> Result<Arc<Baseline>> {
        let files = FileSet::open(self.repository, set).await?;
        Ok(Baseline::open(files, &BTreeSet::new(), self.resources.memory_bytes / 8).await?)
    }

    /// Puts the new indexes in place, for each backup that still has the old one.
    pub async fn commit(
        &self,
        began: Generation,
        rewritten: &[Rewritten],
        also: impl Fn(&mut Manifest),
    ) -> Result<()> {
        let new: Vec<_> = rewritten.iter().map(|it| it.new).collect();
        let objects = self.repository.objects_of(began, &new).await?;
        let replace = self.repository.update(|catalog| {
            let mut replaced = false;
            for Rewritten { backup, old, new } in rewritten {
                if let Some(backup) = catalog.get_mut(backup).ok().filter(|it| it.data == *old) {
                    (backup.data, replaced) = (*new, true);
                    also(backup);
                }
            }
            if replaced {
                catalog.admit(began, &objects)
            } else {
                Ok(())
            }
        });
        Ok(replace.await?)
    }
}

impl Split {
    /// Takes from `new` the pages that were to move from the very places that `old` had them in.
    fn follow(&mut self, old: &[Frame], new: Vec<Frame>) {
        let old: HashMap<_, _> = old.iter().map(|frame| (frame.blob, &frame.slots)).collect();
        let supplied: PageSet = new
            .iter()
            .flat_map(Frame::live)
            .map(|(_, page)| page)
            .collect();
        let shared_pages = |frame: &Frame| {
            let theirs = old.get(&frame.blob).into_iter().copied().flatten();
            let same = frame
                .slots
                .iter()
                .zip(theirs)
                .filter(|(ours, theirs)| ours == theirs);
            Vec::from_iter(same.filter_map(|(page, _)| page.map(usize::from)))
        };
        let shared = self.moving.frames.iter().flat_map(shared_pages);
        let shared: PageSet = shared.filter(|page| supplied.contains(*page)).collect();
        self.kept.extend(
            new.into_iter()
                .filter_map(|frame| frame.retaining(|page| shared.contains(page))),
        );
        self.moving.retain_pages(|page| !shared.contains(page));
    }
}
