//! The running operator: watches fleets, carries out their plans, and reports. It decides nothing.

mod cache;
mod cluster;
mod config;
mod coordinator;
mod crds;
mod health;
mod limiter;
mod metrics;
mod namespace_filter;
mod records;
mod sampler;
mod server;
mod shadows;
mod sources;
mod start;
mod triggers;
mod webhook;
mod worker;

use std::{
    net::SocketAddr,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use celld_catalog::source::Cache;
use celld_decide::Options;
use celld_sandbox::Compiler;
use tokio::sync::watch;

use crate::{
    cache::Caches, cluster::Cluster, config::ActiveConfig, coordinator::Coordinator, limiter::ConcurrencyLimiter,
    metrics::Metrics, records::Records, sampler::Sampler, shadows::Shadows, triggers::Triggers,
    worker::preview::NamespaceLocks,
};
pub use crate::{
    cluster::{Error as ClusterError, Takeover, dry_run, objects},
    config::ConfigSource,
    namespace_filter::NamespaceFilter,
    records::{LOG_TARGET, RecordSettings},
    sources::ClusterSources,
    start::run,
    webhook::{CertificateMode, WebhookSettings},
};

/// Reads the clock that times the waits before a delete, for the fleets of one namespace. The program always uses
/// [`system_clock`]. Tests build a program of their own, in which they can advance each namespace's clock.
pub type MonotonicClock = fn(namespace: &str) -> Duration;

/// The time that has passed since the first call.
pub fn system_clock(_namespace: &str) -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Everything that the operator is started with.
pub struct Settings {
    /// The flags that decisions depend on.
    pub options: Options,
    /// Times the waits before a delete.
    pub monotonic_clock: MonotonicClock,
    /// Names the plugins.
    pub configuration: ConfigSource,
    /// Whether the operator has its grants in every namespace, so that one watch of each kind serves all.
    pub all_namespaces: bool,
    /// The namespaces whose fleets and previews it serves.
    pub namespace_filter: NamespaceFilter,
    /// Compiles the plugins.
    pub compiler: Compiler,
    /// Keeps them on disk.
    pub cache: Cache,
    /// How the records of plugin calls are kept.
    pub records: RecordSettings,
    /// Where to serve `/healthz` and `/readyz`.
    pub health_address: Option<SocketAddr>,
    /// Where to serve `/metrics`.
    pub metrics_address: Option<SocketAddr>,
    /// The webhook, if it is served.
    pub webhook: Option<WebhookSettings>,
}

/// Why the operator could not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// There are no credentials for a cluster.
    #[error("cannot find a cluster; set KUBECONFIG, or run in a Pod with a ServiceAccount")]
    Client(#[source] Box<kube::Error>),
    /// There is no HTTP client for members.
    #[error("cannot set up an HTTP client")]
    Http(#[source] reqwest::Error),
    /// The file for records cannot be written.
    #[error("cannot open --records-file; name a file in a folder that exists and can be written")]
    Records(#[source] std::io::Error),
    /// Another process may lead by now.
    #[error("the Lease was lost; a new process will stand by for it")]
    LeaseLost,
    /// A port is taken.
    #[error("cannot listen on {address}; choose another address with {flag}")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The flag that sets it.
        flag: &'static str,
        /// The cause.
        source: std::io::Error,
    },
}

/// What every worker shares.
struct Context {
    options: Options,
    monotonic_clock: MonotonicClock,
    active_config: watch::Receiver<Arc<ActiveConfig>>,
    cluster: Arc<Cluster>,
    caches: Caches,
    triggers: Arc<Triggers>,
    limiter: ConcurrencyLimiter,
    metrics: Metrics,
    sampler: Sampler,
    coordinator: Coordinator,
    shadows: Shadows,
    records: Records,
    namespace_locks: NamespaceLocks,
}
