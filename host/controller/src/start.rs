//! Starts the operator in this order: its listeners, the Lease, the caches and plugins, and then the workers.

use std::{sync::Arc, time::Instant};

use celld_catalog::{Loader, source::Puller};
use celld_sandbox::InstanceSlots;
use kube::{Client, client::ClientBuilder};
use tokio::sync::watch;
use tower::util::MapResponseLayer;

use crate::{
    cache::{Caches, Connections},
    cluster::Cluster,
    config::{ConfigManager, EarlierInUse, Promotion},
    context::Context,
    coordinator::Coordinator,
    crds,
    error::StartError,
    explanation_controller, fleet,
    health::Health,
    limiter::ConcurrencyLimiter,
    metrics::Metrics,
    records::Records,
    releases::Releases,
    sampler::Sampler,
    server,
    settings::Settings,
    shadows::Shadows,
    sources::ClusterSources,
    triggers::Triggers,
    webhook::{self, Ready},
};

/// Runs the operator until `stop` completes or the Lease is lost.
pub async fn run(settings: Settings, stop: impl Future<Output = ()>) -> Result<(), StartError> {
    let client_error = |error: kube::Error| StartError::Client(error.into());
    let config = settings.client_config.clone();
    let client = Client::try_from(config.clone()).map_err(client_error)?;
    let health = Health::new(settings.webhook.is_none());
    let watch_health = health.clone();
    let layer = MapResponseLayer::new(move |response| {
        watch_health.record_watch_response(Instant::now());
        response
    });
    let lease_client = Client::try_from(config.clone()).map_err(client_error)?;
    let watch_client = ClientBuilder::try_from(config).map_err(client_error)?.with_layer(&layer).build();
    let cluster = Arc::new(Cluster::new(client.clone(), lease_client, &settings.options.namespace));
    let result = tokio::select! {
        result = Box::pin(serve(settings, client, watch_client, cluster.clone(), health)) => result,
        () = stop => Ok(()),
    };
    cluster.leadership.release().await;
    result
}

/// `watch_client` is used only for the watch of fleets, so that the liveness probe can track its responses.
async fn serve(
    settings: Settings,
    client: Client,
    watch_client: Client,
    cluster: Arc<Cluster>,
    health: Health,
) -> Result<(), StartError> {
    let metrics = Metrics::default();
    let (ready_sender, ready) = watch::channel(None);
    server::start_probes(settings.health_address, &health).await?;
    server::start_metrics(settings.metrics_address, metrics.clone()).await?;
    if let Some(webhook) = settings.webhook.clone() {
        webhook::start(webhook, client.clone(), &settings.options.namespace, ready, health, metrics.clone()).await?;
    }
    tokio::spawn(crds::check(client.clone(), metrics.clone()));

    let leadership = &cluster.leadership;
    let leads_from_the_start = leadership.try_hold().await == Some(true);
    let (elected, mut is_elected) = watch::channel(leads_from_the_start);
    let lead = async {
        if !leads_from_the_start {
            leadership.acquire().await;
            elected.send_replace(true);
        }
        metrics.process.lock().is_leader = true;
        leadership.renew_until_lost().await;
        Err(StartError::LeaseLost)
    };
    let start_extension = settings.start_extension;
    let work = async {
        let (context, promotion) =
            Box::pin(build_context(settings, client.clone(), cluster.clone(), metrics.clone())).await?;
        let extension = start_extension(context.clone());
        let start_workers = async {
            context.caches.wait_for_fleets().await;
            ready_sender.send_replace(Some(Ready { context: context.clone(), extension: extension.clone() }));
            if !leads_from_the_start {
                tracing::info!("standing by");
                let _ = is_elected.wait_for(|is_elected| *is_elected).await;
                promotion.announce().await;
            }
            tokio::spawn(context.coordinator.clone().run());
            fleet::start_reconciling(&context);
            extension.start_reconciling();
            tokio::spawn(explanation_controller::run(context.clone(), client.clone()));
            tracing::info!("watching fleets");
        };
        tokio::join!(context.caches.watch_fleets(watch_client), start_workers);
        Ok(())
    };
    tokio::select! {
        result = lead => result,
        result = work => result,
    }
}

async fn build_context(
    settings: Settings,
    client: Client,
    cluster: Arc<Cluster>,
    metrics: Metrics,
) -> Result<(Arc<Context>, Promotion), StartError> {
    let Settings {
        client_config,
        options,
        monotonic_clock,
        configuration,
        compiler,
        plugin_memory,
        cache,
        all_namespaces,
        namespace_filter,
        records,
        ..
    } = settings;
    let records = Arc::new(Records::open(records).map_err(StartError::Records)?);
    let triggers = Arc::new(Triggers::default());
    let sources = Arc::new(ClusterSources::new(client.clone(), &options.namespace));
    let loader = |slots| {
        Loader::new(compiler.clone(), Puller::new(cache.clone(), sources.clone())).within(plugin_memory.clone(), slots)
    };
    let connections = Connections::new(&client_config, client.clone()).map_err(StartError::Client)?;
    let (unchanged_fleets_sender, unchanged_fleets) = watch::channel(None);
    let (in_use_sender, earlier_in_use) = watch::channel(EarlierInUse::default());
    let manager = ConfigManager {
        loader: loader(InstanceSlots::IfTheyFit),
        earlier_in_use,
        unchanged_fleets,
        cluster: cluster.clone(),
        triggers: triggers.clone(),
        metrics: metrics.clone(),
        namespace: options.namespace.clone(),
    };
    let (caches, (active_config, promotion)) = tokio::join!(
        Caches::start(client.clone(), connections, &triggers, all_namespaces, namespace_filter),
        Box::pin(manager.start(&client, configuration))
    );
    let caches = Arc::new(caches);
    let coordinator = Arc::new(Coordinator::new(
        options.clone(),
        active_config.clone(),
        caches.clone(),
        triggers.clone(),
        metrics.clone(),
        in_use_sender,
        unchanged_fleets_sender,
    ));
    let shadows = Arc::new(Shadows::start(
        loader(InstanceSlots::Never),
        active_config.clone(),
        options.clone(),
        metrics.clone(),
        triggers.clone(),
    ));
    let releases = Releases::new(client);
    let sampler = Sampler::new(client_config)?;
    let limiter = ConcurrencyLimiter::default();
    Ok((
        Arc::new(Context {
            options,
            active_config,
            cluster,
            caches,
            limiter,
            records,
            monotonic_clock,
            triggers,
            metrics,
            releases,
            sampler,
            coordinator,
            shadows,
        }),
        promotion,
    ))
}
