//! Names of objects, and references to the sealed blobs inside them.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One writer's namespace. No two runs share one, so their objects cannot collide.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(Uuid);

impl RunId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ObjectKind {
    Pack,
    Index,
    Wal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    pub kind: ObjectKind,
    pub run: RunId,
    pub number: u32,
}

/// The object's name in the store.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let directory = match self.kind {
            ObjectKind::Pack => "packs",
            ObjectKind::Index => "index",
            ObjectKind::Wal => "wal",
        };
        write!(f, "{directory}/{}/{:08}", self.run, self.number)
    }
}

/// The name that an unfinished write was for. In a directory, a killed one leaves `name#1`.
pub fn unfinished(name: &str) -> Option<&str> {
    Some(name.split_once('#')?.0)
}

impl ObjectId {
    /// The object that has this name or, in a directory, was being written under it.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = unfinished(name).unwrap_or(name);
        let (directory, rest) = name.split_once('/')?;
        let (run, number) = rest.split_once('/')?;
        let id = Self {
            kind: match directory {
                "packs" => ObjectKind::Pack,
                "wal" => ObjectKind::Wal,
                _ => ObjectKind::Index,
            },
            run: RunId(run.parse().ok()?),
            number: number.parse().ok()?,
        };
        (id.to_string() == name).then_some(id)
    }
}

/// A sealed range of an object: the unit that can be read and checked by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobRef {
    pub object: ObjectId,
    pub offset: u32,
    /// With the seal's tag.
    pub len: u32,
}

impl BlobRef {
    pub fn range(&self) -> Range<u64> {
        u64::from(self.offset)..u64::from(self.offset) + u64::from(self.len)
    }
}
