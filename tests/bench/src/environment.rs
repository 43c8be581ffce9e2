//! A local cluster, and an operator that serves its webhook. The API server is not configured to call the webhook.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use celld_sdk::testing::merge;
use celld_testbed::{Api, Cluster, OPERATOR_NAMESPACE, Operator, POLICIES, STORAGE_CLASS, wait_for};
use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

pub const FLEETS: &str = "celldfleets";
/// Fleets are created this many at a time.
const BATCH: usize = 50;
const SECRET: &str = "celld-celld-operator-webhook";

pub struct Environment {
    pub cluster: Cluster,
    pub webhook: SocketAddr,
    metrics: SocketAddr,
    pub certificate: CertificateDer<'static>,
    program: PathBuf,
}

impl Environment {
    pub fn new(program: &Path) -> Result<Self> {
        let cluster = Cluster::start_for_load()?;
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let data = json!({"tls.crt": identity.cert.pem(), "tls.key": identity.signing_key.serialize_pem()});
        cluster
            .api(OPERATOR_NAMESPACE)
            .create("secrets", &json!({"metadata": {"name": SECRET}, "stringData": data}))?;
        cluster.configure("{}")?;
        let webhook = TcpListener::bind("127.0.0.9:0")?.local_addr()?;
        let metrics = TcpListener::bind("127.0.0.10:0")?.local_addr()?;
        Ok(Self { cluster, webhook, metrics, certificate: identity.cert.der().clone(), program: program.to_owned() })
    }

    pub fn start_operator(&self) -> Result<Operator> {
        let flags = format!(
            "--network-policy-enforced --config-map={POLICIES} --webhook-bind-address={} --webhook-name={SECRET} --webhook-cert-mode=cert-manager --metrics-bind-address={}",
            self.webhook, self.metrics
        );
        self.cluster.start_operator(&self.program, &flags.split(' ').collect::<Vec<_>>())
    }

    /// Returns the operator's response to a request for its metrics.
    pub fn metrics(&self) -> Result<String> {
        let mut stream = TcpStream::connect(self.metrics)?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        Ok(io::read_to_string(stream)?)
    }
}

/// Returns a fleet of three members. Of every ten fleets, one is a PersistentFleet, one is Ordered, and the rest are
/// Deployments.
pub fn manifest(namespace: &str, index: usize) -> Value {
    let mut fleet = bucket_manifest(namespace, index);
    let spec = &mut fleet["spec"];
    match index % 10 {
        8 => merge(spec, json!({"bucketWorkload": "Ordered"})),
        9 => merge(spec, json!({"profile": "PersistentFleet", "storage": {"storageClassName": STORAGE_CLASS}})),
        _ => {}
    }
    fleet
}

/// Returns a Bucket fleet of three members, which a Deployment runs.
pub fn bucket_manifest(namespace: &str, index: usize) -> Value {
    let spec = json!({"storage": {"bucket": format!("{namespace}-{index}")}, "placement": {"mode": "Relaxed"}});
    let mut fleet = json!(celld_sdk::testing::fleet(spec));
    fleet["metadata"] = json!({"name": format!("fleet{index}"), "namespace": namespace});
    fleet
}

pub fn is_ready(fleet: &Value) -> bool {
    let status = &fleet["status"];
    let is_true = |condition: &&Value| condition["status"] == "True";
    let conditions = status["conditions"].as_array().into_iter().flatten().filter(is_true);
    status["observedGeneration"] == fleet["metadata"]["generation"]
        && status["readyReplicas"] == fleet["spec"]["replicas"]
        && conditions
            .filter(|it| it["reason"] == "Provisioned" && it["type"] == "Ready" || it["type"] == "ApplicationConverged")
            .count()
            == 2
}

pub fn wait_until_ready(api: &Api) -> Result<()> {
    wait_for("the fleets to settle", || {
        let unready = api.list(FLEETS)?.into_iter().find(|fleet| !is_ready(fleet));
        ensure!(unready.is_none(), "{}", json!(unready));
        Ok(())
    })
}

/// Creates fleets with their namespaces, and waits until they are Ready. `manifest` returns the fleet with an index.
pub fn create_fleets(cluster: &Cluster, indexes: Range<usize>, manifest: impl Fn(usize) -> Value) -> Result<()> {
    let manifests: Vec<_> = indexes.map(manifest).collect();
    for batch in manifests.chunks(BATCH) {
        let mut namespaces = BTreeSet::new();
        for fleet in batch {
            let api = cluster.api(fleet["metadata"]["namespace"].as_str().context("the fleet has no namespace")?);
            if namespaces.insert(api.namespace.clone()) && api.get("namespaces", &api.namespace)?.is_none() {
                cluster.fleet_namespace(&api.namespace)?;
            }
            api.create(FLEETS, fleet)?;
        }
        for namespace in namespaces {
            wait_until_ready(&cluster.api(&namespace))?;
        }
    }
    Ok(())
}
