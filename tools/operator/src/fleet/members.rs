//! A fleet's members, each with its Pod, zone and disk.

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
    /// `Ready`, or what it is doing instead; none for a disk that has no Pod.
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
    // By length first, so that member 10 follows member 9.
    let mut entry = |name: String, fill: &mut dyn FnMut(&mut Member)| {
        fill(members.entry((name.len(), name.clone())).or_insert(Member { name, ..Member::default() }));
    };
    for pod in cluster.list_in_namespace::<Pod>(fleet, None)? {
        let facts = PodFacts::from(&pod);
        let mut statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        entry(pod.name_any(), &mut |member| {
            member.restarts = statuses.by_ref().map(|container| container.restart_count).sum();
            member.zone = facts
                .zone
                .clone()
                .or_else(|| pod.labels().get(ZONE_LABEL).cloned())
                .or_else(|| zone_of(cluster, facts.node.as_ref()?));
            (member.state, member.node) = (Some(state(&facts)), facts.node.clone());
        });
    }
    for claim in cluster.list_in_namespace::<PersistentVolumeClaim>(fleet, None)? {
        let (name, status) = (claim.name_any(), claim.status.clone().unwrap_or_default());
        let phase =
            if claim.metadata.deletion_timestamp.is_some() { Some("Terminating".to_owned()) } else { status.phase };
        let size = status.capacity.and_then(|mut capacity| capacity.remove("storage")).map(|size| size.0);
        let mut disk = Some(Disk { claim: name.clone(), phase: phase.unwrap_or_default(), size });
        entry(name.strip_prefix(&format!("{DATA_VOLUME}-")).unwrap_or(&name).to_owned(), &mut |member| {
            member.disk = disk.take();
        });
    }
    Ok(members.into_values().collect())
}

/// Many people may not read Nodes, and then see no zone.
fn zone_of(cluster: &ClusterClient, node: &str) -> Option<String> {
    cluster.request(Api::<Node>::all(cluster.client.clone()).get_metadata(node)).ok()?.labels().get(ZONE_LABEL).cloned()
}

fn state(pod: &PodFacts) -> String {
    let plain = [
        (pod.is_terminating(), "Terminating"),
        (pod.ready, "Ready"),
        (pod.gated, "SchedulingGated"),
        (pod.unschedulable.is_some(), "Unschedulable"),
    ];
    let known = plain.into_iter().find_map(|(holds, name)| holds.then_some(name));
    known.or(pod.waiting.first().map(String::as_str)).unwrap_or("NotReady").to_owned()
}
