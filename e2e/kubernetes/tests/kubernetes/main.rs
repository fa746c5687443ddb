//! The operator on a real cluster. Run with:
//!
//! `e2e/with-cluster.sh cargo test --workspace --test kubernetes`

mod admission;
mod archive;
mod hibernator;
mod interruptions;
mod restores;
mod shop;
mod troubles;
mod upkeep;
