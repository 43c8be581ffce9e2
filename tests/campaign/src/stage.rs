//! The cluster, the proxy and the operator that all schedules share.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use celld_testbed::{ApiProxy, Cluster, Operator, POLICIES, chart, guests, wait_for};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::ledger::Ledger;

pub struct Stage {
    /// The operator, with the name of its Pod.
    leader: Mutex<(Option<Operator>, &'static str)>,
    pub cluster: Cluster,
    pub proxy: ApiProxy,
    pub ledger: Ledger,
    pub lanes: usize,
    /// The chart's Role for a namespace named `placeholder`.
    pub grant: Vec<Value>,
    /// When the configuration or the operator was last changed. Either may change the status of every fleet.
    pub disturbed_at: Mutex<Instant>,
    program: PathBuf,
    /// For each lane, the value that its render plugin puts on Pods.
    marks: Mutex<Vec<u32>>,
}

/// Each lane has nodes of its own to lose, in a region of its own.
pub fn region(lane: usize) -> String {
    format!("eu-west-{lane}")
}

/// The names of a lane's nodes: two in its zone `a`, and the last in its zone `b`.
pub fn nodes(lane: usize) -> [String; 3] {
    ["a-0", "a-1", "b-0"].map(|node| format!("{}{node}", region(lane)))
}

impl Stage {
    pub fn new(program: &Path, lanes: usize) -> Result<Arc<Self>> {
        let cluster = Cluster::start_audited()?;
        for region in (0..lanes).map(region) {
            cluster.add_zone(&format!("{region}a"), 2)?;
            cluster.add_zone(&format!("{region}b"), 1)?;
        }
        fs::write(cluster.folder().join("cells.wasm"), guests::CELLS_PER_MEMBER)?;
        fs::write(cluster.folder().join("placement.wasm"), guests::PLACEMENT)?;
        // The operator is down too often here to serve reviews of new fleets. This one webhook refuses all that it is
        // asked, so it does its work with no server behind it.
        cluster.install_orphan_webhook()?;
        let grant = chart::render(&json!({"fleetNamespaces": ["placeholder"]}), &["rbac-fleets"])?;
        let grant =
            cluster.kubectl(&["create", "--dry-run=client", "-o", r#"jsonpath={@}{"\n"}"#, "-f", "-"], &grant)?;
        let stage = Arc::new(Self {
            leader: Mutex::new((None, "one")),
            proxy: cluster.start_api_proxy()?,
            ledger: Ledger::open(&cluster.folder().join("audit.log"))?,
            grant: grant.lines().map(serde_json::from_str).collect::<Result<_, _>>()?,
            disturbed_at: Mutex::new(Instant::now()),
            program: program.to_owned(),
            marks: Mutex::new(vec![0; lanes]),
            cluster,
            lanes,
        });
        stage.configure(&[])?;
        stage.kill_operator()?;
        // As a kubelet would, for an operator that has lost its Lease.
        let watched = Arc::downgrade(&stage);
        thread::spawn(move || {
            while let Some(stage) = watched.upgrade() {
                let has_exited = stage.leader.lock().0.as_mut().is_none_or(|operator| !operator.is_running());
                if has_exited {
                    drop(stage.kill_operator());
                }
                drop(stage);
                thread::sleep(Duration::from_millis(500));
            }
        });
        Ok(stage)
    }

    /// Changes the settings of a lane's render plugin, in the operator's configuration.
    pub fn set_mark(&self, lane: usize, mark: u32) -> Result<()> {
        let mut marks = self.marks.lock();
        if std::mem::replace(&mut marks[lane], mark) == mark {
            return Ok(());
        }
        self.configure(&marks)
    }

    fn configure(&self, marks: &[u32]) -> Result<()> {
        let folder = self.cluster.folder();
        let mut plugins = json!({"cells": {"file": folder.join("cells.wasm"), "settings": {"perMember": 100}}});
        let mut bindings = vec![json!({"capacity": "cells", "automaticScaleIn": true})];
        for (lane, mark) in marks.iter().enumerate().filter(|(_, mark)| **mark > 0) {
            let name = format!("lane-{lane}");
            let settings = json!({"tolerations": [{"key": format!("mark-{mark}"), "operator": "Exists"}]});
            plugins[&name] = json!({"file": folder.join("placement.wasm"), "settings": settings});
            bindings.push(json!({"match": {"labels": {"lane": name}}, "render": ["builtin", name]}));
        }
        let config = json!({"plugins": plugins, "bindings": bindings, "rollout": {"maxConcurrent": self.lanes}});
        *self.disturbed_at.lock() = Instant::now();
        wait_for("the configuration", || self.cluster.configure(&config.to_string()))
    }

    /// Kills it, and starts another in its Pod.
    pub fn kill_operator(&self) -> Result<()> {
        let mut leader = self.leader.lock();
        leader.0 = None;
        leader.0 = Some(self.start(leader.1)?);
        Ok(())
    }

    /// Freezes the leader until another has taken its Lease, and lets it go on. It must then exit.
    pub fn pause_leader(&self) -> Result<()> {
        let mut leader = self.leader.lock();
        let mut old = leader.0.take().context("there is no leader")?;
        old.signal("STOP")?;
        leader.1 = if leader.1 == "one" { "other" } else { "one" };
        leader.0 = Some(self.start(leader.1)?);
        old.signal("CONT")?;
        wait_for("the old leader to exit", || {
            ensure!(!old.is_running());
            Ok(())
        })
    }

    /// One at a time, and not while an operator is starting.
    pub fn restart_api_server(&self) -> Result<()> {
        let _leader = self.leader.lock();
        self.cluster.restart_api_server()
    }

    /// Keeps the logs, which otherwise go with the cluster.
    pub fn save_evidence(&self) -> Result<PathBuf> {
        let folder = std::env::temp_dir().join(format!("celld-campaign-{}", jiff::Timestamp::now().as_millisecond()));
        fs::create_dir(&folder)?;
        for name in
            ["audit.log", "one.log", "other.log"].into_iter().filter(|name| self.cluster.folder().join(name).exists())
        {
            fs::copy(self.cluster.folder().join(name), folder.join(name))?;
        }
        Ok(folder)
    }

    fn start(&self, pod: &str) -> Result<Operator> {
        let flags = ["--network-policy-enforced", "--health-probe-bind-address=0", "--config-map", POLICIES];
        let operator = self.cluster.start_with(&self.proxy.kubeconfig, pod, &self.program, &flags, "watching fleets");
        *self.disturbed_at.lock() = Instant::now();
        operator
    }
}
