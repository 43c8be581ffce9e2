//! Simulated nodes, and the faults that a test can cause on them.

pub mod commands;
mod container;
mod durability;
mod heartbeat;
mod kubelet;
mod metrics_server;
mod stand_in;
mod store_client;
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

use self::{durability::Storage, kubelet::Kubelet, metrics_server::Registration, volumes::Volumes};
pub use self::{
    durability::{Bucket, PendingWrite},
    stand_in::{Load, serve_as_celld},
    store_client::{Variables, store_client},
    volumes::{PROVISIONER, volume_of},
};

/// The zones of the simulated nodes. Each zone has four nodes, named like `us-east-1a-0`.
pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
const NODES_IN_A_ZONE: usize = 4;
const TICK: Duration = Duration::from_millis(100);
/// A tick looks at every Pod. With thousands of Pods ticks are rarer, so that they leave the processor to others.
const TICK_PER_POD: Duration = Duration::from_micros(200);
/// How many requests the nodes make at once for one purpose. Each needs a connection to the API server.
const IN_FLIGHT: usize = 8;

/// A namespace and a name.
type Key = (String, String);

/// The handle by which a test acts on the nodes.
#[derive(Clone, Default)]
pub struct Nodes(Arc<Mutex<SharedState>>);

/// A fault that keeps a member from becoming Ready, on any disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodFault {
    /// celld exits at every start.
    Crashes,
    /// celld is killed for lack of memory at every start.
    OutOfMemory,
    /// celld stays unready after its next start. If it is Ready now, it stays so.
    SlowStart,
    /// The Secret of one of its volumes does not exist.
    MissingSecretVolume,
}

#[derive(Default)]
struct SharedState {
    names: Vec<String>,
    stopped_nodes: HashSet<String>,
    /// How far each node's clock is behind.
    slow_clocks: HashMap<String, Duration>,
    broken_pods: HashMap<Key, PodFault>,
    /// The names of the volumes that celld cannot start on.
    corrupt_disks: HashSet<String>,
    /// The names of the volumes that attach to no node.
    unattachable_disks: HashSet<String>,
    storage: Storage,
    /// The claims whose volumes are yet to be destroyed.
    disks_to_destroy: Vec<Key>,
    loads: HashMap<Key, Load>,
}

impl Nodes {
    /// Starts the simulated nodes. Also returns the objects that register the metrics API.
    pub(crate) async fn start(client: Client, heartbeat: Duration) -> Result<(Self, Registration)> {
        let nodes = Self::default();
        for zone in ZONES {
            nodes.add_zone(&client, zone, NODES_IN_A_ZONE).await?;
        }
        tokio::spawn(heartbeat::run(client.clone(), nodes.clone(), heartbeat));
        let pods = watch_all(&client);
        let claims = watch_all(&client);
        let disks = watch_all(&client);
        let registration = metrics_server::start(nodes.clone(), pods.clone()).await?;
        let mut kubelet = Kubelet::new(client.clone(), nodes.clone(), pods.clone(), claims.clone());
        let volumes = Volumes { client, nodes: nodes.clone(), claims, disks };
        tokio::spawn(async move {
            loop {
                let period = TICK.max(TICK_PER_POD * pods.len().try_into().unwrap_or(u32::MAX));
                tokio::join!(kubelet.tick(), volumes.tick(), tokio::time::sleep(period));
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

    /// Disconnects a node, so that it sends no heartbeat and no Pod status, and its members do not answer.
    pub fn stop_node(&self, name: &str) {
        self.0.lock().stopped_nodes.insert(name.to_owned());
    }

    /// Brings a stopped node back.
    pub fn start_node(&self, name: &str) {
        self.0.lock().stopped_nodes.remove(name);
    }

    /// Sets a node's clock back, so that the times in the status of its Pods are too early.
    pub fn set_clock_lag(&self, node: &str, lag: Duration) {
        self.0.lock().slow_clocks.insert(node.to_owned(), lag);
    }

    /// Makes celld exit, and keep exiting, in any Pod of this name.
    pub fn crash_member(&self, namespace: &str, pod: &str) {
        self.break_member(namespace, pod, PodFault::Crashes);
    }

    /// Keeps any Pod of this name from being Ready.
    pub fn break_member(&self, namespace: &str, pod: &str, fault: PodFault) {
        self.0.lock().broken_pods.insert(key(namespace, pod), fault);
    }

    /// Lets a crashing or broken member become Ready again.
    pub fn fix_member(&self, namespace: &str, pod: &str) {
        self.0.lock().broken_pods.remove(&key(namespace, pod));
    }

    /// Destroys the volume behind a claim. Kubernetes then marks the claim Lost, and its member cannot run.
    pub fn lose_disk(&self, namespace: &str, claim: &str) {
        self.0.lock().disks_to_destroy.push(key(namespace, claim));
    }

    /// Makes celld exit at every start on the PersistentVolume of this name. On a fresh disk it runs.
    pub fn corrupt_disk(&self, volume: &str) {
        self.0.lock().corrupt_disks.insert(volume.to_owned());
    }

    /// Makes the PersistentVolume of this name fail to attach.
    pub fn detach_disk(&self, volume: &str) {
        self.0.lock().unattachable_disks.insert(volume.to_owned());
    }

    /// Lets celld start on a corrupt or unattachable disk again.
    pub fn fix_disk(&self, volume: &str) {
        let mut shared = self.0.lock();
        shared.corrupt_disks.remove(volume);
        shared.unattachable_disks.remove(volume);
    }

    /// Returns true if the PersistentVolume of this name has been deleted, and its data with it.
    pub fn is_disk_deleted(&self, volume: &str) -> bool {
        self.0.lock().storage.deleted_disks.contains(volume)
    }

    /// Sends one write to a member of the fleet with this `CELLD_BUCKET`. Returns true if the write is acknowledged.
    pub fn write(&self, bucket: &str) -> bool {
        self.0.lock().storage.write(bucket)
    }

    /// Starts or ends an outage of the bucket with this `CELLD_BUCKET`.
    pub fn set_bucket_down(&self, bucket: &str, is_down: bool) {
        self.0.lock().storage.set_bucket_down(bucket, is_down);
    }

    /// Returns what has been written to the bucket with this `CELLD_BUCKET`.
    pub fn bucket(&self, bucket: &str) -> Bucket {
        self.0.lock().storage.bucket(bucket).clone()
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

/// Returns a store of every object of one kind, which a watch keeps current.
fn watch_all<K>(client: &Client) -> reflector::Store<K>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher(Api::<K>::all(client.clone()), watcher::Config::default()).default_backoff();
    tokio::spawn(reflector(writer, events).for_each(async |_| ()));
    store
}
