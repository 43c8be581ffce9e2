//! The scheduling rules that select nodes for the members and spread the members over hosts and zones.

use celld_sdk::{
    api::{
        CelldFleet,
        fleet::{self, Layout, PlacementMode},
        names,
    },
    k8s::api::core::v1::{
        Affinity, NodeAffinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm,
        PodAntiAffinity, PodSchedulingGate, Toleration, TopologySpreadConstraint, WeightedPodAffinityTerm,
    },
};

use crate::metadata;

pub fn affinity(fleet: &CelldFleet) -> Affinity {
    let one_of = |key: &str, values| NodeSelectorRequirement {
        key: key.to_owned(),
        operator: "In".to_owned(),
        values: Some(values),
    };
    let zones = &fleet.spec.placement.zones;
    let mut requirements = Vec::new();
    if !zones.is_empty() {
        requirements.push(one_of(names::ZONE_LABEL, zones.clone()));
    }
    requirements.push(one_of("kubernetes.io/os", vec!["linux".to_owned()]));
    let term = NodeSelectorTerm { match_expressions: Some(requirements), match_fields: None };
    let nodes = NodeAffinity {
        required_during_scheduling_ignored_during_execution: Some(NodeSelector { node_selector_terms: vec![term] }),
        ..Default::default()
    };
    Affinity { node_affinity: Some(nodes), pod_anti_affinity: Some(separate_hosts(fleet)), pod_affinity: None }
}

fn separate_hosts(fleet: &CelldFleet) -> PodAntiAffinity {
    let term = PodAffinityTerm {
        label_selector: Some(metadata::members(fleet)),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..Default::default()
    };
    let mut hosts = PodAntiAffinity::default();
    match fleet.spec.placement_mode() {
        PlacementMode::Strict => hosts.required_during_scheduling_ignored_during_execution = Some(vec![term]),
        PlacementMode::Relaxed => {
            let weighted = WeightedPodAffinityTerm { weight: 100, pod_affinity_term: term };
            hosts.preferred_during_scheduling_ignored_during_execution = Some(vec![weighted]);
        }
    }
    hosts
}

pub fn zone_spread(fleet: &CelldFleet) -> Option<Vec<TopologySpreadConstraint>> {
    let placement = &fleet.spec.placement;
    // A required spread would keep members off every node that has no zone.
    let strict = placement.mode == PlacementMode::Strict && !placement.zones.is_empty();
    // The operator assigns each Ordered member its zone when it removes the scheduling gate.
    if strict && fleet.layout() == Layout::Ordered {
        return None;
    }
    Some(vec![TopologySpreadConstraint {
        max_skew: 1,
        topology_key: names::ZONE_LABEL.to_owned(),
        label_selector: Some(metadata::members(fleet)),
        node_affinity_policy: Some("Honor".to_owned()),
        node_taints_policy: Some("Honor".to_owned()),
        when_unsatisfiable: if strict { "DoNotSchedule" } else { "ScheduleAnyway" }.to_owned(),
        min_domains: strict.then_some(placement.az_count),
        match_label_keys: None,
    }])
}

pub fn gates(fleet: &CelldFleet) -> Option<Vec<PodSchedulingGate>> {
    let is_gated = fleet.layout() == Layout::Ordered && !fleet.spec.placement.zones.is_empty();
    is_gated.then(|| vec![PodSchedulingGate { name: names::ZONE_GATE.to_owned() }])
}

pub fn tolerations(fleet: &CelldFleet) -> Option<Vec<Toleration>> {
    let convert = |fleet::Toleration { key, operator, value, effect, toleration_seconds }| Toleration {
        key: Some(key),
        operator,
        // The API server stores an empty value as no value.
        value: value.filter(|value| !value.is_empty()),
        effect,
        toleration_seconds,
    };
    let tolerations: Vec<_> = fleet.spec.tolerations.iter().cloned().map(convert).collect();
    if tolerations.is_empty() { None } else { Some(tolerations) }
}
