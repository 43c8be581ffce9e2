//! Chooses the capacity and healing plugins that serve a fleet while a new configuration rolls out.

use celld_api::fleet::RolloutStatus;
use celld_catalog::Policies;
use celld_model::{Observed, PolicySource};
use celld_policy::capacity_and_healing_digest;

/// Returns the plugins that serve a fleet, and records their source in its rollout permit. A fleet keeps its earlier
/// capacity and healing plugins until its wave opens. `earlier` has the plugins that each earlier configuration selects
/// for the fleet.
pub fn choose_plugins_and_update_permit(
    observed: &mut Observed,
    current: Policies,
    earlier: impl IntoIterator<Item = Policies>,
) -> Policies {
    let Some(RolloutStatus { state: rollout_state, record, .. }) = observed.rollout_status() else {
        return current;
    };
    if capacity_and_healing_digest(&current) == record.deciders {
        return current;
    }
    let serving =
        earlier.into_iter().enumerate().find(|(_, policies)| capacity_and_healing_digest(policies) == record.deciders);
    let Some((index, Policies { capacity, healing, automatic_scale_in, .. })) = serving else { return current };
    let is_revert = capacity_and_healing_digest(&current) == record.previous_deciders;
    if observed.permit.obstacle(is_revert).is_none() || rollout_state.halts() {
        observed.permit.policy_source = PolicySource::Swapping;
        return current;
    }
    observed.permit.policy_source = PolicySource::Earlier(index);
    Policies { capacity, healing, automatic_scale_in, ..current }
}
