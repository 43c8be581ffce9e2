//! Serves the admission webhooks, on every replica.

mod certificate;
mod listener;
mod review;
mod settings;

use std::sync::Arc;

use axum::{Router, extract::DefaultBodyLimit, routing::post};
use kube::Client;
use tokio::sync::watch;

use self::{
    certificate::CertificateManager,
    listener::{CertificateResolver, TlsListener},
};
use crate::{error::StartError, health::Health, metrics::Metrics, server};

pub use self::{
    review::Ready,
    settings::{CertificateMode, WebhookSettings},
};

/// A review can hold two objects of the largest size that the API server accepts.
const MAX_REVIEW_BYTES: usize = 7 << 20;

/// Starts the webhook server and its certificate manager. Reviews that need the plugins wait until `ready` has a value.
pub async fn start(
    settings: WebhookSettings,
    client: Client,
    namespace: &str,
    ready: watch::Receiver<Option<Ready>>,
    health: Health,
    metrics: Metrics,
) -> Result<(), StartError> {
    let resolver = Arc::new(CertificateResolver::default());
    let listener =
        TlsListener::new(server::listen(settings.address, "--webhook-bind-address").await?, resolver.clone());
    let routes = Router::new()
        .route("/validate", post(review::validate))
        .route("/mutate", post(review::mutate))
        .route("/keep-orphan-finalizer", post(review::keep_orphan_finalizer))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES));
    tokio::spawn(axum::serve(listener, routes.with_state(ready)).into_future());
    tokio::spawn(
        CertificateManager { client, namespace: namespace.to_owned(), settings, resolver, health, metrics }.run(),
    );
    Ok(())
}
