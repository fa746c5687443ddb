//! Serves the operator's metrics.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::sync::Arc;

use axum::{Router, routing::get};

use crate::cache::Context;
use crate::metrics::Snapshot;

const PORT: u16 = 8080;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// On every address of both families, or of IPv4 where the node has no IPv6.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
        .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub(crate) async fn serve(context: Arc<Context>) -> io::Result<()> {
    let metrics = async move || {
        let snapshot = Snapshot {
            repositories: context.repositories.state(),
            restores: context.restores.state(),
            failures: context.failures.clone(),
        };
        ([("content-type", OPEN_METRICS)], snapshot.render())
    };
    let routes = Router::new().route("/metrics", get(metrics));
    axum::serve(tokio::net::TcpListener::from_std(listen(PORT)?)?, routes).await
}
