//! Brings a backup's files into the target: all of them, or what differs from those there.

use std::{
    future::ready,
    sync::{Arc, OnceLock},
};

use futures::{Stream, StreamExt, TryStreamExt};
use pgthaw_postgres::CONTROL_FILE;
use pgthaw_repository::{Extent, FileSet, Manifest, Repository};

use super::{
    Replay, existing::Existing, layout::Layout, patch::Patch, selection::Selection, stash::Stash,
    write::Writer,
};
use crate::{Arrived, Error, Extraction, Progress, Resources, Result, Traffic, error::At};

pub(super) struct Placement<'a> {
    extraction: Extraction<'a>,
    layout: &'a Layout,
    progress: &'a Progress,
    selection: Selection,
    data: FileSet,
    wal: FileSet,
    existing: Option<Existing>,
    /// What `prove` has kept, and what it moved.
    stash: Option<Arc<Stash>>,
    proved: Traffic,
}

pub(super) struct Placed {
    pub size_bytes: u64,
    pub reused_bytes: u64,
    pub written_bytes: u64,
    pub files: u64,
    pub traffic: Traffic,
    pub control_file: Vec<u8>,
}

impl Placed {
    pub fn add(&mut self, staged: &Replay) {
        self.size_bytes += staged.bytes();
        self.written_bytes += staged.bytes();
        self.files += staged.segment_count();
        self.traffic.needed += staged.stored_bytes();
        self.traffic.fetched += staged.stored_bytes();
    }
}

impl<'a> Placement<'a> {
    pub async fn open(
        repository: &'a Repository,
        backup: &Manifest,
        layout: &'a Layout,
        resources: Resources,
        progress: &'a Progress,
    ) -> Result<Self> {
        let (data, wal) = tokio::try_join!(
            FileSet::open(repository, &backup.data),
            FileSet::open(repository, &backup.wal)
        )?;
        Ok(Self {
            extraction: Extraction::new(repository, resources),
            layout,
            progress,
            selection: Selection::of(backup),
            data,
            wal,
            existing: None,
            stash: None,
            proved: Traffic::default(),
        })
    }

    /// Reads the target, so that only what differs is fetched and written.
    pub async fn compare(&mut self) -> Result<()> {
        let Extraction {
            repository,
            resources,
            ..
        } = self.extraction;
        let existing = Existing::compare(
            repository,
            &self.data,
            self.layout,
            self.selection,
            resources,
            self.progress,
        );
        self.existing = Some(existing.await?);
        Ok(())
    }

    fn patches(&self, lanes: usize) -> impl Stream<Item = Result<Patch>> {
        let whole = |files: &FileSet| {
            files
                .chunks_in_lanes(lanes)
                .map_ok(Patch::whole)
                .map_err(Error::from)
        };
        let data = match &self.existing {
            Some(existing) => existing.patches(&self.data).left_stream(),
            None => whole(&self.data).right_stream(),
        };
        whole(&self.wal)
            .chain(data)
            .try_filter(|patch| ready(self.selection.wants(&patch.chunk.extent)))
            .map_ok(|patch| match &self.stash {
                Some(stash) => stash.supply(patch),
                None => patch,
            })
    }

    /// Fetches and checks all that `write` will need. It keeps some, in at most half of `spare_bytes`.
    pub async fn prove(&mut self, spare_bytes: u64) -> Result<()> {
        let data_dir = &self.layout.data.path;
        let stash = Arc::new(Stash::new(data_dir, spare_bytes / 2).at("write to", data_dir)?);
        let keeper = Arc::clone(&stash);
        let check = move |patch: Patch, arrived: Arrived| {
            if let Some(at) = keeper.reserve(&patch) {
                keeper.keep(&patch, at, arrived.rebuild(&patch.chunk)?);
                return Ok(());
            }
            for frame in &patch.chunk.frames {
                arrived
                    .decoder
                    .check_seal(&frame.blob, arrived.fetched.sealed(&frame.blob)?)?;
            }
            Ok(())
        };
        self.proved = self.extraction.for_each(self.patches(1), check).await?;
        self.stash = Some(stash);
        Ok(())
    }

    /// Writes everything but the control file.
    pub async fn write(self) -> Result<Placed> {
        if let Some(existing) = &self.existing {
            existing.remove_the_rest(self.layout, self.data.directories())?;
        }
        let writer = Arc::new(Writer::create(self.layout, self.data.directories())?);
        let control_file = Arc::new(OnceLock::new());
        let (mut size_bytes, mut files) = (0, 0);
        let patches = self.patches(writer.lanes()).inspect_ok(|patch| {
            size_bytes += patch.chunk.extent.len as u64;
            files += u64::from(patch.chunk.extent.offset == 0);
        });
        let write = {
            let (writer, control_file) = (Arc::clone(&writer), Arc::clone(&control_file));
            let (progress, selection) = (self.progress.clone(), self.selection);
            let (stash, data_dir) = (self.stash.clone(), self.layout.data.path.clone());
            move |patch: Patch, arrived: Arrived| {
                let (runs, extent) = (patch.runs(), &patch.chunk.extent);
                if runs.is_empty() {
                    return Ok(());
                }
                let bytes = match stash.as_ref().zip(patch.stashed_at) {
                    Some((stash, at)) => {
                        let bytes = arrived.room(extent.len);
                        stash.unpack(&patch, at, bytes).at("read from", &data_dir)?;
                        bytes
                    }
                    None => arrived.rebuild(&patch.chunk)?,
                };
                if extent.path.as_bytes() == CONTROL_FILE.as_bytes() {
                    control_file.get_or_init(|| bytes.to_vec());
                    return Ok(());
                }
                selection.trim(extent, bytes);
                runs.into_iter().try_for_each(|run| {
                    progress.advance(run.len() as u64);
                    let part = Extent {
                        offset: extent.offset + run.start as u64,
                        len: run.len(),
                        ..extent.clone()
                    };
                    writer.write(&part, &bytes[run])
                })
            }
        };
        // Extra threads keep both the cores and the disk's queue busy.
        let waiting = if writer.waits_for_disk() {
            self.extraction.resources.chunks_in(4).min(16)
        } else {
            0
        };
        let extraction = Extraction {
            threads: self.extraction.threads + waiting,
            ..self.extraction
        };
        let mut traffic = extraction.for_each(patches, write).await?;
        traffic.fetched += self.proved.fetched;
        traffic.needed = traffic.needed.max(self.proved.needed);
        let control_file = control_file.get().cloned();
        let control_file =
            control_file.ok_or_else(|| self.data.damaged(format!("it lists no {CONTROL_FILE}")))?;
        Ok(Placed {
            size_bytes,
            reused_bytes: self.existing.map_or(0, |existing| existing.same_bytes),
            written_bytes: writer.written_bytes(),
            files,
            traffic,
            control_file,
        })
    }
}
