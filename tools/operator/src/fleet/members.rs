//! Reads a fleet's members, each with its Pod, zone and disk.

use std::collections::BTreeMap;

use celld_api::{
    CelldFleet,
    names::{DATA_VOLUME, ZONE_LABEL},
};
use celld_model::facts::PodFacts;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod};
use kube::{Api, ResourceExt};
use serde::Serialize;

use crate::client::ClusterClient;

#[derive(Default, Serialize)]
pub struct Member {
    pub name: String,
    /// The Pod's state, such as `Ready` or `Terminating`. It is `None` for a disk that has no Pod.
    pub state: Option<String>,
    pub node: Option<String>,
    pub zone: Option<String>,
    pub restarts: i32,
    pub disk: Option<Disk>,
}

#[derive(Serialize)]
pub struct Disk {
    pub claim: String,
    pub phase: String,
    pub size: Option<String>,
}

pub fn read(cluster: &ClusterClient, fleet: &CelldFleet) -> anyhow::Result<Vec<Member>> {
    let mut members = BTreeMap::new();
    for pod in cluster.list_in_namespace::<Pod>(fleet, None)? {
        let facts = PodFacts::from(&pod);
        let statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        let member = entry(&mut members, pod.name_any());
        member.restarts = statuses.map(|container| container.restart_count).sum();
        member.zone = facts
            .zone
            .clone()
            .or_else(|| pod.labels().get(ZONE_LABEL).cloned())
            .or_else(|| zone_of(cluster, facts.node.as_ref()?));
        member.state = Some(state(&facts));
        member.node.clone_from(&facts.node);
    }
    for claim in cluster.list_in_namespace::<PersistentVolumeClaim>(fleet, None)? {
        let name = claim.name_any();
        let status = claim.status.clone().unwrap_or_default();
        let phase =
            if claim.metadata.deletion_timestamp.is_some() { Some("Terminating".to_owned()) } else { status.phase };
        let size = status.capacity.and_then(|mut capacity| capacity.remove("storage")).map(|size| size.0);
        let member_name = name.strip_prefix(&format!("{DATA_VOLUME}-")).unwrap_or(&name).to_owned();
        entry(&mut members, member_name).disk = Some(Disk { claim: name, phase: phase.unwrap_or_default(), size });
    }
    Ok(members.into_values().collect())
}

/// Returns the member with this name, and adds it if it is missing. The key starts with the length of the name, so that
/// member 10 sorts after member 9.
fn entry(members: &mut BTreeMap<(usize, String), Member>, name: String) -> &mut Member {
    members.entry((name.len(), name.clone())).or_insert(Member { name, ..Member::default() })
}

/// Returns the zone of a node. Many users are not allowed to read Nodes, and they see no zone.
fn zone_of(cluster: &ClusterClient, node: &str) -> Option<String> {
    cluster.request(Api::<Node>::all(cluster.client.clone()).get_metadata(node)).ok()?.labels().get(ZONE_LABEL).cloned()
}

fn state(pod: &PodFacts) -> String {
    let state = if pod.is_terminating() {
        "Terminating"
    } else if pod.ready {
        "Ready"
    } else if pod.gated {
        "SchedulingGated"
    } else if pod.unschedulable.is_some() {
        "Unschedulable"
    } else {
        pod.waiting.first().map_or("NotReady", String::as_str)
    };
    state.to_owned()
}
