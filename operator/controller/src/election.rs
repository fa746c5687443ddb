//! Lets one replica do the work, through a Lease.
//!
//! A Lease does not fence. That two leaders would do no harm is due to deterministic names.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{sleep, timeout};

const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew for this long steps down, before another can take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

/// A Lease, and this replica's name in it.
#[derive(Clone, Debug)]
pub struct Candidacy {
    pub lease: String,
    pub namespace: String,
    pub identity: String,
}

pub(crate) struct Election<'a> {
    leases: Api<Lease>,
    candidacy: &'a Candidacy,
}

impl<'a> Election<'a> {
    pub fn new(client: &Client, candidacy: &'a Candidacy) -> Self {
        Self {
            leases: Api::namespaced(client.clone(), &candidacy.namespace),
            candidacy,
        }
    }

    pub async fn win(&self) {
        // Timed by our own clock, so that those of the nodes need not agree.
        let mut unchanged = (None, Instant::now());
        let mut is_free = |lease: &Lease| {
            if unchanged.0 != lease.metadata.resource_version {
                unchanged = (lease.metadata.resource_version.clone(), Instant::now());
            }
            holder(lease).is_none() || unchanged.1.elapsed() > DURATION
        };
        while self.write(&mut is_free, true).await != Some(true) {
            sleep(RETRY).await;
        }
    }

    /// Returns when the lead is lost.
    pub async fn hold(&self) {
        let renew = async || loop {
            sleep(RETRY).await;
            if let Some(holds) = self.write(|_| false, true).await {
                return holds;
            }
        };
        while timeout(RENEW_DEADLINE, renew()).await == Ok(true) {}
    }

    /// Spares the next leader the wait.
    pub async fn resign(&self) {
        let _ = timeout(RETRY, self.write(|_| false, false)).await;
    }

    /// Takes or gives up a Lease that is ours or free. `None` if that cannot be told.
    async fn write(&self, is_free: impl FnOnce(&Lease) -> bool, take: bool) -> Option<bool> {
        let Candidacy {
            lease: name,
            identity,
            ..
        } = self.candidacy;
        let attempt = async {
            let mut lease = self.leases.get_opt(name).await?.unwrap_or_default();
            let is_new = lease.metadata.name.replace(name.clone()).is_none();
            if holder(&lease) != Some(identity) && !is_free(&lease) {
                return Ok(false);
            }
            let spec = lease.spec.get_or_insert_default();
            spec.holder_identity = take.then(|| identity.clone());
            spec.renew_time = Some(MicroTime(Timestamp::now()));
            spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
            // The resource version lets only one of two rivals through.
            let written = match is_new {
                true => self.leases.create(&PostParams::default(), &lease).await,
                false => {
                    self.leases
                        .replace(name, &PostParams::default(), &lease)
                        .await
                }
            };
            written.map(|_| true)
        };
        let outcome = timeout(RENEW_DEADLINE / 2, attempt).await.ok()?;
        outcome
            .inspect_err(|error| tracing::warn!(%error, "cannot write the Lease"))
            .ok()
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_ref()
        .filter(|name| !name.is_empty())
}
