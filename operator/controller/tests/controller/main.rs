//! The reconcilers' decisions, without a cluster.
//!
//! `UPDATE_EXPECT=1 cargo test --workspace --test controller` refreshes the snapshots.

mod archive;
mod backup;
mod health;
mod jobs;
mod maintenance;
mod populator;
mod repository;
mod restore;
mod schedule;
mod support;
mod webhook;
