//! Lets objects be deleted while other machines write, with no lock.
//!
//! An object that no backup needs is first *condemned*, under a number that only grows. It may be
//! an unfinished writer's, whose commit then reprieves it. After a grace period it is *doomed*, and
//! every writer that began before its number can no longer commit. Only then is it deleted.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The number of the newest condemnation when a writer began.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(u64);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    pub generation: Generation,
    doomed_through: Generation,
    /// Oldest first.
    condemned: Vec<Condemnation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Condemnation {
    generation: Generation,
    at: Timestamp,
    objects: BTreeSet<String>,
}

impl Ledger {
    /// Lets a writer that began at `began` publish something that needs `objects`.
    pub fn reprieve(&mut self, began: Generation, objects: &BTreeSet<String>) -> Result<()> {
        if self.doomed_through > began {
            return Err(Error::Overtaken);
        }
        for condemnation in &mut self.condemned {
            condemnation
                .objects
                .retain(|object| !objects.contains(object));
        }
        self.condemned.retain(|it| !it.objects.is_empty());
        Ok(())
    }

    /// Adds those of `unneeded` that are not condemned yet.
    pub fn condemn(&mut self, unneeded: impl Iterator<Item = String>, now: Timestamp) {
        let is_new = |object: &String| self.condemned.iter().all(|it| !it.objects.contains(object));
        let objects: BTreeSet<_> = unneeded.filter(is_new).collect();
        if !objects.is_empty() {
            self.generation.0 = self.generation.0.saturating_add(1);
            self.condemned.push(Condemnation {
                generation: self.generation,
                at: now,
                objects,
            });
        }
    }

    /// Dooms what was condemned at least `grace` ago, and returns all that is doomed.
    pub fn doom(&mut self, grace: Duration, now: Timestamp) -> BTreeSet<String> {
        let is_due = |it: &&Condemnation| {
            Duration::try_from(now.duration_since(it.at)).is_ok_and(|age| age >= grace)
        };
        let due = self.condemned.iter().take_while(is_due).last();
        self.doomed_through = self
            .doomed_through
            .max(due.map(|it| it.generation).unwrap_or_default());
        let doomed = self
            .condemned
            .iter()
            .filter(|it| it.generation <= self.doomed_through);
        doomed.flat_map(|it| it.objects.iter().cloned()).collect()
    }

    pub fn forget(&mut self, deleted: &BTreeSet<String>) {
        let doomed_through = self.doomed_through;
        self.condemned
            .retain(|it| it.generation > doomed_through || !it.objects.is_subset(deleted));
    }
}
