//! The binary as its users meet it, against real servers and stores.

mod bad_input;
mod chains;
mod damage;
mod data;
mod encryption;
mod hot_sets;
mod in_place;
mod interruptions;
mod lineage;
mod output;
mod prewarm;
mod settings;
mod sidecar;
mod standby;
mod store_faults;
mod stores;
mod support;
mod tablespaces;
mod targets;
mod upkeep;
mod verify;
mod warmth;
