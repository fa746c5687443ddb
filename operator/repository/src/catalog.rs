//! The list of backups: a series of numbered versions, each created only if absent.
//!
//! Whoever creates version n + 1 has read version n, so changes from any number of machines are
//! serial, with no lock.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    BackupId, Error, Manifest, Result, Store,
    format::{
        VERSION,
        block::{MAX_ROOT_BYTES, compress, decompress},
        seal::{Seal, TAG_BYTES},
    },
};

const DIRECTORY: &str = "catalog";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalog {
    /// Random. It keys the page hashes.
    pub(crate) id: Uuid,
    /// In the order in which they finished.
    pub backups: Vec<Manifest>,
}

impl Catalog {
    pub(crate) fn empty() -> Self {
        Self {
            id: Uuid::now_v7(),
            backups: Vec::new(),
        }
    }

    pub fn get(&self, id: &BackupId) -> Result<&Manifest> {
        let found = self.backups.iter().find(|backup| backup.id == *id);
        found.ok_or_else(|| Error::UnknownBackup { id: id.clone() })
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

/// The first line of a version, which every release can read.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// Tells apart two writers' attempts at the same version.
    #[serde(default)]
    salt: Uuid,
}

/// One version as stored.
pub(crate) struct Version {
    pub number: u64,
    bytes: Bytes,
}

fn name(number: u64) -> String {
    format!("{DIRECTORY}/{number:012}")
}

fn seal(number: u64, header: &[u8]) -> Seal {
    Seal::new(&[name(number).as_bytes(), header].concat())
}

impl Version {
    pub fn encode(number: u64, catalog: &Catalog) -> Self {
        let header = Header {
            format: VERSION,
            salt: Uuid::now_v7(),
        };
        let header = serde_json::to_vec(&header).expect("a header is JSON");
        let mut body = compress(&serde_json::to_vec(catalog).expect("a catalog is JSON"));
        body.extend([0; TAG_BYTES]);
        seal(number, &header).seal(0, &mut body);
        let bytes = [header, body].join(&b'\n').into();
        Self { number, bytes }
    }

    pub fn decode(&self) -> Result<Catalog> {
        let damaged = || Error::CatalogDamaged {
            object: name(self.number),
        };
        let newline = self
            .bytes
            .iter()
            .position(|byte| *byte == b'\n')
            .ok_or_else(damaged)?;
        let (header, body) = (&self.bytes[..newline], &self.bytes[newline + 1..]);
        let Header { format, .. } = serde_json::from_slice(header).map_err(|_| damaged())?;
        if format > VERSION {
            return Err(Error::NewerFormat {
                found: format,
                known: VERSION,
            });
        }
        let json = seal(self.number, header)
            .open(0, body)
            .and_then(|body| decompress(body, MAX_ROOT_BYTES));
        json.and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or_else(damaged)
    }

    pub async fn read(store: &Store, number: u64) -> Result<Option<Self>> {
        Ok(store
            .get(&name(number))
            .await?
            .map(|bytes| Self { number, bytes }))
    }

    /// A listing only says where to start: the newest version is the one with no successor.
    pub async fn newest(store: &Store) -> Result<Option<Self>> {
        let listed = store.list(DIRECTORY).await?;
        let numbers = listed
            .iter()
            .filter_map(|entry| entry.name.rsplit('/').next()?.parse::<u32>().ok());
        let start = numbers.max().map_or(1, u64::from);
        let (mut newest, mut next) =
            futures::try_join!(Self::read(store, start), Self::read(store, start + 1))?;
        while let Some(version) = next {
            next = Self::read(store, version.number + 1).await?;
            newest = Some(version);
        }
        Ok(newest)
    }

    /// False if another writer was first.
    pub async fn create(&self, store: &Store) -> Result<bool> {
        store.create(&name(self.number), self.bytes.clone()).await
    }
}
