//! Serves the operator's metrics and health probes.

use std::io;
use std::sync::{Arc, atomic::Ordering::Relaxed};

use axum::{Router, http::StatusCode, routing::get};

use crate::cache::Context;
use crate::listen::listen;
use crate::metrics::Snapshot;

const PORT: u16 = 8080;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve(context: Arc<Context>) -> io::Result<()> {
    let probed = Arc::clone(&context);
    // A replica that does not lead still serves the webhook.
    let ready = async move || match probed.is_synced.load(Relaxed)
        && probed.is_injecting.load(Relaxed) == probed.config.webhook.is_some()
    {
        true => StatusCode::OK,
        false => StatusCode::SERVICE_UNAVAILABLE,
    };
    let metrics = async move || {
        let snapshot = Snapshot {
            repositories: context.repositories.state(),
            restores: context.restores.state(),
            failures: context.failures.clone(),
            is_leading: context.is_leading.load(Relaxed),
        };
        ([("content-type", OPEN_METRICS)], snapshot.render())
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || ()))
        .route("/readyz", get(ready));
    axum::serve(tokio::net::TcpListener::from_std(listen(PORT)?)?, routes).await
}
