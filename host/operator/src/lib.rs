//! The running operator: watches fleets, carries out their plans, and reports. It decides nothing.

mod bells;
mod cache;
mod cluster;
mod coordinator;
mod definitions;
mod health;
mod lanes;
mod metrics;
mod policies;
mod records;
mod sampler;
mod server;
mod shadows;
mod share;
mod surroundings;
mod webhook;
mod worker;

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use celld_catalog::{
    Loader,
    source::{Cache, Puller},
};
use celld_decide::Options;
use celld_sandbox::Compiler;
use kube::{Client, client::ClientBuilder};
use tokio::sync::watch;
use tower::util::MapResponseLayer;

use crate::{
    bells::Bells,
    cache::Caches,
    cluster::Cluster,
    coordinator::Coordinator,
    health::Health,
    lanes::Lanes,
    metrics::Metrics,
    policies::{InForce, Keeper, Needed, Promotion},
    records::Records,
    sampler::Sampler,
    shadows::Shadows,
    worker::preview::Turnstiles,
};
pub use crate::{
    cluster::{Error as ClusterError, Takeover, objects, rehearse},
    policies::ConfigSource,
    records::{LOG_TARGET, RecordSettings},
    share::Share,
    surroundings::Home,
    webhook::{CertificateMode, WebhookSettings},
};

/// Everything that the operator is started with.
pub struct Settings {
    /// The flags that decisions depend on.
    pub options: Options,
    /// Names the plugins.
    pub configuration: ConfigSource,
    /// Whether the operator has its grants in every namespace, so that one watch of each kind serves all.
    pub all_namespaces: bool,
    /// The namespaces whose fleets and previews it serves.
    pub share: Share,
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
    records: Records,
    turnstiles: Turnstiles,
}

/// Runs until `stop` comes or the Lease is lost.
pub async fn run(settings: Settings, stop: impl Future<Output = ()>) -> Result<(), StartError> {
    celld_registry::install_tls_provider();
    let unusable = |error: kube::Error| StartError::Client(error.into());
    let config = kube::Config::infer().await.map_err(|error| unusable(kube::Error::InferConfig(error)))?;
    let (client, health) =
        (Client::try_from(config.clone()).map_err(unusable)?, Health::new(settings.webhook.is_none()));
    let noted = health.clone();
    let layer = MapResponseLayer::new(move |response| {
        noted.note_watch(Instant::now());
        response
    });
    let watcher = ClientBuilder::try_from(config).map_err(unusable)?.with_layer(&layer).build();
    let cluster = Arc::new(Cluster::new(client.clone(), &settings.options.namespace));
    let result = tokio::select! {
        result = Box::pin(serve(settings, [client, watcher], cluster.clone(), health)) => result,
        () = stop => Ok(()),
    };
    cluster.leadership.release().await;
    result
}

/// `watcher` is for the watch of fleets alone, so that liveness can follow its answers.
async fn serve(
    settings: Settings,
    [client, watcher]: [Client; 2],
    cluster: Arc<Cluster>,
    health: Health,
) -> Result<(), StartError> {
    let (metrics, (started, awaited)) = (Metrics::default(), watch::channel(None));
    server::start_probes(settings.health_address, &health).await?;
    server::start_metrics(settings.metrics_address, metrics.clone()).await?;
    if let Some(webhook) = settings.webhook.clone() {
        webhook::start(webhook, (client.clone(), &settings.options.namespace), awaited, (health, metrics.clone()))
            .await?;
    }
    tokio::spawn(definitions::check(client.clone(), metrics.clone()));

    let leadership = &cluster.leadership;
    let leads_from_the_start = leadership.try_hold().await == Some(true);
    let (elected, mut is_elected) = watch::channel(leads_from_the_start);
    let lead = async {
        if !leads_from_the_start {
            leadership.acquire().await;
            elected.send_replace(true);
        }
        metrics.process.lock().is_leader = true;
        leadership.keep().await;
        Err(StartError::LeaseLost)
    };
    let work = async {
        let (operator, promotion) =
            Box::pin(assemble(settings, client.clone(), cluster.clone(), metrics.clone())).await?;
        let is_working = AtomicBool::new(false);
        let follow = operator.caches.follow_fleets(watcher, |fleet| {
            if is_working.load(Ordering::Relaxed) {
                worker::fleet::wake_or_start(&operator, fleet);
            }
        });
        let follow_previews = operator.caches.previews.follow(client.clone(), |preview| {
            if is_working.load(Ordering::Relaxed) {
                worker::preview::wake_or_start(&operator, preview);
            }
        });
        let begin = async {
            operator.caches.have_fleets().await;
            started.send_replace(Some(operator.clone()));
            if !leads_from_the_start {
                tracing::info!("standing by");
                let _ = is_elected.wait_for(|is_elected| *is_elected).await;
                promotion.announce().await;
            }
            tokio::spawn(Coordinator::run(operator.clone()));
            is_working.store(true, Ordering::Relaxed);
            operator.caches.all_fleets().iter().for_each(|fleet| worker::fleet::wake_or_start(&operator, fleet));
            operator
                .caches
                .previews
                .all()
                .iter()
                .for_each(|preview| worker::preview::wake_or_start(&operator, preview));
            tokio::spawn(records::desk::run(operator.clone(), client.clone()));
            tracing::info!("watching fleets");
        };
        tokio::join!(follow, follow_previews, begin);
        Ok(())
    };
    tokio::select! {
        result = lead => result,
        result = work => result,
    }
}

async fn assemble(
    settings: Settings,
    client: Client,
    cluster: Arc<Cluster>,
    metrics: Metrics,
) -> Result<(Arc<Operator>, Promotion), StartError> {
    let Settings { options, configuration, compiler, cache, all_namespaces, share, records, .. } = settings;
    let records = Records::open(records).map_err(StartError::Records)?;
    let bells = Arc::new(Bells::default());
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
    let (caches, (in_force, promotion)) = tokio::join!(
        Caches::start(client.clone(), &bells, all_namespaces, share),
        Box::pin(keeper.start(&client, configuration))
    );
    let (coordinator, shadows) = (Coordinator::new(needs), Shadows::start(loader(), in_force.clone()));
    let (sampler, lanes) = (Sampler::new(client)?, Lanes::default());
    Ok((
        Arc::new(Operator {
            options,
            in_force,
            cluster,
            caches,
            bells,
            lanes,
            metrics,
            sampler,
            coordinator,
            shadows,
            records,
            turnstiles: Turnstiles::default(),
        }),
        promotion,
    ))
}
