//! The catalog as it is stored: a series of numbered versions, each created only if absent.
//!
//! Whoever creates version n + 1 has read version n, so changes from any number of machines are
//! serial, with no lock. Old versions are deleted in ascending order, so while n exists, the
//! absence of n + 1 means that it never did.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Catalog, Error, Result, Store,
    format::{
        VERSION,
        block::MAX_ROOT_BYTES,
        key::{WrappedKey, random},
        seal::{Seal, Sealer, TAG_BYTES},
        value::{compress, decompress},
    },
    unfinished,
};

const DIRECTORY: &str = "catalog";
const ATTEMPTS: usize = 3;

/// The first line of a version, which every release can read.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// Tells apart two writers' attempts at the same version.
    #[serde(default)]
    salt: Uuid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<WrappedKey>,
}

pub(crate) struct Version {
    pub number: u64,
    bytes: Bytes,
}

fn name(number: u64) -> String {
    format!("{DIRECTORY}/{number:012}")
}

fn number(name: &str) -> Option<u64> {
    let (_, digits) = unfinished(name).unwrap_or(name).rsplit_once('/')?;
    digits.parse::<u32>().ok().map(u64::from)
}

fn seal(sealer: Sealer, number: u64, header: &[u8]) -> Seal {
    sealer.for_name(&[name(number).as_bytes(), header].concat())
}

impl Version {
    pub fn encode(number: u64, catalog: &Catalog, sealer: Sealer, key: Option<WrappedKey>) -> Self {
        let header = Header {
            format: VERSION,
            salt: Uuid::from_bytes(random()),
            key,
        };
        let header = serde_json::to_vec(&header).expect("a header is JSON");
        let mut body = compress(&serde_json::to_vec(catalog).expect("a catalog is JSON"));
        body.extend([0; TAG_BYTES]);
        seal(sealer, number, &header).seal(0, &mut body);
        let bytes = [header, body].join(&b'\n').into();
        Self { number, bytes }
    }

    fn damaged(&self) -> Error {
        Error::CatalogDamaged {
            object: name(self.number),
        }
    }

    fn parts(&self) -> Result<(&[u8], &[u8])> {
        let newline = self.bytes.iter().position(|byte| *byte == b'\n');
        let newline = newline.ok_or_else(|| self.damaged())?;
        Ok((&self.bytes[..newline], &self.bytes[newline + 1..]))
    }

    /// The master key, if the repository is encrypted.
    pub fn key(&self) -> Result<Option<WrappedKey>> {
        let header: Header = serde_json::from_slice(self.parts()?.0).map_err(|_| self.damaged())?;
        if header.format > VERSION {
            return Err(Error::NewerFormat {
                found: header.format,
                known: VERSION,
            });
        }
        Ok(header.key)
    }

    pub fn decode(&self, sealer: Sealer) -> Result<Catalog> {
        self.key()?;
        let ((header, body), mut room) = (self.parts()?, Vec::new());
        let body = seal(sealer, self.number, header).open(0, body, &mut room);
        let json = body.and_then(|body| decompress(body, MAX_ROOT_BYTES));
        json.and_then(|json| serde_json::from_slice(&json).ok())
            .filter(Catalog::is_plausible)
            .ok_or_else(|| self.damaged())
    }

    pub async fn read(store: &Store, number: u64) -> Result<Option<Self>> {
        Ok(store
            .get(&name(number))
            .await?
            .map(|bytes| Self { number, bytes }))
    }

    /// A listing only says where to start: the newest version is the one with no successor.
    pub async fn newest(store: &Store) -> Result<Option<Self>> {
        for _ in 0..ATTEMPTS {
            let listed = store.list(DIRECTORY).await?;
            let whole = listed
                .iter()
                .filter(|entry| unfinished(&entry.name).is_none());
            let start = whole.filter_map(|entry| number(&entry.name)).max();
            let mut last = start.unwrap_or(0);
            while store.size(&name(last + 1)).await?.is_some() {
                last += 1;
            }
            if last == 0 {
                break;
            }
            // It may have been deleted since the listing.
            if let Some(version) = Self::read(store, last).await? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// False if another writer was first.
    pub async fn create(&self, store: &Store) -> Result<bool> {
        store.create(&name(self.number), self.bytes.clone()).await
    }

    /// Creates the successor of `before`. False also if it cannot be told whether that was seen.
    pub async fn succeed(&self, before: &Self, store: &Store) -> Result<bool> {
        if !self.create(store).await? {
            return Ok(false);
        }
        // A writer that stalled may have taken the number of a version that has come and gone.
        let is_in_series = store.get(&name(before.number)).await?.as_ref() == Some(&before.bytes);
        if !is_in_series {
            store.delete(&name(self.number)).await?;
        }
        Ok(is_in_series)
    }

    /// Deletes the versions below `bound`, of which `oldest` may be the first.
    pub async fn prune(store: &Store, oldest: u64, bound: u64) -> Result<()> {
        for number in oldest.max(1)..bound {
            store.delete(&name(number)).await?;
        }
        delete_listed(store, |_, number| number < bound).await
    }

    /// Deletes what killed writes of the versions up to `newest` have left in a directory.
    pub async fn delete_unfinished(store: &Store, newest: u64) -> Result<()> {
        delete_listed(store, |name, number| {
            unfinished(name).is_some() && number <= newest
        })
        .await
    }
}

async fn delete_listed(store: &Store, is_stray: impl Fn(&str, u64) -> bool) -> Result<()> {
    for entry in store.list(DIRECTORY).await? {
        if number(&entry.name).is_some_and(|number| is_stray(&entry.name, number)) {
            store.delete(&entry.name).await?;
        }
    }
    Ok(())
}
