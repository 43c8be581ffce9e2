//! The preview router of one namespace. It picks a request's fleet, checks its caller, and wakes a preview that sleeps.

mod activity;
mod directory;
mod dispatch;
mod forward;
mod metrics;
mod preview_header;
mod reports;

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

use crate::{activity::Activity, directory::Directory, dispatch::Side, metrics::Metrics, reports::Reports};

/// Everything that the router is started with.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The namespace of the previews.
    pub namespace: String,
    /// The other namespaces that callers may be in.
    pub source_namespaces: Vec<String>,
    /// Where routes lead to.
    pub edge: SocketAddr,
    /// Where callers in the cluster may name a preview by header.
    pub internal: SocketAddr,
    /// Where to serve `/metrics`, `/healthz` and `/readyz`.
    pub metrics: SocketAddr,
    /// How long a request waits for its preview.
    pub wake_timeout: Duration,
    /// How many wait at once.
    pub max_held: usize,
}

/// Why the router could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// There are no credentials for a cluster.
    #[error("cannot find a cluster; set KUBECONFIG, or run in a Pod with a ServiceAccount")]
    Client(#[source] Box<kube::Error>),
    /// A port is taken.
    #[error("cannot listen on {0}; choose another address")]
    Listen(SocketAddr, #[source] std::io::Error),
}

/// What every request shares.
struct Router {
    directory: watch::Receiver<Option<Arc<Directory>>>,
    activity: Activity,
    reports: Reports,
    metrics: Metrics,
    held: Semaphore,
    wake_timeout: Duration,
}

/// Runs until `stop` has come and the requests under way are answered.
pub async fn run(settings: Settings, stop: impl Future<Output = ()> + Send + 'static) -> Result<(), StartError> {
    let client = Client::try_default().await.map_err(|error| StartError::Client(error.into()))?;
    let listen = async |address| TcpListener::bind(address).await.map_err(|error| StartError::Listen(address, error));
    let (edge, internal, probes) =
        (listen(settings.edge).await?, listen(settings.internal).await?, listen(settings.metrics).await?);
    let mut directory = Directory::follow(&client, &settings);
    let router = Arc::new(Router {
        directory: directory.clone(),
        activity: Activity::new(client.clone(), &settings.namespace, directory.clone()),
        reports: Reports::new(client, &settings.namespace),
        metrics: Metrics::new(),
        held: Semaphore::new(settings.max_held),
        wake_timeout: settings.wake_timeout,
    });
    tokio::spawn(axum::serve(probes, probe_routes(&router)).into_future());

    let stop = stop.shared();
    tokio::select! {
        () = directory.wait_for(Option::is_some).map(drop) => tracing::info!("routing"),
        () = stop.clone() => return Ok(()),
    }
    let serve = |listener: TcpListener, side| {
        let app = axum::Router::new().fallback(dispatch::answer).with_state((router.clone(), side));
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        // Without it, a reply in two writes waits for an acknowledgement.
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, app).with_graceful_shutdown(stop.clone()).into_future()
    };
    tokio::select! {
        _ = futures::future::join(serve(edge, Side::Edge), serve(internal, Side::Internal)) => {}
        () = router.reports.keep_lease() => {}
    }
    Ok(())
}

fn probe_routes(router: &Arc<Router>) -> axum::Router {
    let (measured, directory) = (router.clone(), router.directory.clone());
    let page = async move || ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], measured.metrics.encode());
    let ready =
        async move || if directory.borrow().is_some() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    axum::Router::new().route("/metrics", get(page)).route("/readyz", get(ready)).route("/healthz", get("ok"))
}
