//! Reads what backups need, once however many of them share it, and records what is damaged.

mod archive;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    future::ready,
};

use futures::{StreamExt, stream};
use pgthaw_repository::{
    BackupId, BlobRef, Catalog, Chunk, FileSet, Frame, Manifest, ObjectId, Repository,
};
use rangemap::RangeSet;
use serde::Serialize;

use crate::{
    Arrived, Extraction, Progress, Resources, Result,
    inventory::{Faults, Inventory, noting},
};

const SIDE_READS_AT_ONCE: usize = 32;

pub struct Options {
    /// `None` means all of them.
    pub backup: Option<BackupId>,
    /// Check only that objects are there, and long enough.
    pub quick: bool,
    pub resources: Resources,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub backups: usize,
    pub wal_pieces: usize,
    pub read_bytes: u64,
    pub damaged: Vec<Damage>,
}

#[derive(Debug, Serialize)]
pub struct Damage {
    pub object: String,
    pub fault: String,
    /// Those that cannot be restored. None, if only what later backups compare with is lost.
    pub backups: BTreeSet<BackupId>,
    /// It is archived WAL, so no recovery can pass it.
    pub wal: bool,
}

/// Ranges of objects. Neighbours merge, so a pack that is wholly in use takes one entry.
#[derive(Default)]
struct Ranges(HashMap<ObjectId, RangeSet<u64>>);

impl Ranges {
    fn holds(&self, blob: &BlobRef) -> bool {
        self.0
            .get(&blob.object)
            .is_some_and(|ranges| ranges.contains(&blob.range().start))
    }

    /// Whether it is new.
    fn add(&mut self, blob: &BlobRef) -> bool {
        let is_new = !self.holds(blob);
        self.0.entry(blob.object).or_default().insert(blob.range());
        is_new
    }
}

#[derive(Default)]
struct Findings {
    seen: Ranges,
    bad: Ranges,
    /// Everything, including what no restore needs.
    faults: Faults,
    /// Of the backup being checked: what its restore would meet.
    fatal: Faults,
    read_bytes: u64,
}

pub async fn run(
    repository: &Repository,
    catalog: &Catalog,
    options: &Options,
    progress: &Progress,
) -> Result<Verified> {
    let backups: Vec<&Manifest> = match &options.backup {
        Some(id) => vec![catalog.get(id)?],
        None => catalog.backups.iter().collect(),
    };
    progress.expect(backups.iter().map(|backup| backup.size_bytes()).sum());
    let (inventory, findings) = (
        Inventory::take(repository).await?,
        RefCell::new(Findings::default()),
    );
    let mut affected: BTreeMap<String, BTreeSet<BackupId>> = BTreeMap::new();
    for backup in &backups {
        for set in backup.file_sets() {
            let mut faults = Faults::new();
            let files = inventory.check(repository, set, &mut faults).await?;
            match files.filter(|_| !options.quick) {
                Some(files) => {
                    findings.borrow_mut().faults.extend(faults);
                    read_frames(repository, &files, &findings, options.resources, progress).await?;
                    read_the_rest(repository, &files, &findings).await?;
                }
                None => findings.borrow_mut().fatal.extend(faults),
            }
        }
        let findings = &mut *findings.borrow_mut();
        for (object, fault) in std::mem::take(&mut findings.fatal) {
            affected
                .entry(object.clone())
                .or_default()
                .insert(backup.id.clone());
            findings.faults.entry(object).or_insert(fault);
        }
    }
    let Findings {
        mut faults,
        read_bytes,
        ..
    } = findings.into_inner();
    let reels = if options.backup.is_none() {
        &catalog.reels[..]
    } else {
        &[]
    };
    let wal = archive::check(repository, reels, options, &mut faults).await?;
    let damage = |(object, fault): (String, _)| Damage {
        wal: object.starts_with("wal/"),
        backups: affected.remove(&object).unwrap_or_default(),
        object,
        fault,
    };
    let verified = Verified {
        backups: backups.len(),
        wal_pieces: wal.pieces,
        read_bytes: read_bytes + wal.read_bytes,
        damaged: faults.into_iter().map(damage).collect(),
    };
    let change = |now: &mut Catalog| {
        record(now, catalog, &verified, options);
        Ok::<_, pgthaw_repository::Error>(())
    };
    if let Err(error) = repository.update(change).await {
        tracing::warn!("cannot record the result, so later backups will not know of it: {error}");
    }
    Ok(verified)
}

async fn read_frames(
    repository: &Repository,
    files: &FileSet,
    findings: &RefCell<Findings>,
    resources: Resources,
    progress: &Progress,
) -> Result<()> {
    let unseen = |chunk| {
        let findings = &mut *findings.borrow_mut();
        let Some(mut chunk): Option<Chunk> = noting(&mut findings.fatal, chunk)? else {
            return Ok(None);
        };
        progress.advance(chunk.extent.len as u64);
        for frame in chunk
            .frames
            .iter()
            .filter(|frame| findings.bad.holds(&frame.blob))
        {
            findings
                .fatal
                .entry(frame.blob.object.to_string())
                .or_default();
        }
        chunk.frames.retain(|frame| findings.seen.add(&frame.blob));
        Ok(Some(chunk).filter(|chunk| !chunk.frames.is_empty()))
    };
    let chunks = files
        .chunks()
        .filter_map(|chunk| ready(unseen(chunk).transpose()));
    let check = |chunk: Chunk, arrived: Arrived| {
        let failure = |frame: &Frame| {
            let sealed = arrived.fetched.sealed(&frame.blob);
            let checked = sealed.and_then(|sealed| arrived.decoder.check_frame(frame, sealed));
            Some((frame.blob, checked.err()?))
        };
        Ok(Vec::from_iter(chunk.frames.iter().filter_map(failure)))
    };
    let note = async |failures: Vec<(BlobRef, _)>| {
        let findings = &mut *findings.borrow_mut();
        for (blob, error) in failures {
            findings.bad.add(&blob);
            let mut fault = Faults::new();
            noting::<()>(&mut fault, Err(error))?;
            findings.faults.extend(fault.clone());
            findings.fatal.extend(fault);
        }
        Ok(())
    };
    let traffic = Extraction::new(repository, resources)
        .run(chunks, check, note)
        .await?;
    findings.borrow_mut().read_bytes += traffic.fetched;
    Ok(())
}

/// The hashes and the locator, without which a backup or an overwrite only has more to do.
async fn read_the_rest(
    repository: &Repository,
    files: &FileSet,
    findings: &RefCell<Findings>,
) -> Result<()> {
    let hashes = files.packs().iter().flat_map(|used| used.pack.hash_blobs());
    let unseen = hashes
        .chain([*files.locator()])
        .filter(|blob| findings.borrow_mut().seen.add(blob));
    let read = async |blob| repository.read_blob(&blob).await;
    let mut reads = std::pin::pin!(
        stream::iter(unseen)
            .map(read)
            .buffer_unordered(SIDE_READS_AT_ONCE)
    );
    while let Some(outcome) = reads.next().await {
        let findings = &mut *findings.borrow_mut();
        findings.read_bytes +=
            noting(&mut findings.faults, outcome)?.map_or(0, |bytes| bytes.len() as u64);
    }
    Ok(())
}

/// Only a full reading can clear a mark, as after an object was put back.
fn record(catalog: &mut Catalog, checked: &Catalog, verified: &Verified, options: &Options) {
    if !options.quick && options.backup.is_none() {
        catalog
            .damaged
            .retain(|object| !checked.damaged.contains(object));
    }
    catalog
        .damaged
        .extend(verified.damaged.iter().map(|damage| damage.object.clone()));
    for backup in &mut catalog.backups {
        // One that was rewritten meanwhile is made of other objects.
        if !checked
            .get(&backup.id)
            .is_ok_and(|then| then.data == backup.data)
        {
            continue;
        }
        let was_read = !options.quick && options.backup.as_ref().is_none_or(|id| *id == backup.id);
        let is_affected = verified
            .damaged
            .iter()
            .any(|damage| damage.backups.contains(&backup.id));
        backup.broken = is_affected || (backup.broken && !was_read);
    }
}
