//! A proxy that injects faults between a client and a registry. It also serves as a mirror and as an HTTP proxy.

use std::{convert::Infallible, net::TcpListener, sync::Arc, time::Instant};

use anyhow::Result;
use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{ADDRESS, Registry, serve};

/// How a proxy misbehaves.
#[derive(Clone, Debug, Default)]
pub enum Fault {
    /// The proxy forwards every request unchanged.
    #[default]
    None,
    /// The proxy answers every request with this status.
    Status(u16),
    /// The proxy answers 429, with this `Retry-After`.
    Busy(String),
    /// The proxy never answers.
    Silent,
    /// The proxy changes the last byte of each response under this kind of path: `manifests` or `blobs`.
    Alters(&'static str),
    /// The proxy sends a layer that never ends.
    Endless,
    /// The proxy requires a password, and redirects the client to this host for layers.
    Redirects(String),
    /// The proxy serves repositories under this path only.
    Under(&'static str),
    /// The proxy serves these indexes as the pages of the referrers API, and hides the tag that has the same list.
    ReferrerPages(Vec<Value>),
    /// The proxy answers the referrers API with 401.
    RefusesReferrers,
}

/// A request that a proxy received.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    /// When the request arrived.
    pub at: Instant,
    /// The request's path.
    pub path: String,
    /// True if the request had an `Authorization` header.
    pub has_credentials: bool,
}

/// A proxy that forwards reads to a registry that requires no credentials.
pub struct Proxy {
    /// The proxy's address and port.
    pub host: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

struct Shared {
    client: reqwest::Client,
    registry: String,
    fault: Mutex<Fault>,
    requests: Mutex<Vec<ReceivedRequest>>,
}

impl Proxy {
    /// Starts a proxy with no fault.
    pub fn start(registry: &Registry) -> Result<Self> {
        celld_registry::install_tls_provider();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let shared = Arc::new(Shared {
            client,
            registry: registry.host.clone(),
            fault: Mutex::default(),
            requests: Mutex::default(),
        });
        let (runtime, host) = serve(Router::new().fallback(handle).with_state(shared.clone()))?;
        Ok(Self { host, shared, _runtime: runtime })
    }

    /// Returns a loopback address and port on which nothing listens.
    pub fn closed_address() -> Result<String> {
        Ok(TcpListener::bind((ADDRESS, 0))?.local_addr()?.to_string())
    }

    /// Sets the proxy's fault, and forgets the requests so far.
    pub fn set(&self, fault: Fault) {
        *self.shared.fault.lock() = fault;
        self.shared.requests.lock().clear();
    }

    /// Returns the requests that have arrived since the fault was last set.
    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.shared.requests.lock().clone()
    }

    /// Rewrites a reference to the registry so that it points to this proxy.
    pub fn route(&self, reference: &str) -> String {
        reference.replace(&self.shared.registry, &self.host)
    }
}

async fn handle(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    let mut path = uri.path().to_owned();
    let has_credentials = headers.contains_key(header::AUTHORIZATION);
    shared.requests.lock().push(ReceivedRequest { at: Instant::now(), path: path.clone(), has_credentials });
    let fault = shared.fault.lock().clone();
    let is_layer = path.contains("/blobs/");
    let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"test\"")];
    match &fault {
        Fault::Status(status) => return (StatusCode::from_u16(*status).unwrap_or_default(), challenge).into_response(),
        Fault::Busy(pause) => {
            return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, pause.clone())]).into_response();
        }
        Fault::Silent => std::future::pending().await,
        Fault::Endless if is_layer => {
            return Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 16]))))
                .into_response();
        }
        Fault::Redirects(_) if !has_credentials => return (StatusCode::UNAUTHORIZED, challenge).into_response(),
        Fault::Redirects(host) if is_layer => {
            return Redirect::temporary(&format!("http://{host}{path}")).into_response();
        }
        Fault::RefusesReferrers if path.contains("/referrers/") => {
            return (StatusCode::UNAUTHORIZED, challenge).into_response();
        }
        Fault::ReferrerPages(_) if path.contains("/manifests/sha256-") => return StatusCode::NOT_FOUND.into_response(),
        Fault::ReferrerPages(pages) if path.contains("/referrers/") => {
            let page: usize = uri.query().and_then(|query| query.parse().ok()).unwrap_or(0);
            let link =
                (page + 1 < pages.len()).then(|| [(header::LINK, format!("<{path}?{}>; rel=\"next\"", page + 1))]);
            return (link, pages[page].to_string()).into_response();
        }
        Fault::Under(prefix) => match path.strip_prefix(&format!("/v2/{prefix}/")) {
            Some(rest) => path = format!("/v2/{rest}"),
            None => return StatusCode::NOT_FOUND.into_response(),
        },
        _ => {}
    }
    let forward = async {
        let request = shared.client.get(format!("http://{}{path}", shared.registry));
        let response = request.header(header::ACCEPT, headers.get(header::ACCEPT)?).send().await.ok()?;
        Some((response.status(), response.bytes().await.ok()?.to_vec()))
    };
    let Some((status, mut body)) = forward.await else { return StatusCode::BAD_GATEWAY.into_response() };
    if let (Fault::Alters(kind), Some(last)) = (fault, body.last_mut()) {
        *last ^= u8::from(path.contains(kind));
    }
    (status, body).into_response()
}
