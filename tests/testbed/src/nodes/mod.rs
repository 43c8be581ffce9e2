//! Simulated nodes, and the faults that a test can cause on them.

mod heartbeat;
mod kubelet;
mod metrics_server;
mod stand_in;
mod volumes;

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use futures::StreamExt;
use kube::{
    Api, Client, Resource,
    runtime::{WatchStreamExt, reflector, watcher},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use self::{kubelet::Kubelet, volumes::Volumes};
pub use self::{
    stand_in::{Load, serve_as_celld},
    volumes::PROVISIONER,
};

/// The zones. Each has four nodes, named like `us-east-1a-0`.
pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
const NODES_IN_A_ZONE: usize = 4;
const TICK: Duration = Duration::from_millis(100);

/// A namespace and a name.
type Key = (String, String);

/// The handle by which a test acts on the nodes.
#[derive(Clone, Default)]
pub struct Nodes(Arc<Mutex<Faults>>);

#[derive(Default)]
struct Faults {
    names: Vec<String>,
    stopped_nodes: HashSet<String>,
    crashing_pods: HashSet<Key>,
    /// The UIDs of claims that celld cannot start on.
    corrupt_disks: HashSet<String>,
    /// Claims whose volumes are yet to be destroyed.
    doomed_disks: Vec<Key>,
    loads: HashMap<Key, Load>,
}

impl Nodes {
    /// Also gives the objects that register the metrics API.
    pub(crate) async fn start(client: Client) -> Result<(Self, serde_json::Value)> {
        let nodes = Self::default();
        for zone in ZONES {
            nodes.add_zone(&client, zone, NODES_IN_A_ZONE).await?;
        }
        tokio::spawn(heartbeat::run(client.clone(), nodes.clone()));
        let (pods, claims, disks) = (mirror(&client), mirror(&client), mirror(&client));
        let registration = metrics_server::start(nodes.clone(), pods.clone()).await?;
        let mut kubelet = Kubelet::new(client.clone(), nodes.clone(), pods, claims.clone());
        let volumes = Volumes { client, nodes: nodes.clone(), claims, disks };
        tokio::spawn(async move {
            loop {
                tokio::join!(kubelet.tick(), volumes.tick(), tokio::time::sleep(TICK));
            }
        });
        Ok((nodes, registration))
    }

    pub(crate) async fn add_zone(&self, client: &Client, zone: &str, count: usize) -> Result<()> {
        for name in (0..count).map(|index| format!("{zone}-{index}")) {
            heartbeat::register(client, &name).await?;
            self.0.lock().names.push(name);
        }
        Ok(())
    }

    /// Cuts a node off: no heartbeat, no Pod status, and no answer from its members.
    pub fn stop_node(&self, name: &str) {
        self.0.lock().stopped_nodes.insert(name.to_owned());
    }

    /// Brings a stopped node back.
    pub fn start_node(&self, name: &str) {
        self.0.lock().stopped_nodes.remove(name);
    }

    /// Makes celld exit, and keep exiting, in any Pod of this name.
    pub fn crash_member(&self, namespace: &str, pod: &str) {
        self.0.lock().crashing_pods.insert(key(namespace, pod));
    }

    /// Lets a crashing member start again.
    pub fn revive_member(&self, namespace: &str, pod: &str) {
        self.0.lock().crashing_pods.remove(&key(namespace, pod));
    }

    /// Destroys the volume behind a claim. Kubernetes then marks the claim Lost, and its member cannot run.
    pub fn lose_disk(&self, namespace: &str, claim: &str) {
        self.0.lock().doomed_disks.push(key(namespace, claim));
    }

    /// Makes celld exit at every start on the claim with this UID. On a fresh disk it runs.
    pub fn corrupt_disk(&self, claim_uid: &str) {
        self.0.lock().corrupt_disks.insert(claim_uid.to_owned());
    }

    /// Lets celld start on a corrupt disk again.
    pub fn mend_disk(&self, claim_uid: &str) {
        self.0.lock().corrupt_disks.remove(claim_uid);
    }

    /// Sets what the member in any Pod of this name reports.
    pub fn set_load(&self, namespace: &str, pod: &str, load: Load) {
        self.0.lock().loads.insert(key(namespace, pod), load);
    }

    fn load(&self, pod: &Key) -> Load {
        self.0.lock().loads.get(pod).copied().unwrap_or_default()
    }

    fn is_stopped(&self, node: &str) -> bool {
        self.0.lock().stopped_nodes.contains(node)
    }
}

fn key(namespace: &str, name: &str) -> Key {
    (namespace.to_owned(), name.to_owned())
}

fn zone_of(node: &str) -> &str {
    node.rsplit_once('-').map_or(node, |(zone, _)| zone)
}

/// A copy of every object of one kind, kept current by a watch.
fn mirror<K>(client: &Client) -> reflector::Store<K>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher(Api::<K>::all(client.clone()), watcher::Config::default()).default_backoff();
    tokio::spawn(reflector(writer, events).for_each(async |_| ()));
    store
}
