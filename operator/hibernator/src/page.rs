//! The address of a page. Addresses sort as autoprewarm sorts them.

use serde::{Deserialize, Serialize};

pub(crate) const MAX_USAGE: u8 = 5;
/// By fork number, as `pg_prewarm` names them.
const FORKS: [&str; 4] = ["main", "fsm", "vm", "init"];

/// One fork of a table or an index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Relation {
    /// 0 for the catalogs that all databases share.
    pub database: u32,
    pub tablespace: u32,
    pub filenode: u32,
    pub fork: u8,
}

impl Relation {
    pub(crate) fn fork_name(self) -> Option<&'static str> {
        FORKS.get(usize::from(self.fork)).copied()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Page {
    pub relation: Relation,
    pub block: u32,
    /// The buffer's usage count, from 0 to 5.
    pub usage: u8,
}

impl Page {
    /// From database, tablespace, filenode, fork and block.
    pub(crate) fn new([database, tablespace, filenode, fork, block]: [u32; 5], usage: u8) -> Self {
        let fork = u8::try_from(fork).unwrap_or(u8::MAX);
        Self {
            relation: Relation {
                database,
                tablespace,
                filenode,
                fork,
            },
            block,
            usage: usage.min(MAX_USAGE),
        }
    }
}
