//! A proxy on loopback between the operator and the API server, which fails on request.

mod watches;

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::spawn_blocking};

pub use self::watches::WatchFault;
use self::watches::Weather;
use crate::{Cluster, HOME, chart, cluster::connect};

/// Runs on a thread of its own, while the request waits.
pub type Hook = Arc<dyn Fn() + Send + Sync>;

/// A request other than a watch or a dry run.
#[derive(Clone, Debug)]
pub struct Call {
    /// get, create, update, patch or delete.
    pub verb: &'static str,
    /// The resource, with `/subresource` if it has one.
    pub resource: String,
}

/// What becomes of it.
#[derive(Clone)]
pub enum CallFault {
    /// It gets this status, and never reaches the API server.
    Refuse(u16),
    /// The hook runs, and it never reaches the API server.
    Swallow(Hook),
    /// It is applied, the hook runs, and the reply is lost.
    LoseReply(Hook),
    /// The hook runs, and then it goes on.
    Delay(Hook),
}

/// Sees each such request in a namespace.
pub type Trap = Box<dyn FnMut(&Call) -> Option<CallFault> + Send>;

/// The handle of a running proxy.
#[derive(Clone)]
pub struct ApiProxy {
    /// Leads through the proxy, as the operator.
    pub kubeconfig: PathBuf,
    /// In the path, so that no other user of this machine can use the proxy's credentials.
    secret: String,
    upstream: kube::Client,
    traps: Arc<Mutex<HashMap<String, Trap>>>,
    /// By namespace; the empty name is for the cluster-wide watches.
    weather: Arc<Mutex<HashMap<String, watch::Sender<Weather>>>>,
}

impl Cluster {
    /// Starts a proxy that passes everything on.
    pub fn start_api_proxy(&self) -> Result<ApiProxy> {
        let upstream = self.runtime.block_on(connect(&self.kubeconfig_of(HOME, chart::NAME)?))?;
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
        let proxy = ApiProxy { kubeconfig: file, secret, upstream, traps: Arc::default(), weather: Arc::default() };
        self.runtime
            .spawn(axum::serve(listener, Router::new().fallback(answer).with_state(proxy.clone())).into_future());
        Ok(proxy)
    }
}

impl ApiProxy {
    /// Sets or removes the trap of a namespace. A reservation counts as in that of its fleet.
    pub fn set_trap(&self, namespace: &str, trap: Option<Trap>) {
        let mut traps = self.traps.lock();
        traps.remove(namespace);
        traps.extend(trap.map(|trap| (namespace.to_owned(), trap)));
    }

    /// Harms the watches of a namespace that are open; with an empty name, the cluster-wide ones.
    pub fn harm_watches(&self, namespace: &str, fault: WatchFault) {
        self.weather_of(namespace).send_modify(|weather| weather.take(fault));
    }

    fn weather_of(&self, namespace: &str) -> watch::Sender<Weather> {
        self.weather.lock().entry(namespace.to_owned()).or_default().clone()
    }

    async fn pass(self, request: Request) -> Result<Response> {
        let (mut head, body) = request.into_parts();
        let target = head.uri.to_string();
        head.uri = target.strip_prefix(&format!("/{}", self.secret)).context("the path lacks the secret")?.parse()?;
        head.headers.remove("host");
        let (body, query) = (to_bytes(body, usize::MAX).await?, head.uri.query().unwrap_or_default().to_owned());
        let (namespace, resource) = locate(head.uri.path(), &body);
        let verb = [
            (Method::GET, "get"),
            (Method::POST, "create"),
            (Method::PUT, "update"),
            (Method::PATCH, "patch"),
            (Method::DELETE, "delete"),
        ]
        .into_iter()
        .find_map(|(method, verb)| {
            (method == head.method && !query.contains("dryRun=") && !query.contains("watch=true")).then_some(verb)
        });
        let fault = verb.and_then(|verb| self.traps.lock().get_mut(&namespace)?(&Call { verb, resource }));
        let weather = self.weather_of(&namespace).subscribe();
        let send = self.upstream.send(axum::http::Request::from_parts(head, body.to_vec().into()));
        let reply = match fault {
            None => send.await?,
            Some(CallFault::Refuse(code)) => return refusal(code),
            Some(CallFault::Delay(hook)) => {
                spawn_blocking(move || hook()).await?;
                send.await?
            }
            Some(CallFault::Swallow(hook)) => {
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
        Ok(reply.map(|body| if is_watch { watches::expose(Body::new(body), weather) } else { Body::new(body) }))
    }
}

/// A request is seen to its end even if its sender has been killed. A failure cuts the connection.
async fn answer(State(proxy): State<ApiProxy>, request: Request) -> Response {
    let cut =
        || Response::new(Body::from_stream(futures::stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("cut"))])));
    tokio::spawn(proxy.pass(request)).await.ok().and_then(Result::ok).unwrap_or_else(cut)
}

/// The namespace and the resource.
fn locate(path: &str, body: &[u8]) -> (String, String) {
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
