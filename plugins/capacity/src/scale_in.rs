//! Checks whether the remaining members could take the load of the member that a scale-in would remove.

use celld_sdk::api::fleet::Capacity;

use crate::observation::{Member, amount};

/// Returns the reason why a removal is not known to be safe, or `None` if it is safe. The check assumes that all of the
/// removed member's load moves to one remaining member.
pub fn risk(policy: &Capacity, members: &[Member<'_>]) -> Option<String> {
    if let Some(uncontrolled) = members.iter().find(|member| !member.sample.controlled) {
        return Some(format!("the workload does not control {}", uncontrolled.sample.name));
    }
    if members.len() < 2 {
        return Some("no member would be left".to_owned());
    }
    let memory = |member: &Member<'_>| member.load.memory.max(member.runtime_memory);
    // A StatefulSet removes its highest ordinal; a Deployment may remove any Pod.
    let last = members.iter().filter_map(|member| member.sample.ordinal).max();
    members.iter().filter(|member| member.sample.ordinal == last).find_map(|removed| {
        let is_overloaded = |remaining: &&Member<'_>| {
            removed.load.cpu + remaining.load.cpu >= amount(policy.cpu_high_millicores)
                || memory(removed) + memory(remaining) >= amount(policy.memory_high_mib)
        };
        let remaining = members.iter().filter(|member| member.id != removed.id).find(is_overloaded)?;
        Some(format!("the load of {} could take {} past a high threshold", removed.sample.name, remaining.sample.name))
    })
}
