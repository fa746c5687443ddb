//! How the operator is set up.

use crate::{Candidacy, Image, webhook};

#[derive(Clone, Debug)]
pub struct Config {
    pub image: Image,
    /// Those to serve. None means all.
    pub namespaces: Vec<String>,
    /// Without it, no sidecars are injected.
    pub webhook: Option<webhook::Identity>,
    /// Without it, this must be the only replica.
    pub candidacy: Option<Candidacy>,
    /// Whether to fill claims that have a Restore as their data source.
    pub populator: bool,
}
