//! Deletes the objects that nothing has needed for a grace period.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use pgthaw_repository::{Catalog, Repository};

use super::{Expired, usage::Usage};
use crate::{Error, Result, inventory::Inventory};

const DELETES_AT_ONCE: usize = 64;

/// Condemns what is not needed, and returns what may now be deleted.
pub(super) fn sentence(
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

pub(super) async fn sweep(
    repository: &Repository,
    grace: Duration,
    expired: &mut Expired,
) -> Result<()> {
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
