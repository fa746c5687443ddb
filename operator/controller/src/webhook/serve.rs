//! Serves the webhook over TLS, and keeps its certificates in the cluster.

use std::{error::Error, io, sync::atomic::Ordering, time::Duration};

use axum::{Json, Router, routing::post};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Secret},
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use serde_json::Value;

use super::{Identity, certificates::Certificates, inject::review};
use crate::{cache::Context, listen::listen};

const PORT: u16 = 9443;
const KEY: &str = "certificates.json";
/// Also puts back a bundle that a GitOps tool has removed.
const CHECK_EVERY: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

/// Listens only once the API server has been told whom to trust.
pub(crate) async fn serve(context: &Context, identity: &Identity) -> io::Result<()> {
    let (client, image) = (context.client.clone(), context.config.image.clone());
    let (certificate, key) = current(&client, identity).await;
    let tls = RustlsConfig::from_pem(certificate, key).await?;
    let keep_current = async {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let (certificate, key) = current(&client, identity).await;
            tls.reload_from_pem(certificate, key).await?;
        }
    };
    let inject = async move |Json(request): Json<Value>| Json(review(&request, &image));
    let routes = Router::new().route("/inject", post(inject));
    let server = axum_server::from_tcp_rustls(listen(PORT)?, tls.clone())?;
    context.is_injecting.store(true, Ordering::Relaxed);
    tokio::select! {
        stopped = server.serve(routes.into_make_service()) => stopped,
        stopped = keep_current => stopped,
    }
}

/// The certificate and the key to serve.
async fn current(client: &Client, identity: &Identity) -> (Vec<u8>, Vec<u8>) {
    loop {
        match tokio::time::timeout(CHECK_EVERY, synchronise(client, identity)).await {
            Ok(Ok(pair)) => return pair,
            Ok(Err(error)) => {
                tracing::warn!(%error, "cannot set up the webhook's certificates yet")
            }
            Err(_) => {
                tracing::warn!("the API server did not answer about the webhook's certificates")
            }
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Both writes carry a resource version, so replicas that race agree on one winner.
async fn synchronise(
    client: &Client,
    Identity { name, namespace }: &Identity,
) -> Result<(Vec<u8>, Vec<u8>), Box<dyn Error + Send + Sync>> {
    let (secrets, now) = (
        Api::<Secret>::namespaced(client.clone(), namespace),
        Timestamp::now(),
    );
    let mut secret = secrets.get(name).await?;
    let data = secret.data.get_or_insert_default();
    let stored = data
        .get(KEY)
        .and_then(|json| serde_json::from_slice(&json.0).ok());
    let stored: Certificates = stored.unwrap_or_default();
    let certificates = stored.renewed(&format!("{name}.{namespace}.svc"), now)?;
    if certificates != stored {
        data.insert(
            KEY.to_owned(),
            ByteString(serde_json::to_vec(&certificates)?),
        );
        secrets
            .replace(name, &PostParams::default(), &secret)
            .await?;
    }

    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let before = configurations.get(name).await?;
    let mut configuration = before.clone();
    for webhook in configuration.webhooks.iter_mut().flatten() {
        webhook.client_config.ca_bundle = Some(ByteString(certificates.bundle().into()));
    }
    if configuration != before {
        configurations
            .replace(name, &PostParams::default(), &configuration)
            .await?;
    }
    let serving = certificates.serving(now).ok_or("there is no certificate")?;
    Ok((
        serving.certificate.clone().into(),
        serving.key.clone().into(),
    ))
}
