//! Backup, archiving and restore, and the upkeep of a repository.

pub mod archive;
pub mod backup;
pub mod drill;
mod error;
pub mod expire;
mod extract;
mod ingest;
mod inventory;
mod lineage;
pub mod merge;
mod pieces;
mod progress;
mod resources;
pub mod restore;
mod rewrite;
pub mod survey;
pub mod verify;
mod workers;

pub use self::{
    error::{Error, Result},
    extract::{Arrived, Extraction, Traffic, Wanted},
    ingest::{Encoders, Ingest},
    progress::Progress,
    resources::{Resources, cgroup_memory_limit},
};
