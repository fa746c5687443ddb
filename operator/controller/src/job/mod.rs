//! Jobs: how they are built, what their pods say, and how one is seen through to its end.

mod deployment;
mod follow;
mod observe;
mod policy;
mod report;
mod spec;
mod state;

pub(crate) use deployment::{as_deployment, is_current, trouble};
pub(crate) use follow::{Outcome, Wanted, conclude, follow, usable_repository};
pub(crate) use observe::{last_lines, newest_warning, observe, slow_start};
pub(crate) use report::bytes;
pub(crate) use report::result;
pub use report::{news, progress};
pub use spec::Image;
pub(crate) use spec::{DEFAULT_USER, JobBuilder, literal};
pub use state::Jobs;
pub(crate) use state::{JobState, NODE_LOST, is_in_running_phase, is_running};

/// On our Jobs and pods: the Job's name.
const JOB_NAME: &str = "pgthaw.dev/job";
/// On our Jobs: a digest of the spec, to notice when the Repository asks for another.
const SPEC_DIGEST: &str = "pgthaw.dev/spec-digest";

/// Our container. A service mesh may add others.
const CONTAINER: &str = "pgthaw";
/// The exit codes with which the CLI says that a retry would not help.
const PERMANENT_EXIT_CODES: [i32; 2] = [2, 3];
