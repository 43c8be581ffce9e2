//! Routes requests to the previews of one namespace. The router picks a request's fleet, checks its caller, and wakes a
//! sleeping preview.

mod activity;
mod dispatch;
mod forward;
mod metrics;
mod preview_header;
mod reports;
mod routing_table;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use futures::FutureExt;
use kube::Client;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
};

use crate::{
    activity::Activity, dispatch::ListenerKind, metrics::Metrics, reports::Reports, routing_table::RoutingTable,
};

/// The caller builds these settings once, and they do not change while the router runs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The address of the API server, and the credentials for it.
    pub client_config: kube::Config,
    /// The router serves the previews of this namespace.
    pub namespace: String,
    /// Callers may also be in these namespaces.
    pub source_namespaces: Vec<String>,
    /// The router listens on this address for requests from routes.
    pub edge: SocketAddr,
    /// The router listens on this address for callers in the cluster, which may name a preview by header.
    pub internal: SocketAddr,
    /// The router serves `/metrics`, `/healthz` and `/readyz` on this address.
    pub metrics: SocketAddr,
    /// A request waits at most this long for its preview to wake.
    pub wake_timeout: Duration,
    /// At most this many requests wait for previews at once.
    pub max_held: usize,
}

/// Why the router could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The certificates or the credentials for the cluster cannot be used.
    #[error("cannot set up a client for the cluster; check its certificates and credentials")]
    Client(#[source] Box<kube::Error>),
    /// An address cannot be bound, for example because its port is in use.
    #[error("cannot listen on {0}; choose another address")]
    Listen(SocketAddr, #[source] std::io::Error),
}

/// The state that every request shares.
struct Router {
    table: watch::Receiver<Option<Arc<RoutingTable>>>,
    activity: Activity,
    reports: Reports,
    metrics: Metrics,
    held_requests: Semaphore,
    wake_timeout: Duration,
}

/// Runs the router until `stop` has completed and the requests in flight are answered.
pub async fn run(settings: Settings, stop: impl Future<Output = ()> + Send + 'static) -> Result<(), StartError> {
    let client = Client::try_from(settings.client_config.clone()).map_err(|error| StartError::Client(error.into()))?;
    let listen = async |address| TcpListener::bind(address).await.map_err(|error| StartError::Listen(address, error));
    let edge = listen(settings.edge).await?;
    let internal = listen(settings.internal).await?;
    let probes = listen(settings.metrics).await?;
    let mut table = RoutingTable::start(&client, &settings);
    let router = Arc::new(Router {
        table: table.clone(),
        activity: Activity::new(client.clone(), &settings.namespace, table.clone()),
        reports: Reports::new(client, &settings.namespace),
        metrics: Metrics::new(),
        held_requests: Semaphore::new(settings.max_held),
        wake_timeout: settings.wake_timeout,
    });
    tokio::spawn(axum::serve(probes, probe_routes(&router)).into_future());

    let stop = stop.shared();
    tokio::select! {
        () = table.wait_for(Option::is_some).map(drop) => tracing::info!("routing"),
        () = stop.clone() => return Ok(()),
    }
    let serve = |listener: TcpListener, kind| {
        let app = axum::Router::new().fallback(dispatch::handle).with_state((router.clone(), kind));
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        // Without TCP_NODELAY, a reply in two writes waits for an acknowledgement.
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| {
            let _ = stream.set_nodelay(true);
        });
        axum::serve(listener, app).with_graceful_shutdown(stop.clone()).into_future()
    };
    tokio::select! {
        _ = futures::future::join(serve(edge, ListenerKind::Edge), serve(internal, ListenerKind::Internal)) => {}
        () = router.reports.keep_lease() => {}
    }
    Ok(())
}

fn probe_routes(router: &Arc<Router>) -> axum::Router {
    let table = router.table.clone();
    let router = router.clone();
    let scrape = async move || ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], router.metrics.encode());
    let ready = async move || if table.borrow().is_some() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    axum::Router::new().route("/metrics", get(scrape)).route("/readyz", get(ready)).route("/healthz", get("ok"))
}
