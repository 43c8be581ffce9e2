//! Stands in for Metrics Server, behind the API server's real aggregation layer.

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
    serve::Listener,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, runtime::reflector::Store};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Nodes, key};

/// For this namespace, the stand-in answers as the API server does for a Metrics Server that is down.
const UNAVAILABLE_NAMESPACE: &str = "metrics-unavailable";
const GROUP: &str = "metrics.k8s.io/v1beta1";

/// The objects that register the server.
pub struct Registration {
    /// The Service in `kube-system` that leads to the server.
    pub service: Value,
    pub api_service: Value,
}

/// Starts the server, and returns the objects that register it.
pub async fn start(nodes: Nodes, pods: Store<Pod>) -> Result<Registration> {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    // rustls deprecates ring, which the Kubernetes client uses.
    #[allow(deprecated)]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(
        vec![identity.cert.der().clone()],
        PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into()),
    )?;
    let listener = Tls(TcpListener::bind("127.0.0.1:0").await?, TlsAcceptor::from(Arc::new(config)));
    let port = listener.0.local_addr()?.port();

    let resource =
        json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["list"]});
    let discovery =
        Json(json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": GROUP, "resources": [resource]}));
    let routes = Router::new().route(&format!("/apis/{GROUP}"), get(discovery));
    let routes =
        routes.route(&format!("/apis/{GROUP}/namespaces/{{namespace}}/pods"), get(list)).with_state((nodes, pods));
    tokio::spawn(axum::serve(listener, routes).into_future());

    let metadata = json!({"name": "metrics-server", "namespace": "kube-system"});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}});
    let api_service = json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1beta1.metrics.k8s.io"},
        "spec": {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": true,
            "service": {"name": metadata["name"], "namespace": metadata["namespace"], "port": port},
        },
    });
    Ok(Registration { service, api_service })
}

async fn list(
    State((nodes, pods)): State<(Nodes, Store<Pod>)>,
    Path(namespace): Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Json<Value>, StatusCode> {
    if namespace == UNAVAILABLE_NAMESPACE {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let wanted: Vec<_> = query
        .get("labelSelector")
        .iter()
        .flat_map(|selector| selector.split(','))
        .filter_map(|term| term.split_once('='))
        .collect();
    let measure = |pod: &Arc<Pod>| {
        let is_selected = wanted.iter().all(|(key, value)| pod.labels().get(*key).is_some_and(|label| label == value));
        let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
        let is_running = container.state.as_ref()?.running.is_some();
        if !is_running || !is_selected || pod.namespace().as_ref() != Some(&namespace) {
            return None;
        }
        let load = nodes.load(&key(&namespace, &pod.name_any()));
        let usage = json!({"cpu": format!("{}n", load.cpu_millicores * 1_000_000), "memory": format!("{}Ki", load.memory_mib << 10)});
        load.is_measured.then(|| {
            json!({
                "metadata": {"name": pod.name_any(), "namespace": namespace, "labels": pod.labels()},
                "timestamp": format!("{:.0}", Timestamp::now()),
                "window": "5s",
                "containers": [{"name": container.name, "usage": usage}],
            })
        })
    };
    Ok(Json(
        json!({"apiVersion": GROUP, "kind": "PodMetricsList", "metadata": {}, "items": pods.state().iter().filter_map(measure).collect::<Vec<_>>()}),
    ))
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
