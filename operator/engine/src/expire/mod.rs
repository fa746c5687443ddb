//! Unlists backups and archived WAL, and reclaims the bytes that those left do not need.

mod policy;
mod usage;
mod wal;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use pgthaw_repository::{BackupId, Catalog, FileSet, Frame, ObjectId, Repository};
use serde::Serialize;

pub use self::policy::{Policy, Verdict};
use self::usage::Usage;
use crate::{
    Error, Progress, Resources, Result,
    inventory::Inventory,
    merge::{self, Merged},
    rewrite::{Rewriter, Rewritten},
    survey::Survey,
};

const DELETES_AT_ONCE: usize = 64;

pub struct Options {
    pub policy: Policy,
    /// How far back any time can be restored to. By default, to the oldest backup that stays.
    pub keep_wal: Option<Duration>,
    /// These go whatever the policy says.
    pub remove: Vec<BackupId>,
    /// How long an unneeded object stays, for restores and writers that are under way.
    pub grace: Duration,
    /// Merge the newest backup if its fetch efficiency is below this.
    pub merge_below: f64,
    pub dry_run: bool,
    pub resources: Resources,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Expired {
    pub backups: Vec<Verdict>,
    /// The backup whose fetch efficiency was too low.
    pub to_merge: Option<BackupId>,
    pub merged: Option<Merged>,
    /// Moved out of packs that were partly unneeded.
    pub moved_bytes: u64,
    pub deleted_bytes: u64,
    /// Unneeded, but within the grace period.
    pub waiting_bytes: u64,
    /// What is left in packs, indexes and the WAL archive.
    pub stored_bytes: u64,
}

pub async fn run(
    repository: &Repository,
    mut catalog: Catalog,
    options: &Options,
    progress: &Progress,
) -> Result<Expired> {
    let inventory = Inventory::take(repository).await?;
    let health = Usage::of(repository, &inventory, &catalog).await?;
    let survey = Survey::take(repository, &catalog).await?;
    let unlist =
        |catalog: &mut Catalog| unlist(catalog, &health, &survey, options, Timestamp::now());
    let mut expired = Expired::default();
    if options.dry_run {
        expired.backups = unlist(&mut catalog)?;
        expired.to_merge = to_merge(&catalog, &health, options);
        let usage = Usage::of(repository, &inventory, &catalog).await?;
        let wasteful = usage.wasteful_packs();
        expired.moved_bytes = wasteful.values().sum();
        let is_needed = |name: &str| {
            usage.needs(name)
                && ObjectId::from_name(name).is_none_or(|id| !wasteful.contains_key(&id))
        };
        let doomed = sentence(
            &mut catalog,
            &inventory,
            |name| usage.unknown.is_some() || is_needed(name),
            options.grace,
        );
        expired.count(&inventory, &doomed, is_needed);
        expired.stored_bytes += expired.moved_bytes;
        return Ok(expired);
    }
    expired.backups = repository.update(unlist).await?;
    let tidied = tidy(
        repository,
        &inventory,
        &health,
        options,
        &mut expired,
        progress,
    )
    .await;
    // If the store is full, deleting is what lets the next attempt succeed.
    sweep(repository, options.grace, &mut expired).await?;
    repository.prune_catalog().await?;
    tidied.map(|()| expired)
}

fn unlist(
    catalog: &mut Catalog,
    health: &Usage,
    survey: &Survey,
    options: &Options,
    now: Timestamp,
) -> Result<Vec<Verdict>> {
    let (named, mut others): (Vec<_>, Vec<_>) = catalog
        .backups
        .iter()
        .cloned()
        .partition(|it| options.remove.contains(&it.id));
    if let Some(pinned) = named.iter().find(|backup| backup.pinned) {
        return Err(Error::Pinned {
            id: pinned.id.clone(),
        });
    }
    others
        .iter_mut()
        .for_each(|backup| backup.broken = health.is_broken(backup));
    let mut verdicts = options.policy.judge(&others, now);
    let mut clusters = BTreeSet::new();
    let anchors = wal::anchors(survey, &others, options.keep_wal, now);
    for (backup, verdict) in others.iter().zip(&mut verdicts).rev() {
        if anchors.contains(&backup.id) {
            verdict.kept_by.push("archived WAL follows it");
        }
        let is_safe = backup.is_restorable() && !health.is_doubtful(backup);
        if is_safe && clusters.insert(backup.cluster.system_id) && verdict.kept_by.is_empty() {
            verdict.kept_by.push("newest that is clear of damage");
        }
    }
    verdicts.extend(named.into_iter().map(|it| Verdict {
        id: it.id,
        finished_at: it.finished_at,
        kept_by: Vec::new(),
    }));
    verdicts.sort_by_key(|verdict| verdict.finished_at);
    let kept: BTreeSet<_> = verdicts
        .iter()
        .filter(|it| !it.kept_by.is_empty())
        .map(|it| &it.id)
        .collect();
    catalog.backups.retain(|backup| kept.contains(&backup.id));
    others.retain(|backup| kept.contains(&backup.id));
    let unneeded = wal::unneeded(survey, &others, options.keep_wal, now);
    catalog.reels.retain(|reel| !unneeded.contains(&reel.id));
    Ok(verdicts)
}

fn to_merge(catalog: &Catalog, health: &Usage, options: &Options) -> Option<BackupId> {
    let newest = catalog
        .backups
        .iter()
        .rfind(|it| it.is_restorable() && !health.is_broken(it))?;
    (newest.data.totals.fetch_efficiency() < options.merge_below).then(|| newest.id.clone())
}

/// Merges if that is due, and then empties wasteful packs.
async fn tidy(
    repository: &Repository,
    inventory: &Inventory,
    health: &Usage,
    options: &Options,
    expired: &mut Expired,
    progress: &Progress,
) -> Result<()> {
    let mut catalog = repository.catalog().await?;
    expired.to_merge = to_merge(&catalog, health, options);
    if let Some(id) = &expired.to_merge {
        expired.merged = Some(
            merge::run(
                repository,
                &catalog,
                catalog.get(id)?,
                options.resources,
                progress,
            )
            .await?,
        );
        catalog = repository.catalog().await?;
    }
    let mut packs = Usage::of(repository, inventory, &catalog)
        .await?
        .wasteful_packs();
    if packs.is_empty() {
        return Ok(());
    }
    expired.moved_bytes = packs.values().sum();
    // A new index must not lead to an object with damage anywhere in it.
    packs.extend(
        catalog
            .damaged
            .iter()
            .filter_map(|name| Some((ObjectId::from_name(name)?, 0))),
    );
    let rewriter = Rewriter::new(repository, options.resources, progress);
    let (mut rewritten, mut last_user) = (Vec::<Rewritten>::new(), BTreeMap::new());
    for backup in catalog.backups.iter().filter(|it| !health.is_broken(it)) {
        let files = FileSet::open(repository, &backup.data).await?;
        let used = files
            .packs()
            .iter()
            .map(|used| used.pack.id)
            .filter(|id| packs.contains_key(id));
        let Some(earlier) = used.map(|id| last_user.insert(id, rewritten.len())).max() else {
            continue;
        };
        progress.expect(progress.done() + backup.data.totals.bytes);
        let choose = |frames: Vec<Frame>| {
            frames
                .into_iter()
                .partition(|frame| packs.contains_key(&frame.blob.object))
        };
        let new = rewriter
            .rewrite(&files, earlier.map(|position| &rewritten[position]), choose)
            .await?;
        rewritten.push(Rewritten {
            backup: backup.id.clone(),
            old: backup.data,
            new,
        });
    }
    rewriter
        .commit(catalog.ledger.generation, &rewritten, |_| {})
        .await
}

/// Condemns what is not needed, and returns what may now be deleted.
fn sentence(
    catalog: &mut Catalog,
    inventory: &Inventory,
    is_needed: impl Fn(&str) -> bool,
    grace: Duration,
) -> BTreeSet<String> {
    let now = Timestamp::now();
    let known = inventory.0.keys().chain(&catalog.damaged);
    catalog
        .ledger
        .condemn(known.filter(|name| !is_needed(name)).cloned(), now);
    let doomed = catalog.ledger.doom(grace, now);
    // Until then, a writer that is under way may still bring a damaged object back into use.
    catalog.damaged.retain(|name| !doomed.contains(name));
    doomed
}

async fn sweep(repository: &Repository, grace: Duration, expired: &mut Expired) -> Result<()> {
    let inventory = Inventory::take(repository).await?;
    let (usage, doomed) = loop {
        let usage = Usage::of(repository, &inventory, &repository.catalog().await?).await?;
        if let Some(id) = &usage.unknown {
            tracing::warn!(
                "nothing more is reclaimed while the index of backup {id} cannot be read; put it \
                 back, or remove the backup with `pgthaw expire --backup {id}`"
            );
        }
        // A backup or reel that was listed meanwhile needs objects that look unneeded.
        let change = |catalog: &mut Catalog| {
            let is_needed = |name: &str| usage.unknown.is_some() || usage.needs(name);
            Ok::<_, Error>(
                usage
                    .covers(catalog)
                    .then(|| sentence(catalog, &inventory, is_needed, grace)),
            )
        };
        if let Some(doomed) = repository.update(change).await? {
            break (usage, doomed);
        }
    };
    let deletes = stream::iter(&doomed).map(|name| repository.store().delete(name));
    deletes
        .buffer_unordered(DELETES_AT_ONCE)
        .try_collect::<()>()
        .await?;
    expired.count(&inventory, &doomed, |name| usage.needs(name));
    let forget = |catalog: &mut Catalog| {
        catalog.ledger.forget(&doomed);
        Ok(())
    };
    repository.update(forget).await
}

impl Expired {
    fn count(
        &mut self,
        inventory: &Inventory,
        doomed: &BTreeSet<String>,
        is_needed: impl Fn(&str) -> bool,
    ) {
        for (name, bytes) in &inventory.0 {
            if doomed.contains(name) {
                self.deleted_bytes += bytes;
            } else {
                self.stored_bytes += bytes;
                self.waiting_bytes += if is_needed(name) { 0 } else { *bytes };
            }
        }
    }
}
