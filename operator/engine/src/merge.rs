//! Makes a backup restore like a fresh full one, by rewriting what is scattered or mostly superseded.

use std::collections::{BTreeMap, BTreeSet};

use pgthaw_repository::{
    BackupId, Catalog, FileSet, Frame, Manifest, ObjectId, PackUse, Repository,
};
use serde::Serialize;

use crate::{
    Progress, Resources, Result,
    rewrite::{Rewriter, Rewritten},
};

/// A chunk whose frames are less in use than this is stored afresh.
const GOOD_CHUNK: f64 = 0.95;
/// A backup that fetches at least this well has nothing worth rewriting.
const GOOD_BACKUP: f64 = 0.97;
/// A request for less than this is mostly waiting.
const WORTHWHILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merged {
    pub backup: BackupId,
    pub written_bytes: u64,
    pub fetch_efficiency_before: f64,
    pub fetch_efficiency: f64,
}

pub async fn run(
    repository: &Repository,
    catalog: &Catalog,
    backup: &Manifest,
    resources: Resources,
    progress: &Progress,
) -> Result<Merged> {
    let files = FileSet::open(repository, &backup.data).await?;
    let is_damaged = |used: &PackUse| catalog.damaged.contains(&used.pack.id.to_string());
    let is_thin = |used: &PackUse| {
        used.live_bytes < WORTHWHILE_BYTES.max(u64::from(used.pack.frame_bytes) / 2)
    };
    let poor = files
        .packs()
        .iter()
        .filter(|used| is_thin(used) || is_damaged(used));
    let poor: BTreeSet<_> = poor.map(|used| used.pack.id).collect();

    let (rewriter, before) = (
        Rewriter::new(repository, resources, progress),
        backup.data.totals.fetch_efficiency(),
    );
    let mut new = backup.data;
    if before < GOOD_BACKUP || files.packs().iter().any(is_damaged) {
        progress.expect(progress.done() + backup.data.totals.bytes);
        new = rewriter
            .rewrite(&files, None, |frames| choose(frames, &poor))
            .await?;
    }
    let rewritten = Rewritten {
        backup: backup.id.clone(),
        old: backup.data,
        new,
    };
    let stand_alone = |backup: &mut Manifest| backup.merged |= backup.parent.take().is_some();
    rewriter
        .commit(catalog.ledger.generation, &[rewritten], stand_alone)
        .await?;
    Ok(Merged {
        backup: backup.id.clone(),
        written_bytes: rewriter.stored_bytes(),
        fetch_efficiency_before: before,
        fetch_efficiency: new.totals.fetch_efficiency(),
    })
}

/// The frames of a chunk to move, and those to keep: the bulk of a good chunk, in good packs.
fn choose(frames: Vec<Frame>, poor: &BTreeSet<ObjectId>) -> (Vec<Frame>, Vec<Frame>) {
    let mut runs = BTreeMap::new();
    for frame in &frames {
        let (live, stored) = runs.entry(frame.blob.object.run).or_insert((0, 0));
        (*live, *stored) = (
            *live + frame.live_bytes(),
            *stored + u64::from(frame.blob.len),
        );
    }
    let bulk = runs.into_iter().max_by_key(|(_, (live, _))| *live);
    let bulk = bulk
        .filter(|(_, (live, stored))| *live as f64 >= GOOD_CHUNK * *stored as f64)
        .map(|(run, _)| run);
    frames
        .into_iter()
        .partition(|frame| Some(frame.blob.object.run) != bulk || poor.contains(&frame.blob.object))
}
