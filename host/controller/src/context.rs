//! Defines the state that every reconcile shares.

use std::sync::Arc;

use celld_catalog::config::Namespaces;
use celld_model::Options;
use tokio::sync::watch;

use crate::{
    cache::Caches,
    clock::MonotonicClock,
    cluster::Cluster,
    config::ActiveConfig,
    coordinator::Coordinator,
    limiter::ConcurrencyLimiter,
    metrics::Metrics,
    records::Records,
    releases::Releases,
    sampler::Sampler,
    shadows::Shadows,
    triggers::{FleetKey, Triggers},
};

/// All reconciles share these clients, caches and queues.
pub struct Context {
    /// The flags that decisions depend on.
    pub options: Options,
    /// Receives each configuration that is activated.
    pub active_config: watch::Receiver<Arc<ActiveConfig>>,
    /// Sends every request of a reconcile to the API server.
    pub cluster: Arc<Cluster>,
    /// Reconciles read the watched objects from these caches, which can lag behind the API server.
    pub caches: Arc<Caches>,
    /// Limits how many reconciles and plugin calls run at once.
    pub limiter: ConcurrencyLimiter,
    /// Stores the records of plugin calls.
    pub records: Arc<Records>,
    pub(crate) monotonic_clock: MonotonicClock,
    pub(crate) triggers: Arc<Triggers<FleetKey>>,
    pub(crate) metrics: Metrics,
    pub(crate) releases: Releases,
    pub(crate) sampler: Sampler,
    pub(crate) coordinator: Arc<Coordinator>,
    pub(crate) shadows: Arc<Shadows>,
}

impl Context {
    /// Returns the labels of all namespaces. If the configuration reads them, this waits a moment for a namespace that is
    /// too new for the caches.
    pub async fn namespaces_with(&self, namespace: &str) -> Namespaces {
        let labels = &self.caches.namespace_labels;
        let is_needed = self.active_config.borrow().catalog.config.reads_namespace_labels();
        if is_needed { labels.snapshot_with(namespace).await } else { labels.snapshot() }
    }
}
