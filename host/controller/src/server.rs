//! Serves the health probes and the metrics.

use std::{net::SocketAddr, time::Instant};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio::net::TcpListener;

use crate::{error::StartError, health::Health, metrics::Metrics};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn start_probes(address: Option<SocketAddr>, health: &Health) -> Result<(), StartError> {
    let answer = |is_ok: bool, failure| {
        if is_ok { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, failure) }
    };
    let liveness = health.clone();
    let readiness = health.clone();
    let live = get(async move || answer(liveness.is_live(Instant::now()), "the watch of fleets has gone silent"));
    let ready = get(async move || answer(readiness.is_ready(), "the webhook has no certificate"));
    serve(address, "--health-probe-bind-address", Router::new().route("/healthz", live).route("/readyz", ready)).await
}

pub async fn start_metrics(address: Option<SocketAddr>, metrics: Metrics) -> Result<(), StartError> {
    let handler = get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.encode()));
    serve(address, "--metrics-bind-address", Router::new().route("/metrics", handler)).await
}

pub async fn listen(address: SocketAddr, flag: &'static str) -> Result<TcpListener, StartError> {
    TcpListener::bind(address).await.map_err(|source| StartError::Listen { address, flag, source })
}

async fn serve(address: Option<SocketAddr>, flag: &'static str, routes: Router) -> Result<(), StartError> {
    if let Some(address) = address {
        tokio::spawn(axum::serve(listen(address, flag).await?, routes).into_future());
    }
    Ok(())
}
