//! The Node objects and their Leases. The real node controller notices when a heartbeat stops.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use kube::{
    Api, Client,
    api::{Patch, PatchParams, PostParams},
    runtime::reflector::{ObjectRef, Store},
};
use serde_json::{Value, json};

use super::{IN_FLIGHT, Nodes, zone_of};

pub async fn register(client: &Client, name: &str) -> Result<()> {
    let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": zone_of(name)});
    let node = serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}, "status": healthy()}))?;
    Ok(Api::<Node>::all(client.clone()).create(&PostParams::default(), &node).await.map(drop)?)
}

pub async fn run(client: Client, nodes: Nodes, period: Duration) {
    let stored = super::watch_all::<Node>(&client);
    loop {
        let mut names = nodes.0.lock().names.clone();
        names.retain(|name| !nodes.is_stopped(name));
        // One after another, the heartbeats of a large cluster on a busy machine would outlast the grace period.
        stream::iter(names).for_each_concurrent(IN_FLIGHT, |name| send_heartbeat(&client, &stored, name)).await;
        tokio::time::sleep(period).await;
    }
}

async fn send_heartbeat(client: &Client, stored: &Store<Node>, name: String) {
    let spec =
        json!({"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", Timestamp::now())});
    let lease =
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec});
    let leases = Api::<Lease>::namespaced(client.clone(), "kube-node-lease");
    let _ = leases.patch(&name, &PatchParams::apply("kubelet"), &Patch::Apply(lease)).await;
    // The node controller may have marked the node as lost, in which case the node reports itself healthy again.
    if stored
        .get(&ObjectRef::new(&name))
        .is_some_and(|node| json!(node.status)["conditions"].to_string().contains("Unknown"))
    {
        let status = Patch::Merge(json!({"status": healthy()}));
        let _ = Api::<Node>::all(client.clone()).patch_status(&name, &PatchParams::default(), &status).await;
    }
}

fn healthy() -> Value {
    // Nothing really runs, so the capacity can be large enough for any test.
    let capacity = json!({"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "1000"});
    let now = format!("{:.0}", Timestamp::now());
    let ready = json!({"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now, "lastTransitionTime": now});
    json!({"capacity": capacity, "allocatable": capacity, "conditions": [ready]})
}
