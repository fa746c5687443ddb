//! The operator on a real cluster. Run with:
//!
//! `e2e/with-cluster.sh cargo test --workspace --test kubernetes`

mod admission;
mod archive;
mod disaster;
mod drills;
mod hibernator;
mod interruptions;
mod lifecycle;
mod manual;
mod plugin;
mod populator;
mod restores;
mod schedules;
mod shop;
mod soak;
mod troubles;
mod upkeep;
mod volumes;
