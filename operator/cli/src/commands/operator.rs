//! `pgthaw operator` and `pgthaw crds`

use std::error::Error;

use pgthaw_controller::{Candidacy, Config, Image, webhook::Identity};

use crate::{
    failure::{self, Failure},
    report::Answer,
};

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

    /// Elect a leader through the Lease of this name, so that several replicas can run
    #[arg(long, value_name = "NAME", requires_all = ["namespace", "identity"])]
    lease: Option<String>,

    /// This replica's name in the Lease
    #[arg(long, value_name = "NAME", env = "HOSTNAME")]
    identity: Option<String>,

    /// The operator's own namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,

    /// Serve only this namespace, and any others that are given [default: all]
    #[arg(long, value_name = "NAME")]
    watch: Vec<String>,

    /// Fill the claims that have a Restore as their data source
    #[arg(long)]
    populator: bool,

    /// The image that drills start a major version of PostgreSQL from
    #[arg(long, value_name = "MAJOR=IMAGE", value_parser = drill_image)]
    drill_image: Vec<(i32, String)>,
}

fn drill_image(text: &str) -> Result<(i32, String), &'static str> {
    let parts = text.split_once('=');
    let parsed = parts.and_then(|(major, image)| Some((major.parse().ok()?, image.to_owned())));
    parsed.ok_or("write it as in 17=postgres:17")
}

impl Args {
    pub async fn run(self) -> Result<Answer, Failure> {
        let own = |name: Option<String>| name.zip(self.namespace.clone());
        let candidacy = own(self.lease).zip(self.identity);
        let config = Config {
            image: Image {
                reference: self.image,
                pull_policy: self.image_pull_policy,
                postgres: self.drill_image.into_iter().collect(),
            },
            namespaces: self.watch,
            webhook: own(self.webhook).map(|(name, namespace)| Identity { name, namespace }),
            candidacy: candidacy.map(|((lease, namespace), identity)| Candidacy {
                lease,
                namespace,
                identity,
            }),
            populator: self.populator,
        };
        let stopped = pgthaw_controller::run(config, failure::interrupted()).await;
        stopped
            .map(|()| Answer::new(String::new(), &()))
            .map_err(|error| {
                let cause = error.source().map(|source| format!(": {source}"));
                Failure::passing(
                    "OperatorStopped",
                    format!("{error}{}", cause.unwrap_or_default()),
                )
            })
    }
}

pub fn crds() -> Result<Answer, Failure> {
    let crds = pgthaw_api::crds();
    let yaml: Result<String, _> = crds.iter().map(pgthaw_api::crd_yaml).collect();
    let yaml = yaml.map_err(|error| Failure::passing("Internal", error))?;
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": crds});
    Ok(Answer::new(yaml, &list))
}
