//! The operator: turns resources into Jobs, and Jobs into status.
//!
//! Each kind observes the cluster into a plain struct, and a pure `decide` turns that into a
//! [`Decision`], which one shell applies. It opens no database or repository, and no Secret but
//! the webhook's own.

pub mod backup;
mod cache;
mod change;
mod config;
mod decision;
mod election;
pub mod job;
mod listen;
pub mod metrics;
mod monitor;
mod operator;
pub mod owner;
pub mod populator;
mod reconcile;
pub mod repository;
pub mod restore;
mod wake;
pub mod webhook;

pub use change::{Change, Verb};
pub use config::Config;
pub use decision::{Actions, Decision, State};
pub use election::Candidacy;
pub use job::Image;
pub use operator::{Error, run};
pub use webhook::SIDECAR_PORT;
