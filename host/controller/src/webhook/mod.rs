//! The admission webhooks, which every replica serves.

mod certificate;
mod listener;
mod review;
mod settings;

use std::sync::Arc;

use axum::{Router, extract::DefaultBodyLimit, routing::post};
use kube::Client;
use tokio::sync::watch;

use self::{
    certificate::Certificates,
    listener::{Serving, TlsListener},
};
use crate::{error::StartError, health::Health, metrics::Metrics, server};

pub use self::{
    review::Ready,
    settings::{CertificateMode, WebhookSettings},
};

/// Two objects of the most that the API server takes.
const MAX_REVIEW_BYTES: usize = 7 << 20;

/// Reviews wait until `operator` is set.
pub async fn start(
    settings: WebhookSettings,
    (client, namespace): (Client, &str),
    context: watch::Receiver<Option<Ready>>,
    (health, metrics): (Health, Metrics),
) -> Result<(), StartError> {
    let serving = Arc::new(Serving::default());
    let listener = TlsListener::new(server::listen(settings.address, "--webhook-bind-address").await?, serving.clone());
    let routes = Router::new()
        .route("/validate", post(review::validate))
        .route("/mutate", post(review::mutate))
        .route("/keep-orphan-finalizer", post(review::keep_orphan_finalizer))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES));
    tokio::spawn(axum::serve(listener, routes.with_state(context)).into_future());
    tokio::spawn(Certificates { client, namespace: namespace.to_owned(), settings, serving, health, metrics }.follow());
    Ok(())
}
