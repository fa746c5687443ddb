//! The operator: turns resources into Jobs, and Jobs into status.
//!
//! Each kind observes the cluster into a plain struct, and a pure `decide` turns that into a
//! [`Decision`], which one shell applies. It opens no database, repository or Secret.

pub mod backup;
mod cache;
mod decision;
pub mod job;
mod operator;
mod reconcile;
pub mod repository;
pub mod restore;

pub use decision::{Actions, Annotation, Decision, State};
pub use job::Image;
pub use operator::{Config, Error, run};
