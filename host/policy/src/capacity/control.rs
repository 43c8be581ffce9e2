//! Who chooses a fleet's count: its spec, a person, or the capacity plugin.

use celld_api::{
    Reason,
    fleet::{Capacity, CapacityMode, CapacityReason},
};
use celld_model::Observed;

use super::history::{CapacityHistory, StoredHistory};

/// Who is in charge of the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaSource {
    /// There is no policy, or it is External: the count follows `spec.replicas`.
    Spec,
    /// A person has set this count, and the policy waits until it is reached.
    Manual(i32),
    Policy,
}

/// The record as it should now be, and what follows from it.
pub struct ReplicaControl {
    pub source: ReplicaSource,
    pub history: Option<CapacityHistory>,
}

impl ReplicaControl {
    pub fn of(observed: &Observed, applied: i32) -> Self {
        let (spec, stored) = (&observed.fleet.spec, StoredHistory::of(observed).history);
        if active_policy(observed).is_none() {
            return Self { source: ReplicaSource::Spec, history: stored.map(CapacityHistory::suspended) };
        }
        let history = stored.unwrap_or_else(|| history_after_loss(observed, applied)).following(spec.replicas, applied);
        Self {
            source: history.manual_target().map_or(ReplicaSource::Policy, ReplicaSource::Manual),
            history: Some(history),
        }
    }
}

/// The record for a fleet that has none. If its status shows that a policy was in charge, the record has been lost with
/// the reservation, and `spec.replicas` is not a new manual count.
fn history_after_loss(observed: &Observed, applied: i32) -> CapacityHistory {
    let fleet = &observed.fleet;
    let Some(status) = &fleet.status else { return CapacityHistory::default() };
    let reason = status.capacity.as_ref().and_then(|capacity| capacity.reason.as_deref());
    let was_in_charge = reason.is_some_and(|reason| {
        !matches!(CapacityReason::parse(reason), Some(CapacityReason::ManualOverride | CapacityReason::ExternalOwner))
    });
    // An edit that the status has not answered may be one of `replicas`. Following it is safe if it adds members.
    let may_be_manual_growth =
        Some(status.observed_generation) != fleet.metadata.generation && fleet.spec.replicas > applied;
    if was_in_charge && !may_be_manual_growth {
        CapacityHistory::resumed(fleet.spec.replicas, observed.now)
    } else {
        CapacityHistory::default()
    }
}

/// The fleet's `spec.capacity`, unless its mode is External.
pub fn active_policy(observed: &Observed) -> Option<&Capacity> {
    observed.fleet.spec.capacity.as_ref().filter(|policy| policy.mode != CapacityMode::External)
}
