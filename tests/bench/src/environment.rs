//! A local cluster, and an operator that serves its webhook. The API server is not configured to call the webhook.

use std::{
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use celld_sdk::testing::merge;
use celld_testbed::{Api, Cluster, OPERATOR_NAMESPACE, Operator, POLICIES, STORAGE_CLASS, wait_for};
use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

pub const FLEETS: &str = "celldfleets";
const SECRET: &str = "celld-celld-operator-webhook";

pub struct Environment {
    pub cluster: Cluster,
    pub webhook: SocketAddr,
    pub certificate: CertificateDer<'static>,
    program: PathBuf,
}

impl Environment {
    pub fn new(program: &Path) -> Result<Self> {
        let cluster = Cluster::start()?;
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let data = json!({"tls.crt": identity.cert.pem(), "tls.key": identity.signing_key.serialize_pem()});
        cluster
            .api(OPERATOR_NAMESPACE)
            .create("secrets", &json!({"metadata": {"name": SECRET}, "stringData": data}))?;
        cluster.configure("{}")?;
        let webhook = TcpListener::bind("127.0.0.9:0")?.local_addr()?;
        Ok(Self { cluster, webhook, certificate: identity.cert.der().clone(), program: program.to_owned() })
    }

    pub fn start_operator(&self) -> Result<Operator> {
        let flags = format!(
            "--network-policy-enforced --config-map={POLICIES} --webhook-bind-address={} --webhook-name={SECRET} --webhook-cert-mode=cert-manager",
            self.webhook
        );
        self.cluster.start_operator(&self.program, &flags.split(' ').collect::<Vec<_>>())
    }
}

/// Returns a fleet of three members. Of every ten fleets, one is a PersistentFleet, one is Ordered, and the rest are
/// Deployments.
pub fn manifest(namespace: &str, index: usize) -> Value {
    let mut spec = json!({"storage": {"bucket": format!("{namespace}-{index}")}, "placement": {"mode": "Relaxed"}});
    match index % 10 {
        8 => merge(&mut spec, json!({"bucketWorkload": "Ordered"})),
        9 => merge(&mut spec, json!({"profile": "PersistentFleet", "storage": {"storageClassName": STORAGE_CLASS}})),
        _ => {}
    }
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

/// Returns a value from the process's status, such as `VmRSS`, in KiB.
pub fn memory(operator: &Operator, key: &str) -> Result<u32> {
    let status = operator.proc("status")?;
    let line =
        status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).context("there is no such line")?;
    Ok(line.trim().trim_end_matches(" kB").parse()?)
}

/// Returns the user and system time of all the operator's threads.
pub fn processor_time(operator: &Operator) -> Result<Duration> {
    let stat = operator.proc("stat")?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2).map(str::parse::<u64>);
    // Linux always counts these in hundredths of a second.
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}
