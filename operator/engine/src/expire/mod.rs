//! Unlists backups and archived WAL, and reclaims the bytes that those left do not need.

mod policy;
mod sweep;
mod tidy;
mod unlist;
mod usage;
mod wal;

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use pgthaw_repository::{BackupId, Catalog, ObjectId, Repository};
use serde::Serialize;

pub use self::policy::{Policy, Verdict};
use self::{
    sweep::{sentence, sweep},
    tidy::{tidy, to_merge},
    unlist::unlist,
    usage::Usage,
};
use crate::{Progress, Resources, Result, inventory::Inventory, merge::Merged, survey::Survey};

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
