//! One module for each subcommand.

pub mod backup;
pub mod list;
pub mod operator;
pub mod prewarm;
pub mod restore;
pub mod sidecar;
