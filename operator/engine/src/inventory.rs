//! What the store holds, and whether that is what backups need.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use pgthaw_repository::{FileSet, FileSetRef, ObjectId, Repository};

use crate::Result;

const LOOKUPS_AT_ONCE: usize = 32;

/// The sizes of packs, index objects and pieces of WAL, by name. It may omit some.
pub(crate) struct Inventory(pub BTreeMap<String, u64>);

/// What is wrong with each of some objects, by name.
pub(crate) type Faults = BTreeMap<String, String>;

/// Moves damage into `faults`, and passes any other error on.
pub(crate) fn noting<T>(
    faults: &mut Faults,
    outcome: pgthaw_repository::Result<T>,
) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) => {
            let (object, fault) = error.damage().ok_or_else(|| error.clone())?;
            faults
                .entry(object.to_owned())
                .or_insert_with(|| fault.to_owned());
            Ok(None)
        }
    }
}

impl Inventory {
    pub async fn take(repository: &Repository) -> Result<Self> {
        let store = repository.store();
        let (packs, index, wal) =
            tokio::try_join!(store.list("packs"), store.list("index"), store.list("wal"))?;
        let ours = packs
            .into_iter()
            .chain(index)
            .chain(wal)
            .filter(|it| ObjectId::from_name(&it.name).is_some());
        Ok(Self(ours.map(|it| (it.name, it.bytes)).collect()))
    }

    /// Opens a set, and notes each of its objects that is missing or too short.
    pub async fn check(
        &self,
        repository: &Repository,
        set: &FileSetRef,
        faults: &mut Faults,
    ) -> Result<Option<FileSet>> {
        let Some(files) = noting(faults, FileSet::open(repository, set).await)? else {
            return Ok(None);
        };
        let needed = files
            .objects()
            .into_iter()
            .map(|(id, size)| (id.to_string(), size));
        // A listing is no proof that an object is absent.
        let doubtful =
            needed.filter(|(name, size)| self.0.get(name).is_none_or(|listed| listed < size));
        let look = async |(name, size): (String, u64)| {
            let found = repository.store().size(&name).await?;
            let fault = found
                .map_or("it is missing", |_| "it is cut short")
                .to_owned();
            Ok::<_, crate::Error>(
                found
                    .is_none_or(|found| found < size)
                    .then_some((name, fault)),
            )
        };
        let found: Vec<_> = stream::iter(doubtful)
            .map(look)
            .buffer_unordered(LOOKUPS_AT_ONCE)
            .try_collect()
            .await?;
        faults.extend(found.into_iter().flatten());
        Ok(Some(files))
    }
}
