//! The clusters that tests run on.

use std::{path::Path, sync::LazyLock};

use anyhow::Result;
use celld_testbed::{Api, Cluster, Operator, PooledCluster, Request};
use serde_json::json;

use crate::support::{Folder, PROGRAM_WITH_TEST_CLOCK, Run, guard_cases, yaml};

/// One cluster and one operator for most tests, each of which keeps to a namespace of its own. A test that needs
/// other flags takes a cluster for itself from the pool, and one that stops nodes starts its own.
static SHARED: LazyLock<(PooledCluster, Operator)> = LazyLock::new(|| {
    let mut config = yaml(include_str!("policies.yaml"));
    guard_cases::bind_all(&mut config);
    for (name, plugin) in config["renderers"].take().as_object().unwrap() {
        guard_cases::bind(&mut config, name, plugin.clone());
    }
    let folder = Folder::new();
    let config = folder.configure(&crate::support::merged(config, json!({"renderers": null})));
    let cluster = Cluster::from_pool().unwrap();
    cluster.install_extensions().unwrap();
    let operator = start_operator(&cluster, &["--config", config.to_str().unwrap()]);
    (cluster, operator)
});

/// Returns the cluster that most tests share.
pub fn shared() -> &'static Cluster {
    &SHARED.0
}

/// Returns the log of the shared cluster's operator.
pub fn operator_log() -> String {
    SHARED.1.log()
}

/// Creates a namespace for fleets on the shared cluster.
pub fn namespace(name: &str) -> Api {
    shared().fleet_namespace(name).unwrap()
}

/// Starts the build of the operator that has the test clock, with these extra flags.
pub fn start_operator(cluster: &Cluster, flags: &[&str]) -> Operator {
    cluster
        .start_operator(Path::new(PROGRAM_WITH_TEST_CLOCK), &[&["--network-policy-enforced"], flags].concat())
        .unwrap()
}

/// Returns the operator's requests to the API server in a namespace.
pub fn requests(cluster: &Cluster, namespace: &str) -> Vec<Request> {
    cluster.operator_requests().unwrap().into_iter().filter(|request| request.namespace == namespace).collect()
}

/// Returns the operator's writes in a namespace, except those to fleets and Events.
pub fn child_writes(cluster: &Cluster, namespace: &str) -> Vec<Request> {
    let is_child = |resource: &str| !resource.starts_with("celldfleets") && resource != "events";
    requests(cluster, namespace)
        .into_iter()
        .filter(|request| request.is_write() && is_child(&request.resource))
        .collect()
}

/// Calls `probe` until it succeeds, and panics with its last error after a timeout.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Result<T>) -> T {
    match celld_testbed::wait_for(what, probe) {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}

/// Runs a command as the cluster's administrator.
pub fn command(cluster: &Cluster, line: &str) -> Run {
    Folder::new().run_with(&[("KUBECONFIG", cluster.kubeconfig().to_str().unwrap())], line, "")
}

/// Returns each of the operator's successful writes to these resources, in order, as `verb resource`.
pub fn write_sequence(cluster: &Cluster, namespace: &str, resources: &[&str]) -> Vec<String> {
    let writes = child_writes(cluster, namespace).into_iter();
    let writes = writes.filter(|write| write.code < 300 && resources.contains(&write.resource.as_str()));
    writes.map(|write| format!("{} {}", write.verb, write.resource)).collect()
}
