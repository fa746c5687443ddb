//! A repository: opening or creating one, and changing its catalog.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use uuid::Uuid;

use crate::{
    BlobRef, Catalog, Error, FileSet, FileSetRef, Generation, Keys, Passphrase, Result, Store,
    format::{
        VERSION,
        key::{WrappedKey, random},
        seal::Sealer,
    },
    version::Version,
};

/// Earlier versions of the catalog are a way back from a damaged one.
const KEPT_VERSIONS: u64 = 8;
/// The least that lets a writer see that its version follows the one before.
const FEWEST_VERSIONS: u64 = 2;

/// Says that there is a repository here, even if a listing comes back empty.
const MARKER: &str = "pgthaw.json";

/// A cheap handle.
#[derive(Clone)]
pub struct Repository {
    store: Arc<Store>,
    keys: Keys,
}

impl Repository {
    /// Opens a repository, with its catalog as of now.
    pub async fn open(store: Store) -> Result<(Self, Catalog)> {
        let version = newest(&store).await?;
        let unlocked = unlock(&store, &version).await?;
        Ok(Self::new(store, unlocked))
    }

    /// Like `open`, but passes over a damaged newest catalog. What comes back may lack the
    /// newest backup, so it is only for finding a backup by its id.
    pub async fn open_despite_damage(store: Store) -> Result<(Self, Catalog)> {
        let version = newest(&store).await?;
        let unlocked = match unlock(&store, &version).await {
            Err(damage @ Error::CatalogDamaged { .. }) => {
                tracing::warn!("{damage}");
                let before = Version::read(&store, version.number - 1).await?;
                unlock(&store, &before.ok_or(damage)?).await?
            }
            other => other?,
        };
        Ok(Self::new(store, unlocked))
    }

    /// Opens a repository for writing, and makes it first if there is none: encrypted, if the
    /// store comes with a passphrase.
    pub async fn open_or_create(store: Store) -> Result<(Self, Catalog)> {
        let version = match newest(&store).await {
            Err(Error::NotFound { .. }) => {
                let master = store
                    .passphrase
                    .as_ref()
                    .map(|passphrase| (random(), passphrase));
                let wrapped = master.map(|(key, passphrase)| WrappedKey::wrap(&key, passphrase));
                let sealer = Sealer(master.map(|(key, _)| key));
                Version::encode(1, &Catalog::empty(), sealer, wrapped)
                    .create(&store)
                    .await?;
                newest(&store).await?
            }
            other => other?,
        };
        let unlocked = unlock(&store, &version).await?;
        // Whether or not the marker was there, it cannot be created twice.
        if store.create(MARKER, marker()).await? && store.create(MARKER, marker()).await? {
            return Err(Error::NoConditionalCreate {
                url: store.url().to_owned(),
            });
        }
        Ok(Self::new(store, unlocked))
    }

    fn new(store: Store, (sealer, catalog): (Sealer, Catalog)) -> (Self, Catalog) {
        let keys = Keys::new(catalog.id, sealer);
        (
            Self {
                store: Arc::new(store),
                keys,
            },
            catalog,
        )
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub fn is_encrypted(&self) -> bool {
        self.keys.sealer.0.is_some()
    }

    pub async fn catalog(&self) -> Result<Catalog> {
        newest(&self.store).await?.decode(self.keys.sealer)
    }

    /// Applies `change` to the newest catalog, again and again until no other writer comes between.
    /// It must do no harm when it meets its own earlier result.
    pub async fn update<T, E: From<Error>>(
        &self,
        change: impl FnMut(&mut Catalog) -> Result<T, E>,
    ) -> Result<T, E> {
        self.commit(None, change).await
    }

    async fn commit<T, E: From<Error>>(
        &self,
        new_key: Option<&WrappedKey>,
        mut change: impl FnMut(&mut Catalog) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            let version = newest(&self.store).await?;
            let before = version.decode(self.keys.sealer)?;
            let mut catalog = before.clone();
            let outcome = change(&mut catalog)?;
            if catalog == before && new_key.is_none() {
                return Ok(outcome);
            }
            // No reader would accept it.
            if !catalog.is_plausible() {
                return Err(Error::damaged(
                    "catalog/*",
                    "its next version would hold an impossible size or position",
                )
                .into());
            }
            let key = new_key.cloned().or(version.key()?);
            let next = Version::encode(version.number + 1, &catalog, self.keys.sealer, key);
            if next.succeed(&version, &self.store).await? {
                return Ok(outcome);
            }
        }
    }

    /// Deletes all but the newest few versions of the catalog.
    pub async fn prune_catalog(&self) -> Result<()> {
        let (version, oldest) = self.span().await?;
        // Pruning is itself a change, so it waits until there is more than that to remove.
        if version >= oldest + 2 * KEPT_VERSIONS {
            self.prune(KEPT_VERSIONS).await?;
        }
        Ok(())
    }

    async fn span(&self) -> Result<(u64, u64)> {
        let version = newest(&self.store).await?;
        Ok((
            version.number,
            version.decode(self.keys.sealer)?.oldest_version,
        ))
    }

    async fn prune(&self, keep: u64) -> Result<()> {
        let (version, oldest) = self.span().await?;
        let bound = (version + 1).saturating_sub(keep);
        Version::prune(&self.store, oldest, bound).await?;
        self.update(|catalog| {
            catalog.oldest_version = catalog.oldest_version.max(bound);
            Ok(())
        })
        .await
    }

    /// Wraps the master key anew, and deletes every version that the old passphrase opens.
    pub async fn change_passphrase(&self, new: &Passphrase) -> Result<()> {
        let master = self.keys.sealer.0.ok_or(Error::NotEncrypted)?;
        let wrapped = WrappedKey::wrap(&master, new);
        for _ in 0..FEWEST_VERSIONS {
            self.commit(Some(&wrapped), |_| Ok::<_, Error>(())).await?;
        }
        Version::delete_unfinished(&self.store, self.span().await?.0).await?;
        self.prune(FEWEST_VERSIONS).await
    }

    /// The names of all the objects of these sets, which a writer that began at `began` has stored.
    pub async fn objects_of(
        &self,
        began: Generation,
        sets: &[FileSetRef],
    ) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for set in sets {
            let files = FileSet::open(self, set).await;
            if files.as_ref().is_err_and(Error::is_damage) {
                // The likelier cause, and the one to name.
                self.catalog().await?.ledger.reprieve(began, &names)?;
            }
            names.extend(files?.objects().keys().map(ToString::to_string));
        }
        Ok(names)
    }

    /// The checked content of one blob.
    pub async fn read_blob(&self, blob: &BlobRef) -> Result<Bytes> {
        let sealed = self
            .store
            .get_range(&blob.object.to_string(), blob.range())
            .await?;
        self.open_blob(blob, &sealed)
    }

    pub(crate) fn open_blob(&self, blob: &BlobRef, sealed: &[u8]) -> Result<Bytes> {
        self.keys
            .sealer
            .open(blob, sealed, &mut Vec::new())
            .map(Bytes::copy_from_slice)
    }
}

async fn unlock(store: &Store, version: &Version) -> Result<(Sealer, Catalog)> {
    let sealer = sealer_of(store, version);
    // Damage to the wrapped key looks like a wrong passphrase. The version before tells them apart.
    if matches!(sealer, Err(Error::WrongPassphrase | Error::NotEncrypted))
        && let Some(before) = Version::read(store, version.number - 1).await?
        && let Ok(earlier) = sealer_of(store, &before)
    {
        version.decode(earlier)?;
    }
    let sealer = sealer?;
    Ok((sealer, version.decode(sealer)?))
}

/// A passphrase is a demand for encryption: whoever can write to the store could otherwise put a
/// plain repository in the place of an encrypted one.
fn sealer_of(store: &Store, version: &Version) -> Result<Sealer> {
    Ok(Sealer(match (version.key()?, &store.passphrase) {
        (None, None) => None,
        (None, Some(_)) => return Err(Error::NotEncrypted),
        (Some(_), None) => return Err(Error::NoPassphrase),
        (Some(key), Some(passphrase)) => {
            Some(key.unwrap(passphrase).ok_or(Error::WrongPassphrase)?)
        }
    }))
}

fn marker() -> Bytes {
    format!(
        "{}\n",
        serde_json::json!({"format": VERSION, "salt": Uuid::now_v7()})
    )
    .into()
}

async fn newest(store: &Store) -> Result<Version> {
    if let Some(version) = Version::newest(store).await? {
        return Ok(version);
    }
    // Callers act on "there is no repository", so data without a catalog must not pass for that.
    if store.get(MARKER).await?.is_none() && store.list("index").await?.is_empty() {
        return Err(Error::NotFound {
            url: store.url().to_owned(),
        });
    }
    // The marker is written after the first version, which may have appeared since the first look.
    let version = Version::newest(store).await?;
    version.ok_or_else(|| Error::Missing {
        object: "catalog/*".to_owned(),
    })
}
