//! Turns a Restore into claims and Jobs, and those into the Restore's status.

mod claims;
mod decide;
mod jobs;
mod observe;
mod receipt;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use pgthaw_api::{Backup, Repository};

pub(crate) use claims::for_all_of;
pub use decide::decide;
pub(crate) use decide::warnings;

use crate::job::Jobs;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub repository: Option<Arc<Repository>>,
    /// The Backup that the Restore names.
    pub backup: Option<Arc<Backup>>,
    pub jobs: Jobs,
    /// Those of the Restore's claims that exist, by name.
    pub claims: BTreeMap<String, PersistentVolumeClaim>,
    /// The namespace's unfinished pods that mount one of them; read only before the Job exists.
    pub mounting: Vec<Pod>,
}
