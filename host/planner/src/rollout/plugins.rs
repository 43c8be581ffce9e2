//! Which capacity and healing plugins serve a fleet while a new configuration rolls out.

use celld_api::fleet::RolloutStatus;
use celld_catalog::Policies;
use celld_model::{Observed, PolicySource};
use celld_policy::capacity_and_healing_digest;

/// Keeps a fleet on its earlier capacity and healing plugins until its wave opens. `earlier` has what each earlier
/// configuration would give it.
pub fn choose(observed: &mut Observed, current: Policies, earlier: impl IntoIterator<Item = Policies>) -> Policies {
    let Some(RolloutStatus { state: rollout_state, record, .. }) = observed.rollout_status() else {
        return current;
    };
    if capacity_and_healing_digest(&current) == record.deciders {
        return current;
    }
    let serving =
        earlier.into_iter().enumerate().find(|(_, policies)| capacity_and_healing_digest(policies) == record.deciders);
    let Some((index, Policies { capacity, healing, automatic_scale_in, .. })) = serving else { return current };
    if observed.permit.blocked_by.is_none() || rollout_state.halts() {
        observed.permit.policy_source = PolicySource::Swapping;
        return current;
    }
    observed.permit.policy_source = PolicySource::Earlier(index);
    Policies { capacity, healing, automatic_scale_in, ..current }
}
