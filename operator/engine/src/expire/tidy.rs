//! Rewrites the backups that stay, where that makes them quicker to restore or frees room.

use std::collections::BTreeMap;

use pgthaw_repository::{BackupId, Catalog, FileSet, Frame, ObjectId, Repository};

use super::{Expired, Options, usage::Usage};
use crate::{
    Progress, Result,
    inventory::Inventory,
    merge,
    rewrite::{Rewriter, Rewritten},
};

pub(super) fn to_merge(catalog: &Catalog, health: &Usage, options: &Options) -> Option<BackupId> {
    let newest = catalog
        .backups
        .iter()
        .rfind(|it| it.is_restorable() && !health.is_broken(it))?;
    (newest.data.totals.fetch_efficiency() < options.merge_below).then(|| newest.id.clone())
}

/// Merges if that is due, and then empties wasteful packs.
pub(super) async fn tidy(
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
