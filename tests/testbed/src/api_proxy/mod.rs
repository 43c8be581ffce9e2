//! A proxy on loopback between the operator and the API server, through which tests inject faults.

mod watches;

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::spawn_blocking};

use self::watches::FaultState;
pub use self::watches::WatchFault;
use crate::{Cluster, OPERATOR_NAMESPACE, chart, cluster::connect};

/// A function that runs on a thread of its own while the request waits.
pub type Hook = Arc<dyn Fn() + Send + Sync>;

/// A request other than a watch or a dry run.
#[derive(Clone, Debug)]
pub struct Call {
    /// The request's verb: get, create, update, patch or delete.
    pub verb: &'static str,
    /// The resource, with `/subresource` if it has one.
    pub resource: String,
}

/// A fault that the proxy injects into one request.
#[derive(Clone)]
pub enum CallFault {
    /// The request gets this status, and never reaches the API server.
    Refuse(u16),
    /// The hook runs, and the request never reaches the API server.
    LoseRequest(Hook),
    /// The request is applied, the hook runs, and the reply is lost.
    LoseReply(Hook),
    /// The hook runs, and then the request is forwarded.
    Delay(Hook),
}

/// A function that is called for each [`Call`] in a namespace, and returns the fault to inject, if any.
pub type Interceptor = Box<dyn FnMut(&Call) -> Option<CallFault> + Send>;

/// The handle of a running proxy.
#[derive(Clone)]
pub struct ApiProxy {
    /// A kubeconfig whose requests go through the proxy, with the operator's credentials.
    pub kubeconfig: PathBuf,
    /// Every request's path must start with this secret, so that no other user of this machine can use the proxy's
    /// credentials.
    secret: String,
    upstream: kube::Client,
    interceptors: Arc<Mutex<HashMap<String, Interceptor>>>,
    /// The watch faults of each namespace. The empty name stands for the cluster-wide watches.
    watch_faults: Arc<Mutex<HashMap<String, watch::Sender<FaultState>>>>,
}

impl Cluster {
    /// Starts a proxy that forwards every request until a fault is injected.
    pub fn start_api_proxy(&self) -> Result<ApiProxy> {
        let upstream = self.runtime.block_on(connect(&self.kubeconfig_of(OPERATOR_NAMESPACE, chart::NAME)?))?;
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let secret: String =
            rcgen::KeyPair::generate()?.public_key_pem().chars().filter(char::is_ascii_alphanumeric).collect();
        let kubeconfig = json!({
            "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}/{secret}", listener.local_addr()?)}}],
            "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
        });
        let file = self.folder().join("proxy.kubeconfig");
        fs::write(&file, kubeconfig.to_string())?;
        let proxy =
            ApiProxy { kubeconfig: file, secret, upstream, interceptors: Arc::default(), watch_faults: Arc::default() };
        self.runtime
            .spawn(axum::serve(listener, Router::new().fallback(handle).with_state(proxy.clone())).into_future());
        Ok(proxy)
    }
}

impl ApiProxy {
    /// Sets or removes the interceptor of a namespace. A request that carries a reservation belongs to the namespace of
    /// the reservation's fleet.
    pub fn set_interceptor(&self, namespace: &str, interceptor: Option<Interceptor>) {
        let mut interceptors = self.interceptors.lock();
        interceptors.remove(namespace);
        if let Some(interceptor) = interceptor {
            interceptors.insert(namespace.to_owned(), interceptor);
        }
    }

    /// Injects a fault into the open watches of a namespace. An empty name selects the cluster-wide watches.
    pub fn inject_watch_fault(&self, namespace: &str, fault: WatchFault) {
        self.watch_faults_of(namespace).send_modify(|state| state.record(fault));
    }

    fn watch_faults_of(&self, namespace: &str) -> watch::Sender<FaultState> {
        self.watch_faults.lock().entry(namespace.to_owned()).or_default().clone()
    }

    async fn forward(self, request: Request) -> Result<Response> {
        let (mut head, body) = request.into_parts();
        let target = head.uri.to_string();
        head.uri = target.strip_prefix(&format!("/{}", self.secret)).context("the path lacks the secret")?.parse()?;
        head.headers.remove("host");
        let body = to_bytes(body, usize::MAX).await?;
        let query = head.uri.query().unwrap_or_default().to_owned();
        let (namespace, resource) = namespace_and_resource(head.uri.path(), &body);
        let verb = match head.method.as_str() {
            _ if query.contains("dryRun=") || query.contains("watch=true") => None,
            "GET" => Some("get"),
            "POST" => Some("create"),
            "PUT" => Some("update"),
            "PATCH" => Some("patch"),
            "DELETE" => Some("delete"),
            _ => None,
        };
        let fault = verb.and_then(|verb| self.interceptors.lock().get_mut(&namespace)?(&Call { verb, resource }));
        let watch_faults = self.watch_faults_of(&namespace).subscribe();
        let send = self.upstream.send(axum::http::Request::from_parts(head, body.to_vec().into()));
        let reply = match fault {
            None => send.await?,
            Some(CallFault::Refuse(code)) => return refusal(code),
            Some(CallFault::Delay(hook)) => {
                spawn_blocking(move || hook()).await?;
                send.await?
            }
            Some(CallFault::LoseRequest(hook)) => {
                spawn_blocking(move || hook()).await?;
                bail!("the request is lost")
            }
            Some(CallFault::LoseReply(hook)) => {
                send.await?;
                spawn_blocking(move || hook()).await?;
                bail!("the reply is lost")
            }
        };
        let is_watch = query.contains("watch=true") && reply.status().is_success();
        Ok(reply
            .map(|body| if is_watch { watches::with_faults(Body::new(body), watch_faults) } else { Body::new(body) }))
    }
}

/// Forwards a request, and completes it even if its sender has been killed. A failure closes the connection.
async fn handle(State(proxy): State<ApiProxy>, request: Request) -> Response {
    let broken_response =
        || Response::new(Body::from_stream(futures::stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("cut"))])));
    tokio::spawn(proxy.forward(request)).await.ok().and_then(Result::ok).unwrap_or_else(broken_response)
}

/// Returns the namespace and the resource that a request is about.
fn namespace_and_resource(path: &str, body: &[u8]) -> (String, String) {
    let parts: Vec<_> = path.split('/').skip(if path.starts_with("/apis/") { 4 } else { 3 }).collect();
    match parts[..] {
        ["namespaces", namespace, resource, _, subresource] => {
            (namespace.to_owned(), format!("{resource}/{subresource}"))
        }
        ["namespaces", namespace, resource, ..] => (namespace.to_owned(), resource.to_owned()),
        _ => {
            let object: Value = serde_json::from_slice(body).unwrap_or_default();
            (
                object["spec"]["fleetNamespace"].as_str().unwrap_or_default().to_owned(),
                parts.first().copied().unwrap_or_default().to_owned(),
            )
        }
    }
}

fn refusal(code: u16) -> Result<Response> {
    let reason = match code {
        409 => "Conflict",
        429 => "TooManyRequests",
        _ => "InternalError",
    };
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": "injected"});
    Ok((StatusCode::from_u16(code)?, Json(status)).into_response())
}
