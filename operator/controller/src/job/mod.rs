//! Jobs: how they are built, what their pods say, and how one is seen through to its end.

mod deployment;
mod follow;
mod observe;
mod report;
mod spec;
mod state;

pub(crate) use deployment::{as_deployment, is_current, trouble};
pub(crate) use follow::{Outcome, Wanted, conclude, follow, usable_repository};
pub(crate) use observe::{last_lines, newest_warning, observe, works_for};
pub(crate) use report::bytes;
pub(crate) use report::result;
pub use report::{news, progress};
pub use spec::Image;
pub(crate) use spec::{DEFAULT_USER, JobBuilder, digest, literal, name, owned_by};
pub use state::Jobs;
pub(crate) use state::{JobState, is_running};

/// On our Jobs and pods: the UID of the resource they work for. Watches select by it.
pub const OWNER_UID: &str = "pgthaw.dev/owner-uid";
/// On our Jobs and pods: that resource's kind.
pub const OWNER_KIND: &str = "pgthaw.dev/owner-kind";
/// On our Jobs and pods: that resource's name. An annotation, since it may be too long for a label.
pub const OWNER_NAME: &str = "pgthaw.dev/owner-name";
/// On our Jobs and pods: the Job's name.
const JOB_NAME: &str = "pgthaw.dev/job";
/// On our Jobs: a digest of the spec, to notice when the Repository asks for another.
const SPEC_DIGEST: &str = "pgthaw.dev/spec-digest";

/// Our container. A service mesh may add others.
const CONTAINER: &str = "pgthaw";
/// The exit codes with which the CLI says that a retry would not help.
const PERMANENT_EXIT_CODES: [i32; 2] = [2, 3];
