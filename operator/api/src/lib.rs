//! pgthaw's custom resources. Their doc comments are the reference manual, `docs/api.md`.

mod backup;
mod crd;
mod job;
mod repository;
mod restore;
mod schema;
mod status;

pub use backup::*;
pub use crd::{KUBERNETES_FIELDS, crd_yaml, crds};
pub use job::JobSettings;
pub use repository::*;
pub use restore::*;
pub use status::{Cause, Health, Progress, Run};
