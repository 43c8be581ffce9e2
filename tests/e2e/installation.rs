//! A cluster that one test has to itself, with an operator that reads its configuration from a ConfigMap.

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::atomic::{AtomicU8, Ordering},
};

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use celld_catalog::ComponentDigest;
use celld_testbed::{Api, Cluster, OPERATOR_NAMESPACE, Operator, POLICIES, PooledCluster};
use serde_json::{Value, json};

use crate::{
    clusters::{eventually, start_operator},
    fleet::Fleet,
    startup::http_get,
    support::{Folder, Run, items, text},
};

static NEXT_ADDRESS: AtomicU8 = AtomicU8::new(1);

pub struct Installation {
    pub operator: Option<Operator>,
    pub cluster: PooledCluster,
    /// The namespace for fleets.
    pub fleets: Api,
    /// The operator's namespace.
    pub home: Api,
    /// The addresses of the health probes and of the metrics.
    listeners: [String; 2],
    /// Further flags for the operator.
    pub flags: Vec<String>,
}

impl Installation {
    /// Prepares the cluster, and does not start the operator yet.
    pub fn new() -> Self {
        let cluster = Cluster::from_pool().unwrap();
        // The ports are free between two runs of the operator, so no other test may choose ports on this address.
        let address =
            Ipv4Addr::new(127, 8, std::process::id().to_le_bytes()[0], NEXT_ADDRESS.fetch_add(1, Ordering::Relaxed));
        let listeners = [(); 2].map(|()| TcpListener::bind((address, 0)).unwrap());
        let listeners = listeners.map(|listener| listener.local_addr().unwrap().to_string());
        Self {
            operator: None,
            fleets: cluster.fleet_namespace("fleets").unwrap(),
            home: cluster.api(OPERATOR_NAMESPACE),
            cluster,
            listeners,
            flags: Vec::new(),
        }
    }

    /// Kills any operator, and starts one with the cache folder of this name.
    pub fn start(&mut self, cache: &str) {
        self.operator = None;
        let [health, metrics] = &self.listeners;
        let flags = [
            "--config-map",
            POLICIES,
            "--plugin-cache",
            cache,
            "--health-probe-bind-address",
            health,
            "--metrics-bind-address",
            metrics,
        ];
        self.operator = Some(start_operator(
            &self.cluster,
            &flags.into_iter().chain(self.flags.iter().map(String::as_str)).collect::<Vec<_>>(),
        ));
    }

    /// Applies the chart's webhooks, which the next operator then serves.
    pub fn install_webhook(&mut self, webhook: Value) {
        self.flags = self.cluster.install_webhook(webhook).unwrap();
    }

    pub fn metrics(&self) -> String {
        http_get(&self.listeners[1], "/metrics")
    }

    pub fn configure(&self, config: &Value) {
        self.cluster.configure(&config.to_string()).unwrap();
    }

    /// Puts `bytes` in a ConfigMap, and returns a plugin entry that expects the digest of `component` there.
    pub fn store(&self, name: &str, bytes: &[u8], component: &[u8]) -> Value {
        let object = json!({"metadata": {"name": name}, "binaryData": {"plugin": BASE64_STANDARD.encode(bytes)}});
        self.home.create("configmaps", &object).unwrap();
        json!({"configMap": {"name": name, "key": "plugin"}, "digest": ComponentDigest::of(component)})
    }

    /// Waits for an Event about the configuration, and then deletes all Events so that the next wait sees only later
    /// ones.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, words: &str) {
        let events = eventually(&format!("{reason}: {words}"), || {
            let events = self.home.list("events")?;
            let notes: Vec<_> = events.iter().map(|event| (text(&event["reason"]), text(&event["note"]))).collect();
            ensure!(notes.iter().any(|note| note.0 == reason && note.1.contains(words)), "{notes:?}");
            Ok(events)
        });
        for event in events {
            self.home.delete("events", text(&event["metadata"]["name"])).unwrap();
        }
    }

    /// Runs a command against this cluster, with this configuration as `new.yaml`.
    pub fn command(&self, line: &str, config: &Value) -> Run {
        let folder = Folder::new();
        folder.write("new.yaml", config.to_string());
        folder.run_with(&[("KUBECONFIG", self.cluster.kubeconfig().to_str().unwrap())], line, "")
    }

    pub fn is_ready(&self) -> bool {
        http_get(&self.listeners[0], "/readyz").contains("200 OK")
    }

    pub fn gauge(&self, series: &str) -> i64 {
        let page = self.metrics();
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok());
        value.with_context(|| format!("{series} is not in {page}")).unwrap()
    }
}

/// Returns the entry of `status.policies` for the plugin of this name.
pub fn policy<'a>(status: &'a Value, name: &str) -> &'a Value {
    items(&status["policies"]).iter().find(|policy| policy["name"] == name).unwrap_or(&Value::Null)
}

/// Waits until a fleet is served by this component under this name.
#[track_caller]
pub fn wait_for_plugin(fleet: &Fleet, name: &str, component: &[u8]) -> Value {
    let digest = json!(ComponentDigest::of(component));
    fleet.status_where(&format!("{name} at {digest}"), |status| policy(status, name)["digest"] == digest)
}
