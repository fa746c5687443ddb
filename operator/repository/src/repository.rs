//! A repository: opening or creating one, and changing its catalog.

use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;

use crate::{
    BlobRef, Catalog, Error, Keys, Result, Store,
    catalog::Version,
    format::{VERSION, seal},
};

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
        let catalog = newest(&store).await?.decode()?;
        Ok((Self::new(store, &catalog), catalog))
    }

    /// Like `open`, but passes over a damaged newest catalog. What comes back may lack the
    /// newest backup, so it is only for finding a backup by its id.
    pub async fn open_despite_damage(store: Store) -> Result<(Self, Catalog)> {
        let version = newest(&store).await?;
        let catalog = match version.decode() {
            Err(damage @ Error::CatalogDamaged { .. }) => {
                tracing::warn!("{damage}");
                Version::read(&store, version.number - 1)
                    .await?
                    .ok_or(damage)?
                    .decode()?
            }
            other => other?,
        };
        Ok((Self::new(store, &catalog), catalog))
    }

    /// Opens a repository for writing, and makes it first if there is none.
    pub async fn open_or_create(store: Store) -> Result<(Self, Catalog)> {
        let version = match newest(&store).await {
            Err(Error::NotFound { .. }) => {
                Version::encode(1, &Catalog::empty()).create(&store).await?;
                newest(&store).await?
            }
            other => other?,
        };
        let catalog = version.decode()?;
        // Whether or not the marker was there, it cannot be created twice.
        if store.create(MARKER, marker()).await? && store.create(MARKER, marker()).await? {
            return Err(Error::NoConditionalCreate {
                url: store.url().to_owned(),
            });
        }
        Ok((Self::new(store, &catalog), catalog))
    }

    fn new(store: Store, catalog: &Catalog) -> Self {
        Self {
            store: Arc::new(store),
            keys: Keys::new(blake3::derive_key(
                "pgthaw 1 page hash",
                catalog.id.as_bytes(),
            )),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub async fn catalog(&self) -> Result<Catalog> {
        newest(&self.store).await?.decode()
    }

    /// Applies `change` to the newest catalog, again and again until no other writer comes between.
    pub async fn update<T, E: From<Error>>(
        &self,
        mut change: impl FnMut(&mut Catalog) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            let version = newest(&self.store).await?;
            let before = version.decode()?;
            let mut catalog = before.clone();
            let outcome = change(&mut catalog)?;
            if catalog == before
                || Version::encode(version.number + 1, &catalog)
                    .create(&self.store)
                    .await?
            {
                return Ok(outcome);
            }
        }
    }

    /// The checked content of one blob.
    pub(crate) async fn read_blob(&self, blob: &BlobRef) -> Result<Bytes> {
        let sealed = self
            .store
            .get_range(&blob.object.to_string(), blob.range())
            .await?;
        self.open_blob(blob, &sealed)
    }

    pub(crate) fn open_blob(&self, blob: &BlobRef, sealed: &Bytes) -> Result<Bytes> {
        Ok(sealed.slice_ref(seal::open(blob, sealed)?))
    }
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
    if store.get(MARKER).await?.is_none() {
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
