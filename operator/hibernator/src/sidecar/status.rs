//! What the sidecar tells the kubelet, people and Prometheus.

use std::{io, net::Ipv4Addr, time::Duration};

use axum::{Json, Router, extract::State, http::StatusCode, routing::get};
use jiff::Timestamp;
use prometheus_client::{encoding::text, metrics::gauge::ConstGauge, registry::Registry};
use serde::Serialize;
use tokio::{net::TcpListener, sync::watch};

use crate::warm::Warmed;

/// A probe is held for nearly its period, so that it hears of readiness at once.
const HELD: Duration = Duration::from_millis(900);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub enum Phase {
    #[default]
    WaitingForServer,
    Recovering,
    Warming,
    Warm,
    Cold,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Never goes back to false.
    pub ready: bool,
    pub phase: Phase,
    /// Why the server is not warm.
    pub cold_because: Option<String>,
    #[serde(flatten)]
    pub warmed: Warmed,
    pub saved_at: Option<Timestamp>,
    pub saved_pages: u64,
    /// Why the last attempt to save the hot set, or to follow the primary's, failed.
    pub upkeep_failure: Option<String>,
}

pub(super) async fn serve(port: u16, status: watch::Receiver<Status>) -> io::Result<()> {
    let routes = Router::new()
        .route("/ready", get(ready))
        .route(
            "/status",
            get(async |State(status): Shared| Json(status.borrow().clone())),
        )
        .route(
            "/metrics",
            get(async |State(status): Shared| metrics(&status.borrow())),
        )
        .with_state(status);
    let both_families = TcpListener::bind(format!("[::]:{port}")).await;
    let listener = match both_families {
        Ok(listener) => listener,
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await?,
    };
    axum::serve(listener, routes).await
}

type Shared = State<watch::Receiver<Status>>;

async fn ready(State(mut status): Shared) -> StatusCode {
    match tokio::time::timeout(HELD, status.wait_for(|status| status.ready)).await {
        Ok(Ok(_)) => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn metrics(status: &Status) -> ([(&'static str, &'static str); 1], String) {
    let mut registry = Registry::with_prefix("pgthaw_hibernator");
    let (warmed, saved_at) = (
        status.warmed,
        status.saved_at.map_or(0, Timestamp::as_second),
    );
    for (name, help, value) in [
        (
            "ready",
            "Whether traffic is let in",
            f64::from(status.ready),
        ),
        (
            "warm",
            "Whether the hot set has been loaded",
            f64::from(status.phase == Phase::Warm),
        ),
        (
            "listed_pages",
            "Pages in the list that the server started with",
            warmed.listed_pages as f64,
        ),
        (
            "trimmed_pages",
            "Listed pages that do not fit",
            warmed.trimmed_pages as f64,
        ),
        (
            "loaded_pages",
            "Listed pages loaded so far",
            warmed.loaded_pages as f64,
        ),
        (
            "skipped_pages",
            "Listed pages that no longer exist",
            warmed.skipped_pages as f64,
        ),
        (
            "warming_seconds",
            "How long loading has taken",
            warmed.seconds,
        ),
        (
            "saved_pages",
            "Pages in the last saved list",
            status.saved_pages as f64,
        ),
        (
            "saved_timestamp_seconds",
            "When the list was last saved",
            saved_at as f64,
        ),
        (
            "upkeep_failing",
            "Whether saving or following fails",
            f64::from(status.upkeep_failure.is_some()),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut body = String::new();
    let _ = text::encode(&mut body, &registry);
    (
        [(
            "content-type",
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        body,
    )
}
