//! What every reconcile shares.

use std::sync::Arc;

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
    sampler::Sampler,
    shadows::Shadows,
    triggers::{FleetKey, Triggers},
};

/// The clients, caches and queues of the running operator.
pub struct Context {
    /// The flags that decisions depend on.
    pub options: Options,
    /// The configuration in force.
    pub active_config: watch::Receiver<Arc<ActiveConfig>>,
    /// The client for every request of a reconcile.
    pub cluster: Arc<Cluster>,
    /// What the watches have seen.
    pub caches: Arc<Caches>,
    /// The queues for reconciles and for plugin calls.
    pub limiter: ConcurrencyLimiter,
    /// Where the records of plugin calls go.
    pub records: Arc<Records>,
    pub(crate) monotonic_clock: MonotonicClock,
    pub(crate) triggers: Arc<Triggers<FleetKey>>,
    pub(crate) metrics: Metrics,
    pub(crate) sampler: Sampler,
    pub(crate) coordinator: Arc<Coordinator>,
    pub(crate) shadows: Arc<Shadows>,
}
