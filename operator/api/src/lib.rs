//! pgthaw's custom resources. Their doc comments are the reference manual, `docs/api.md`.

#![allow(
    clippy::duplicated_attributes,
    reason = "each printer column repeats its keys"
)]

mod archive;
mod backup;
mod crd;
mod duration;
mod job;
mod repository;
mod restore;
mod schedule;
mod schema;
mod status;

pub use archive::*;
pub use backup::*;
pub use crd::{KUBERNETES_FIELDS, crd_yaml, crds};
pub use duration::parse_duration;
pub use job::JobSettings;
pub use repository::*;
pub use restore::*;
pub use schedule::*;
pub use status::{Cause, Health, Progress, Run};
