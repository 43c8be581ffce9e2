//! The Node objects and their Leases. The real node controller notices when a heartbeat stops.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use kube::{
    Api, Client,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use super::{Nodes, zone_of};

const PERIOD: Duration = Duration::from_secs(3);

pub async fn register(client: &Client, name: &str) -> Result<()> {
    let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": zone_of(name)});
    let node = serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}, "status": healthy()}))?;
    Ok(Api::<Node>::all(client.clone()).create(&PostParams::default(), &node).await.map(drop)?)
}

pub async fn run(client: Client, nodes: Nodes) {
    let (statuses, leases) = (Api::<Node>::all(client.clone()), Api::<Lease>::namespaced(client, "kube-node-lease"));
    let mut silent = HashSet::new();
    loop {
        let names = nodes.0.lock().names.clone();
        for name in names {
            if nodes.is_stopped(&name) {
                silent.insert(name);
                continue;
            }
            let spec = json!({"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", Timestamp::now())});
            let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec});
            // After a beat that failed, the node may have been marked as lost.
            if leases.patch(&name, &PatchParams::apply("kubelet"), &Patch::Apply(lease)).await.is_err() {
                silent.insert(name.clone());
            }
            let recovery = Patch::Merge(json!({"status": healthy()}));
            if silent.contains(&name) && statuses.patch_status(&name, &PatchParams::default(), &recovery).await.is_ok()
            {
                silent.remove(&name);
            }
        }
        tokio::time::sleep(PERIOD).await;
    }
}

fn healthy() -> Value {
    // Room for any test, as nothing really runs.
    let room = json!({"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "1000"});
    let now = format!("{:.0}", Timestamp::now());
    let ready = json!({"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now, "lastTransitionTime": now});
    json!({"capacity": room, "allocatable": room, "conditions": [ready]})
}
