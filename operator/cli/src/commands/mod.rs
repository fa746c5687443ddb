//! One module for each subcommand.

pub mod archive;
pub mod backup;
pub mod drill;
pub mod expire;
pub mod list;
pub mod merge;
pub mod operator;
pub mod passphrase;
pub mod pin;
pub mod prewarm;
pub mod restore;
pub mod sidecar;
pub mod verify;
