//! Decides who controls a fleet's replica count: its spec, a person, or the capacity plugin.

use celld_api::{
    Reason,
    fleet::{Capacity, CapacityMode, CapacityReason},
};
use celld_model::Observed;

use super::history::{CapacityHistory, StoredHistory};

/// Who controls the replica count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaSource {
    /// The count follows `spec.replicas`, because the fleet has no `spec.capacity` or its mode is External.
    Spec,
    /// A person has set this count, and the capacity plugin waits until the workload has it.
    Manual(i32),
    /// The capacity plugin controls the count.
    Policy,
}

/// Who controls a fleet's replica count, with the capacity history that shows it.
pub struct ReplicaControl {
    /// Who controls the count now.
    pub source: ReplicaSource,
    /// The capacity history as it should now be stored, or `None` if the fleet needs no history.
    pub history: Option<CapacityHistory>,
}

impl ReplicaControl {
    /// Works out who controls the count. `applied` is the workload's replica count.
    pub fn of(observed: &Observed, applied: i32) -> Self {
        let spec = &observed.fleet.spec;
        let stored = StoredHistory::of(observed).history;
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

/// Returns the history for a fleet that has none stored. If the fleet's status shows that the capacity plugin
/// controlled the count, the history was lost with the reservation, and `spec.replicas` is not a new manual count.
fn history_after_loss(observed: &Observed, applied: i32) -> CapacityHistory {
    let fleet = &observed.fleet;
    let Some(status) = &fleet.status else { return CapacityHistory::default() };
    let reason = status.capacity.as_ref().and_then(|capacity| capacity.reason.as_deref());
    let was_in_charge = reason.is_some_and(|reason| {
        !matches!(CapacityReason::parse(reason), Some(CapacityReason::ManualOverride | CapacityReason::ExternalOwner))
    });
    // An edit that the status does not reflect yet may have changed `replicas`. Following it is safe if it adds
    // members.
    let may_be_manual_growth =
        Some(status.observed_generation) != fleet.metadata.generation && fleet.spec.replicas > applied;
    if was_in_charge && !may_be_manual_growth {
        CapacityHistory::resumed(fleet.spec.replicas, observed.now)
    } else {
        CapacityHistory::default()
    }
}

/// Returns the fleet's `spec.capacity`, unless its mode is External.
pub fn active_policy(observed: &Observed) -> Option<&Capacity> {
    observed.fleet.spec.capacity.as_ref().filter(|policy| policy.mode != CapacityMode::External)
}
