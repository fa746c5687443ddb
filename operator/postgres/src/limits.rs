//! The settings that recovery needs at least as high as the source had them.

use serde::{Deserialize, Serialize};

use crate::{Replication, Result};

/// In the order of the control file and of WAL, with their defaults.
const SETTINGS: [(&str, u32); 5] = [
    ("max_connections", 100),
    ("max_worker_processes", 8),
    ("max_wal_senders", 10),
    ("max_prepared_transactions", 0),
    ("max_locks_per_transaction", 64),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits([u32; SETTINGS.len()]);

impl Limits {
    /// From the start of a C structure.
    pub(crate) fn read(structure: &[u8]) -> Option<Self> {
        let words = structure.as_chunks().0.first_chunk()?;
        Some(Self(words.map(u32::from_ne_bytes)))
    }

    /// The higher of each.
    pub fn covering(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].max(other.0[at])))
    }

    /// Each setting's name, default and value.
    pub(crate) fn each(self) -> impl Iterator<Item = ((&'static str, u32), u32)> {
        SETTINGS.into_iter().zip(self.0)
    }
}

impl Replication {
    pub async fn limits(&mut self) -> Result<Limits> {
        let mut limits = Limits::default();
        for (value, (name, _)) in limits.0.iter_mut().zip(SETTINGS) {
            *value = self.show(name).await?;
        }
        Ok(limits)
    }
}
