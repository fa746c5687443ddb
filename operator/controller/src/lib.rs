//! The operator: turns resources into Jobs, and Jobs into status.
//!
//! Each kind observes the cluster into a plain struct, and a pure `decide` turns that into a
//! [`Decision`], which one shell applies. It opens no database or repository, and no Secret but
//! the webhook's own.

pub mod backup;
mod cache;
mod change;
mod decision;
mod election;
pub mod job;
pub mod metrics;
mod monitor;
mod operator;
pub mod populator;
mod reconcile;
pub mod repository;
pub mod restore;
pub mod webhook;

pub use change::{Change, Verb};
pub use decision::{Actions, Annotation, Decision, State};
pub use election::Candidacy;
pub use job::Image;
pub use operator::{Config, Error, run};
pub use webhook::SIDECAR_PORT;
