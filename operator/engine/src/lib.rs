//! Backup and restore.

pub mod backup;
mod error;
mod extract;
mod ingest;
mod progress;
mod resources;
pub mod restore;
mod workers;

pub use self::{
    error::{Error, Result},
    extract::{Traffic, extract},
    ingest::{Encoders, Ingest},
    progress::Progress,
    resources::{Resources, cgroup_memory_limit},
};
