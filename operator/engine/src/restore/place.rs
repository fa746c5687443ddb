//! Brings a backup's files into the target: all of them, or what differs from those there.

use std::{
    future::ready,
    sync::{Arc, OnceLock},
};

use futures::{Stream, StreamExt, TryStreamExt};
use pgthaw_repository::{Extent, FileSet, Manifest, Repository};

use super::{
    CONTROL_FILE, Replay,
    existing::{Existing, Patch},
    layout::Layout,
    selection::Selection,
    write::Writer,
};
use crate::{Arrived, Error, Extraction, Progress, Resources, Result, Traffic};

pub(super) struct Placement<'a> {
    extraction: Extraction<'a>,
    layout: &'a Layout,
    progress: &'a Progress,
    selection: Selection,
    data: FileSet,
    wal: FileSet,
    existing: Option<Existing>,
    /// By `prove`.
    fetched_bytes: u64,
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
            fetched_bytes: 0,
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
    }

    /// Fetches and checks all that `write` will need, and keeps none of it.
    pub async fn prove(&mut self) -> Result<()> {
        let check = |patch: Patch, arrived: Arrived| {
            for frame in &patch.chunk.frames {
                arrived
                    .decoder
                    .check_seal(&frame.blob, arrived.fetched.sealed(&frame.blob)?)?;
            }
            Ok(())
        };
        self.fetched_bytes = self
            .extraction
            .for_each(self.patches(1), check)
            .await?
            .fetched;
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
            let data = self.data.clone();
            let longest = data.stored().totals.bytes + self.wal.stored().totals.bytes;
            move |patch: Patch, arrived: Arrived| {
                let (runs, extent) = (patch.runs(), &patch.chunk.extent);
                // It would be given that much of the disk.
                if extent.file_len > longest {
                    return Err(damaged(&data, format!("{} is too long", extent.path)));
                }
                if runs.is_empty() {
                    return Ok(());
                }
                let bytes = arrived.rebuild(&patch.chunk)?;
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
        traffic.fetched += self.fetched_bytes;
        let control_file = control_file.get().cloned();
        let control_file = control_file
            .ok_or_else(|| damaged(&self.data, format!("it lists no {CONTROL_FILE}")))?;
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

fn damaged(files: &FileSet, fault: String) -> Error {
    let object = files.stored().root.object.to_string();
    pgthaw_repository::Error::Damaged { object, fault }.into()
}
