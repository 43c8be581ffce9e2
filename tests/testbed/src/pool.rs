//! Clusters that tests use one after another, because starting an API server costs more than most tests do.
//!
//! Only etcd and the API server go on from one test to the next, with etcd's content put back to what it was before
//! the first. The controllers, the scheduler and the nodes start again, so that they remember nothing.

use std::{
    collections::BTreeSet,
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Cluster, audit,
    control_plane::{NodeTiming, Server},
    processes::Processes,
    store::{Objects, Store},
    wait_for,
};

const CRDS: &str = "/registry/apiextensions.k8s.io/customresourcedefinitions/";
/// The API server keeps the keys with these prefixes up to date itself, and would undo a change to them.
const API_SERVER_KEYS: [&str; 6] = [
    "/registry/apiregistration.k8s.io/apiservices/v1alpha1.celld.",
    "/registry/configmaps/kube-system/",
    "/registry/flowschemas/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/prioritylevelconfigurations/",
    "/registry/servicecidrs/",
];

/// This is never dropped. Its processes end with this process, like those of any cluster.
static IDLE: Mutex<Vec<IdleServer>> = Mutex::new(Vec::new());

/// A cluster that one test has to itself. Dropping it gives its API server to the next test.
pub struct PooledCluster(Option<(Cluster, InitialState)>);

struct IdleServer {
    server: Server,
    processes: Processes,
    initial: InitialState,
}

/// The objects, files and daemons that a cluster has before any test has used it.
struct InitialState {
    objects: Objects,
    files: BTreeSet<PathBuf>,
    daemons: Vec<String>,
}

impl Cluster {
    /// Returns a cluster in the same state as [`Cluster::start`] does, on an idle API server if there is one. This
    /// cluster takes two minutes to notice a stopped node, so a test that stops one uses [`Cluster::start`].
    pub fn from_pool() -> Result<PooledCluster> {
        let idle = IDLE.lock().pop();
        let (mut cluster, initial) = if let Some(IdleServer { server, processes, initial }) = idle {
            (Self::attach(server, processes, NodeTiming::SLOW)?, initial)
        } else {
            let cluster = Self::api_server(None, false, NodeTiming::SLOW)?;
            cluster.install_chart()?;
            let initial = InitialState::read(&cluster.processes)?;
            (cluster, initial)
        };
        cluster.start_nodes_and_controllers()?;
        // The API server logs the end of an earlier operator's watches after that operator has gone, so this comes last.
        cluster.audit = audit::Reader::from_now(cluster.folder())?;
        Ok(PooledCluster(Some((cluster, initial))))
    }
}

impl Deref for PooledCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        let (cluster, _) = self.0.as_ref().expect("only `drop` takes the cluster");
        cluster
    }
}

impl Drop for PooledCluster {
    fn drop(&mut self) {
        let Some((cluster, initial)) = self.0.take() else { return };
        // Neither what made a test fail nor an operator that still runs may reach the next test.
        if thread::panicking() || Arc::strong_count(&cluster.operators) > 1 {
            return;
        }
        let Cluster { runtime, server, processes, .. } = cluster;
        // This stops the nodes and any proxy.
        drop(runtime);
        match initial.restore(&processes) {
            Ok(()) => IDLE.lock().push(IdleServer { server, processes, initial }),
            Err(error) => eprintln!("the API server is not used again: {error:#}"),
        }
    }
}

impl InitialState {
    fn read(processes: &Processes) -> Result<Self> {
        let folder = processes.folder();
        Ok(Self { objects: objects(folder)?, files: files(folder)?, daemons: processes.daemons() })
    }

    fn restore(&self, processes: &Processes) -> Result<()> {
        for daemon in processes.daemons() {
            if !self.daemons.contains(&daemon) {
                processes.kill_daemon(&daemon)?;
            }
        }
        ensure!(processes.exited_daemon().is_none(), "etcd or the API server has exited");

        let folder = processes.folder();
        let mut current = objects(folder)?;
        // The API server takes a while to follow a change to a CRD, and does not say when it has.
        ensure!(crd_versions(&current)? == crd_versions(&self.objects)?, "the test has changed the CRDs");
        // A request that was on its way when its client was killed can still write, so read until nothing differs.
        wait_for("etcd to be as it was", || {
            let changes = self.changes_from(&current);
            if changes.is_empty() {
                return Ok(());
            }
            Store::of(folder).write_all(&changes)?;
            current = objects(folder)?;
            let left = self.changes_from(&current);
            ensure!(left.is_empty(), "these keys differ: {:?}", left.iter().map(|(key, _)| key).collect::<Vec<_>>());
            Ok(())
        })?;

        for file in files(folder)?.difference(&self.files) {
            if file.is_dir() {
                fs::remove_dir_all(file)?;
            } else {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    /// Returns the writes and deletes that turn `current` into the initial state.
    fn changes_from<'a>(&'a self, current: &'a Objects) -> Vec<(&'a str, Option<&'a [u8]>)> {
        let keys: BTreeSet<_> = current.keys().chain(self.objects.keys()).collect();
        keys.into_iter()
            .filter(|key| !key.starts_with(CRDS) && current.get(*key) != self.objects.get(*key))
            .map(|key| (key.as_str(), self.objects.get(key).map(Vec::as_slice)))
            .collect()
    }
}

fn objects(folder: &Path) -> Result<Objects> {
    let mut objects = Store::of(folder).list("/registry/")?;
    objects.retain(|key, _| !API_SERVER_KEYS.iter().any(|prefix| key.starts_with(prefix)));
    Ok(objects)
}

/// Returns the UID and the generation of each CRD. The status is left out, as the API server may add to it after the
/// initial state was read.
fn crd_versions(objects: &Objects) -> Result<Vec<Value>> {
    let crds = objects.iter().filter(|(key, _)| key.starts_with(CRDS));
    crds.map(|(_, stored)| {
        let metadata = &serde_json::from_slice::<Value>(stored)?["metadata"];
        Ok(json!([metadata["uid"], metadata["generation"]]))
    })
    .collect()
}

fn files(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}
