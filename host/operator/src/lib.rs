//! The running operator: watches fleets, carries out their plans, and reports. It decides nothing.

mod bells;
mod cache;
mod cluster;
mod coordinator;
mod lanes;
mod metrics;
mod policies;
mod sampler;
mod server;
mod shadows;
mod surroundings;
mod worker;

use std::{net::SocketAddr, sync::Arc};

use celld_catalog::{
    Loader,
    source::{Cache, Puller},
};
use celld_decide::Options;
use celld_sandbox::Compiler;
use tokio::sync::watch;

use crate::{
    bells::Bells,
    cache::Caches,
    cluster::Cluster,
    coordinator::Coordinator,
    lanes::Lanes,
    metrics::Metrics,
    policies::{InForce, Keeper, Needed},
    sampler::Sampler,
    shadows::Shadows,
};
pub use crate::{policies::ConfigSource, surroundings::Home};

/// Everything that the operator is started with.
pub struct Settings {
    /// The flags that decisions depend on.
    pub options: Options,
    /// Names the plugins.
    pub configuration: ConfigSource,
    /// Compiles them.
    pub compiler: Compiler,
    /// Keeps them on disk.
    pub cache: Cache,
    /// Where to serve `/healthz` and `/readyz`.
    pub health_address: Option<SocketAddr>,
    /// Where to serve `/metrics`.
    pub metrics_address: Option<SocketAddr>,
}

/// Why the operator could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// There are no credentials for a cluster.
    #[error("cannot find a cluster; set KUBECONFIG, or run in a Pod with a ServiceAccount")]
    Client(#[source] Box<kube::Error>),
    /// There is no HTTP client for members.
    #[error("cannot set up an HTTP client")]
    Http(#[source] reqwest::Error),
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
struct Operator {
    options: Options,
    in_force: watch::Receiver<Arc<InForce>>,
    cluster: Arc<Cluster>,
    caches: Caches,
    bells: Arc<Bells>,
    lanes: Lanes,
    metrics: Metrics,
    sampler: Sampler,
    coordinator: Coordinator,
    shadows: Shadows,
}

/// Runs until the future is dropped.
pub async fn run(settings: Settings) -> Result<(), StartError> {
    let Settings { options, configuration, compiler, cache, health_address, metrics_address } = settings;
    celld_registry::install_tls_provider();
    let client = kube::Client::try_default().await.map_err(|error| StartError::Client(error.into()))?;
    let metrics = Metrics::default();
    server::start(health_address, metrics_address, metrics.clone()).await?;

    let bells = Arc::new(Bells::default());
    let cluster = Arc::new(Cluster::new(client.clone()));
    let home = Arc::new(Home::new(client.clone(), &options.namespace));
    let loader = || Loader::new(compiler.clone(), Puller::new(cache.clone(), home.clone()));
    let (needs, needed) = watch::channel(Needed::default());
    let keeper = Keeper {
        loader: loader(),
        needed,
        cluster: cluster.clone(),
        bells: bells.clone(),
        metrics: metrics.clone(),
        namespace: options.namespace.clone(),
    };
    let (caches, in_force) =
        tokio::join!(Caches::start(client.clone(), &bells), Box::pin(keeper.start(&client, configuration)));
    let sampler = Sampler::new(client)?;
    let (coordinator, shadows, lanes) =
        (Coordinator::new(needs), Shadows::start(loader(), in_force.clone()), Lanes::default());
    let operator =
        Arc::new(Operator { options, in_force, cluster, caches, bells, lanes, metrics, sampler, coordinator, shadows });
    tokio::spawn(Coordinator::run(operator.clone()));
    tracing::info!("watching fleets");
    operator.caches.follow_fleets(|fleet| worker::wake_or_start(&operator, fleet)).await;
    Ok(())
}
