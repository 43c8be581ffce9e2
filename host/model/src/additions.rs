//! The parts of a fleet's objects that cannot take a member down when they are added: further DNS servers in the
//! NetworkPolicy, and the budget's `unhealthyPodEvictionPolicy`.
//!
//! The Go operator and the first release rendered neither. Adding them is no part of a rollout, so a fleet that is
//! unready gets them too, and its healing does not wait for them. Taking them away is a change like any other.

use celld_api::{address::NODE_DNS_NETWORKS, fleet::Part, names::NODE_LOCAL_DNS};
use serde_json::Value;

/// Returns true if this object of a fleet can have such additions. Evicting an unready member that has a disk can do harm.
pub fn can_have_additions(part: Part, has_disks: bool) -> bool {
    part == Part::NetworkPolicy || part == Part::DisruptionBudget && !has_disks
}

/// Takes the additions out of the spec of a NetworkPolicy or a budget. Whatever a plugin has added stays.
pub fn remove_additions(spec: &mut Value) {
    let rules = spec.get_mut("egress").and_then(Value::as_array_mut).into_iter().flatten();
    for peers in rules.filter_map(|rule| rule.get_mut("to")?.as_array_mut()) {
        // The built-in lists `kube-dns`, then NodeLocal DNSCache, and then the networks.
        let added = 1..2 + NODE_DNS_NETWORKS.len();
        if let Some([cache, networks @ ..]) = peers.get(added.clone())
            && cache["podSelector"]["matchLabels"]["k8s-app"] == NODE_LOCAL_DNS
            && networks.iter().zip(NODE_DNS_NETWORKS).all(|(peer, network)| peer["ipBlock"]["cidr"] == network)
        {
            peers.drain(added);
        }
    }
    if let Some(fields) = spec.as_object_mut() {
        fields.remove("unhealthyPodEvictionPolicy");
    }
}
