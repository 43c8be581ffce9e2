//! The health and metrics listeners.

use std::net::SocketAddr;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use tokio::net::TcpListener;

use crate::{StartError, metrics::Metrics};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn start(
    health: Option<SocketAddr>,
    metrics_address: Option<SocketAddr>,
    metrics: Metrics,
) -> Result<(), StartError> {
    let probes = Router::new().route("/healthz", get("ok")).route("/readyz", get("ok"));
    let scrape = Router::new().route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.encode())));
    serve(health, "--health-probe-bind-address", probes).await?;
    serve(metrics_address, "--metrics-bind-address", scrape).await
}

async fn serve(address: Option<SocketAddr>, flag: &'static str, routes: Router) -> Result<(), StartError> {
    let Some(address) = address else { return Ok(()) };
    let listener = TcpListener::bind(address).await.map_err(|source| StartError::Listen { address, flag, source })?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
