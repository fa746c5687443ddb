//! The list of backups, with all else that writers must agree on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{BackupId, Error, Generation, Ledger, Manifest, Reel, Result, format::are_plausible};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    /// Random. It keys the page hashes.
    pub(crate) id: Uuid,
    /// In the order in which they finished.
    pub backups: Vec<Manifest>,
    /// In the order in which they were begun.
    #[serde(default)]
    pub reels: Vec<Reel>,
    /// The names of objects in which `verify` found damage.
    #[serde(default)]
    pub damaged: BTreeSet<String>,
    #[serde(default)]
    pub ledger: Ledger,
    /// Versions below this one have been deleted.
    #[serde(default)]
    pub(crate) oldest_version: u64,
}

impl Catalog {
    pub(crate) fn empty() -> Self {
        Self {
            id: Uuid::now_v7(),
            backups: Vec::new(),
            reels: Vec::new(),
            damaged: BTreeSet::new(),
            ledger: Ledger::default(),
            oldest_version: 1,
        }
    }

    /// Whoever can write to a plain repository can seal any numbers.
    pub(crate) fn is_plausible(&self) -> bool {
        self.backups.iter().all(Manifest::is_plausible)
            && self.reels.iter().all(Reel::is_plausible)
            && are_plausible([self.oldest_version])
    }

    pub fn id(&self) -> Uuid {
        self.id
    }

    pub fn get(&self, id: &BackupId) -> Result<&Manifest> {
        let found = self.backups.iter().find(|backup| backup.id == *id);
        found.ok_or_else(|| Error::UnknownBackup { id: id.clone() })
    }

    pub fn get_mut(&mut self, id: &BackupId) -> Result<&mut Manifest> {
        let found = self.backups.iter_mut().find(|backup| backup.id == *id);
        found.ok_or_else(|| Error::UnknownBackup { id: id.clone() })
    }

    /// What a writer that began at `began` must do in the change that publishes its `objects`.
    pub fn admit(&mut self, began: Generation, objects: &BTreeSet<String>) -> Result<()> {
        match self.damaged.intersection(objects).next() {
            Some(object) => Err(Error::BuiltOnDamage {
                object: object.clone(),
            }),
            None => self.ledger.reprieve(began, objects),
        }
    }

    /// The named backup, or else the newest sound one.
    pub fn choose(&self, id: Option<&BackupId>) -> Result<&Manifest> {
        if let Some(id) = id {
            return self.get(id);
        }
        let newest = self.backups.last().ok_or(Error::NoBackups)?;
        let sound = self.backups.iter().rfind(|backup| backup.is_sound());
        sound.ok_or_else(|| Error::OnlyDamagedBackups {
            newest: newest.id.clone(),
        })
    }
}
