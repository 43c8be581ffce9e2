//! The environment is the cluster, the proxy and the operator, which all runs share.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use celld_testbed::{ApiProxy, Cluster, Operator, POLICIES, chart, guests, wait_for};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::audit_log::AuditLog;

/// The label with this key binds a fleet to the render plugin of its worker.
pub const WORKER_LABEL: &str = "worker";

/// After an invalid configuration, the operator gets this long to load the edits that other runs have made meanwhile.
const TIME_TO_LOAD: Duration = Duration::from_secs(3);

pub struct Environment {
    leader: Mutex<Leader>,
    pub cluster: Cluster,
    pub proxy: ApiProxy,
    pub audit_log: AuditLog,
    pub workers: usize,
    /// These are the chart's Role and RoleBinding for a namespace named `placeholder`.
    pub fleet_rbac: Vec<Value>,
    /// The operator last started or got a new configuration at this time. Either may change every fleet's status.
    pub operator_changed_at: Mutex<Instant>,
    program: PathBuf,
    configuration: Mutex<Configuration>,
    /// A run holds this lock while it keeps the configuration invalid, so that the times between are left for other runs.
    invalid_configuration: Mutex<()>,
}

/// The parts of the operator's configuration that runs change.
struct Configuration {
    /// Each worker's render plugin adds the toleration with this number to Pods. Zero means that there is no plugin.
    tolerations: Vec<u32>,
    is_invalid: bool,
}

struct Leader {
    operator: Option<Operator>,
    pod_name: &'static str,
}

/// Each worker has its own region, so that a run can stop nodes without affecting other runs.
pub fn region(worker: usize) -> String {
    format!("eu-west-{worker}")
}

/// Returns the names of a worker's nodes. The first two are in its zone `a`, and the last is in its zone `b`.
pub fn nodes(worker: usize) -> [String; 3] {
    ["a-0", "a-1", "b-0"].map(|node| format!("{}{node}", region(worker)))
}

/// Returns the name of a worker's render plugin, which is also the value of [`WORKER_LABEL`] on its fleets.
pub fn worker_name(worker: usize) -> String {
    format!("worker-{worker}")
}

/// Returns the key of the toleration that a render plugin adds to Pods.
pub fn toleration_key(number: u32) -> String {
    format!("toleration-{number}")
}

impl Environment {
    pub fn new(program: &Path, workers: usize) -> Result<Arc<Self>> {
        let cluster = Cluster::start_audited()?;
        for region in (0..workers).map(region) {
            cluster.add_zone(&format!("{region}a"), 2)?;
            cluster.add_zone(&format!("{region}b"), 1)?;
        }
        fs::write(cluster.folder().join("cells.wasm"), guests::CELLS_PER_MEMBER)?;
        fs::write(cluster.folder().join("placement.wasm"), guests::PLACEMENT)?;
        // The operator is down too often here to serve admission reviews of new fleets. The webhook for orphaning
        // deletes refuses every request that it matches, so that webhook works with no server behind it.
        cluster.install_orphan_webhook()?;
        cluster.install_extensions()?;
        let rbac_yaml = chart::render(&json!({"fleetNamespaces": ["placeholder"]}), &["rbac-fleets"])?;
        let rbac_json =
            cluster.kubectl(&["create", "--dry-run=client", "-o", r#"jsonpath={@}{"\n"}"#, "-f", "-"], &rbac_yaml)?;
        let environment = Arc::new(Self {
            leader: Mutex::new(Leader { operator: None, pod_name: "one" }),
            proxy: cluster.start_api_proxy()?,
            audit_log: AuditLog::open(&cluster.folder().join("audit.log"))?,
            fleet_rbac: rbac_json.lines().map(serde_json::from_str).collect::<Result<_, _>>()?,
            operator_changed_at: Mutex::new(Instant::now()),
            program: program.to_owned(),
            configuration: Mutex::new(Configuration { tolerations: vec![0; workers], is_invalid: false }),
            invalid_configuration: Mutex::default(),
            cluster,
            workers,
        });
        environment.configure(&environment.configuration.lock())?;
        environment.restart_operator()?;
        let weak = Arc::downgrade(&environment);
        thread::spawn(move || restart_operator_on_exit(&weak));
        Ok(environment)
    }

    /// Changes the settings of a worker's render plugin in the operator's configuration. Zero removes the plugin.
    pub fn set_toleration(&self, worker: usize, number: u32) -> Result<()> {
        let mut configuration = self.configuration.lock();
        if configuration.tolerations[worker] == number {
            return Ok(());
        }
        configuration.tolerations[worker] = number;
        self.configure(&configuration)
    }

    /// Calls `work` while the operator's configuration has an error.
    pub fn with_invalid_configuration(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let _turn = self.invalid_configuration.lock();
        let set_invalid = |is_invalid| {
            let mut configuration = self.configuration.lock();
            configuration.is_invalid = is_invalid;
            self.configure(&configuration)
        };
        let result = set_invalid(true).and_then(|()| work());
        set_invalid(false)?;
        thread::sleep(TIME_TO_LOAD);
        result
    }

    fn configure(&self, configuration: &Configuration) -> Result<()> {
        let folder = self.cluster.folder();
        let mut plugins = json!({"cells": {"file": folder.join("cells.wasm"), "settings": {"perMember": 100}}});
        let mut bindings = vec![json!({"capacity": "cells", "automaticScaleIn": true})];
        for (worker, &number) in configuration.tolerations.iter().enumerate() {
            if number == 0 {
                continue;
            }
            let name = worker_name(worker);
            let settings = json!({"tolerations": [{"key": toleration_key(number), "operator": "Exists"}]});
            plugins[&name] = json!({"file": folder.join("placement.wasm"), "settings": settings});
            bindings.push(json!({"match": {"labels": {WORKER_LABEL: name}}, "render": ["builtin", name]}));
        }
        if configuration.is_invalid {
            bindings.push(json!({"capacity": "no-such-plugin"}));
        }
        let config = json!({"plugins": plugins, "bindings": bindings, "rollout": {"maxConcurrent": self.workers}});
        *self.operator_changed_at.lock() = Instant::now();
        wait_for("the configuration", || self.cluster.configure(&config.to_string()))
    }

    /// Kills the operator if it is running, and starts another in the same Pod.
    pub fn restart_operator(&self) -> Result<()> {
        let mut leader = self.leader.lock();
        // Dropping the operator kills its process.
        leader.operator = None;
        leader.operator = Some(self.start_operator(leader.pod_name)?);
        Ok(())
    }

    /// Pauses the leader until another operator has taken its Lease, and then resumes it. The old leader must then exit.
    pub fn pause_leader(&self) -> Result<()> {
        let mut leader = self.leader.lock();
        let mut old = leader.operator.take().context("there is no leader")?;
        old.signal("STOP")?;
        leader.pod_name = if leader.pod_name == "one" { "other" } else { "one" };
        leader.operator = Some(self.start_operator(leader.pod_name)?);
        old.signal("CONT")?;
        wait_for("the old leader to exit", || {
            ensure!(!old.is_running());
            Ok(())
        })
    }

    pub fn restart_api_server(&self) -> Result<()> {
        // The lock prevents two restarts at once, and a restart while an operator is starting.
        let _leader = self.leader.lock();
        self.cluster.restart_api_server()
    }

    /// Copies the logs, which are otherwise deleted with the cluster, and returns the folder that has the copies.
    pub fn save_logs(&self) -> Result<PathBuf> {
        let folder = std::env::temp_dir().join(format!("celld-campaign-{}", jiff::Timestamp::now().as_millisecond()));
        fs::create_dir(&folder)?;
        for name in ["audit.log", "one.log", "other.log"] {
            let log = self.cluster.folder().join(name);
            if log.exists() {
                fs::copy(log, folder.join(name))?;
            }
        }
        Ok(folder)
    }

    fn start_operator(&self, pod: &str) -> Result<Operator> {
        let flags = ["--network-policy-enforced", "--health-probe-bind-address=0", "--config-map", POLICIES];
        let operator = self.cluster.start_with(&self.proxy.kubeconfig, pod, &self.program, &flags, "watching fleets");
        *self.operator_changed_at.lock() = Instant::now();
        operator
    }
}

/// An operator exits when it loses its Lease. This restarts it as a kubelet would, until the environment is dropped.
fn restart_operator_on_exit(environment: &Weak<Environment>) {
    while let Some(environment) = environment.upgrade() {
        let has_exited = environment.leader.lock().operator.as_mut().is_none_or(|operator| !operator.is_running());
        if has_exited {
            // A restart that fails is tried again in the next iteration.
            let _ = environment.restart_operator();
        }
        // The environment must not be kept alive while this thread sleeps.
        drop(environment);
        thread::sleep(Duration::from_millis(500));
    }
}
