//! The parts of a fleet's objects that cannot take a member down when they are added: further DNS servers in the
//! NetworkPolicy, and the budget's `unhealthyPodEvictionPolicy`.
//!
//! The Go operator and the first release rendered neither. Adding them is no part of a rollout, so a fleet that is
//! unready gets them too, and its healing does not wait for them. Taking them away is a change like any other.

use celld_api::fleet::Part;
use serde_json::Value;

/// Returns true if objects of this part can have such additions.
pub fn can_have_additions(part: Part) -> bool {
    matches!(part, Part::NetworkPolicy | Part::DisruptionBudget)
}

/// Takes the additions out of the spec of a NetworkPolicy or a budget.
pub fn remove_additions(spec: &mut Value) {
    // The second egress rule is the one for DNS, and its first peer is `kube-dns`.
    if let Some(servers) = spec.pointer_mut("/egress/1/to").and_then(Value::as_array_mut) {
        servers.truncate(1);
    }
    if let Some(fields) = spec.as_object_mut() {
        fields.remove("unhealthyPodEvictionPolicy");
    }
}
