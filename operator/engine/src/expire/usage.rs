//! Which objects a list of backups needs, and how much of each pack.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use pgthaw_repository::{
    BackupId, BlobRef, Catalog, Manifest, ObjectId, PackUse, Repository, RunId, unfinished,
};

use crate::{
    Result,
    inventory::{Faults, Inventory},
};

const BACKUPS_AT_ONCE: usize = 8;
/// Packs are rewritten once their unneeded bytes pass the first share of the needed ones, and until
/// they are down to the second.
const TOO_WASTEFUL: f64 = 0.10;
const LEAN: f64 = 0.03;

#[derive(Default)]
pub(super) struct Usage {
    roots: BTreeSet<BlobRef>,
    objects: BTreeSet<ObjectId>,
    reels: BTreeSet<RunId>,
    /// By the backup that needs most of each. Along a chain, the others need only part of that.
    packs: BTreeMap<ObjectId, PackUse>,
    /// Packs that cannot be emptied, since a backup that needs them cannot be rewritten.
    fixed: BTreeSet<ObjectId>,
    /// The roots of the sets that lack an object.
    incomplete: BTreeSet<BlobRef>,
    /// The roots of the sets that use an object with damage somewhere in it.
    doubtful: BTreeSet<BlobRef>,
    /// One whose index cannot be read, so that nobody knows what it needs.
    pub unknown: Option<BackupId>,
}

impl Usage {
    pub async fn of(
        repository: &Repository,
        inventory: &Inventory,
        catalog: &Catalog,
    ) -> Result<Self> {
        let sets = catalog
            .backups
            .iter()
            .flat_map(|backup| backup.file_sets().map(|set| (backup, set)));
        let open = async |(backup, set)| {
            let mut faults = Faults::new();
            let files = inventory.check(repository, set, &mut faults).await;
            (backup, set, files, !faults.is_empty())
        };
        let mut opened = std::pin::pin!(stream::iter(sets).map(open).buffered(BACKUPS_AT_ONCE));
        let reels = catalog.reels.iter().map(|reel| reel.id).collect();
        let mut usage = Self {
            reels,
            ..Default::default()
        };
        while let Some((backup, set, files, has_faults)) = opened.next().await {
            let backup: &Manifest = backup;
            usage.roots.insert(set.root);
            usage.incomplete.extend(has_faults.then_some(set.root));
            let Some(files) = files? else {
                usage.unknown = Some(backup.id.clone());
                continue;
            };
            let objects = files.objects();
            let is_damaged = |id: &ObjectId| catalog.damaged.contains(&id.to_string());
            usage
                .doubtful
                .extend(objects.keys().any(is_damaged).then_some(set.root));
            usage.objects.extend(objects.into_keys());
            for used in files.packs() {
                let known = usage.packs.entry(used.pack.id).or_insert(*used);
                known.live_bytes = known.live_bytes.max(used.live_bytes);
                usage
                    .fixed
                    .extend((has_faults || backup.broken).then_some(used.pack.id));
            }
        }
        Ok(usage)
    }

    pub fn is_broken(&self, backup: &Manifest) -> bool {
        backup.broken
            || backup
                .file_sets()
                .iter()
                .any(|set| self.incomplete.contains(&set.root))
    }

    /// Whether damage that was found in another backup may reach this one.
    pub fn is_doubtful(&self, backup: &Manifest) -> bool {
        backup
            .file_sets()
            .iter()
            .any(|set| self.doubtful.contains(&set.root))
    }

    /// Whether it knows all that the catalog needs.
    pub fn covers(&self, catalog: &Catalog) -> bool {
        catalog
            .reels
            .iter()
            .all(|reel| self.reels.contains(&reel.id))
            && catalog
                .backups
                .iter()
                .flat_map(Manifest::file_sets)
                .all(|set| self.roots.contains(&set.root))
    }

    pub fn needs(&self, name: &str) -> bool {
        unfinished(name).is_none()
            && ObjectId::from_name(name)
                .is_none_or(|id| self.objects.contains(&id) || self.reels.contains(&id.run))
    }

    /// The packs to empty, with the bytes to move out of each.
    pub fn wasteful_packs(&self) -> BTreeMap<ObjectId, u64> {
        let waste_in = |used: &PackUse| {
            u64::from(used.pack.frame_bytes).saturating_sub(used.live_bytes) as f64
        };
        let live = self
            .packs
            .values()
            .map(|used| used.live_bytes as f64)
            .sum::<f64>();
        let mut packs: Vec<_> = self
            .packs
            .values()
            .filter(|used| !self.fixed.contains(&used.pack.id))
            .collect();
        let mut waste = packs.iter().copied().map(waste_in).sum::<f64>();
        if waste <= TOO_WASTEFUL * live {
            return BTreeMap::new();
        }
        packs.sort_by_key(|used| used.live_bytes * 1000 / u64::from(used.pack.frame_bytes).max(1));
        let worst = packs.into_iter().take_while(|used| {
            let before = waste;
            waste -= waste_in(used);
            before > LEAN * live
        });
        worst.map(|used| (used.pack.id, used.live_bytes)).collect()
    }
}
