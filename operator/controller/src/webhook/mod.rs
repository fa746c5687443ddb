//! The webhook that adds the hibernator sidecar to labelled pods.

pub mod certificates;
pub mod inject;
mod missing;
mod serve;

pub(crate) use missing::report_missing_sidecars;
pub(crate) use serve::serve;

/// With the value `enabled`, it asks for the sidecar.
pub const LABEL: &str = "pgthaw.dev/hibernator";
/// The sidecar's container.
pub const SIDECAR: &str = "pgthaw-hibernator";
pub const SIDECAR_PORT: u16 = 9433;

/// The name of the webhook's Service, Secret and configuration, and the namespace of the first two.
#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    pub namespace: String,
}
