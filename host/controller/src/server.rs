//! The health and metrics listeners.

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
    let answer = |holds: bool, otherwise| {
        if holds { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
    };
    let (watched, served) = (health.clone(), health.clone());
    let live = get(async move || answer(watched.is_live(Instant::now()), "the watch of fleets has gone silent"));
    let ready = get(async move || answer(served.is_ready(), "the webhook has no certificate"));
    serve(address, "--health-probe-bind-address", Router::new().route("/healthz", live).route("/readyz", ready)).await
}

pub async fn start_metrics(address: Option<SocketAddr>, metrics: Metrics) -> Result<(), StartError> {
    let page = get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.encode()));
    serve(address, "--metrics-bind-address", Router::new().route("/metrics", page)).await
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
