//! The order in which the operator starts: its listeners, the Lease, the caches and plugins, and then the workers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use celld_catalog::{Loader, source::Puller};
use kube::{Client, client::ClientBuilder};
use tokio::sync::watch;
use tower::util::MapResponseLayer;

use crate::{
    Home, Operator, Settings, StartError,
    bells::Bells,
    cache::Caches,
    cluster::Cluster,
    coordinator::Coordinator,
    definitions,
    health::Health,
    lanes::Lanes,
    metrics::Metrics,
    policies::{Keeper, Needed, Promotion},
    records::{self, Records},
    sampler::Sampler,
    server,
    shadows::Shadows,
    webhook,
    worker::{self, preview::Turnstiles},
};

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
    let Settings { options, monotonic_clock, configuration, compiler, cache, all_namespaces, share, records, .. } =
        settings;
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
            monotonic_clock,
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
