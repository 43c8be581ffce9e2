//! Whether the others could take the load of the member that a removal would stop.

use celld_sdk::api::fleet::Capacity;

use crate::observation::{Member, amount};

/// Why a removal is not known to be safe. All of a member's load is assumed to land on one survivor.
pub fn doubt(policy: &Capacity, members: &[Member<'_>]) -> Option<String> {
    if let Some(stray) = members.iter().find(|member| !member.sample.controlled) {
        return Some(format!("the workload does not control {}", stray.sample.name));
    }
    if members.len() < 2 {
        return Some("no member would be left".to_owned());
    }
    let memory = |member: &Member<'_>| member.load.memory.max(member.runtime_memory);
    // A StatefulSet removes its highest ordinal; a Deployment may remove any Pod.
    let last = members.iter().filter_map(|member| member.sample.ordinal).max();
    members.iter().filter(|member| member.sample.ordinal == last).find_map(|victim| {
        let is_overloaded = |survivor: &&Member<'_>| {
            victim.load.cpu + survivor.load.cpu >= amount(policy.cpu_high_millicores)
                || memory(victim) + memory(survivor) >= amount(policy.memory_high_mib)
        };
        let survivor = members.iter().filter(|member| member.id != victim.id).find(is_overloaded)?;
        Some(format!("the load of {} could take {} past a high threshold", victim.sample.name, survivor.sample.name))
    })
}
