//! `pgthaw operator` and `pgthaw crds`

use std::error::Error;

use pgthaw_controller::{Config, Image, webhook::Identity};

use crate::{failure::Failure, report::Answer};

#[derive(clap::Args)]
pub struct Args {
    /// The image that Jobs run, normally the operator's own
    #[arg(long, env = "PGTHAW_IMAGE")]
    image: String,

    /// The Jobs' image pull policy [default: Kubernetes' own]
    #[arg(long, value_name = "POLICY", env = "PGTHAW_IMAGE_PULL_POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,

    /// Inject sidecars, through the Service, Secret and webhook configuration of this name
    #[arg(long, value_name = "NAME", requires = "namespace")]
    webhook: Option<String>,

    /// The operator's own namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
}

impl Args {
    pub async fn run(self) -> Result<Answer, Failure> {
        let image = Image {
            reference: self.image,
            pull_policy: self.image_pull_policy,
        };
        let webhook = self
            .webhook
            .zip(self.namespace)
            .map(|(name, namespace)| Identity { name, namespace });
        let Err(error) = pgthaw_controller::run(Config { image, webhook }).await;
        let cause = error.source().map(|source| format!(": {source}"));
        let message = format!("{error}{}", cause.unwrap_or_default());
        Err(Failure::passing("OperatorStopped", message))
    }
}

pub fn crds() -> Result<Answer, Failure> {
    let crds = pgthaw_api::crds();
    let yaml: Result<String, _> = crds.iter().map(pgthaw_api::crd_yaml).collect();
    let yaml = yaml.map_err(|error| Failure::passing("Internal", error))?;
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": crds});
    Ok(Answer::new(yaml, &list))
}
