//! Whose change a new rendering is, and whether the fleet may take it now.

use celld_api::fleet::{RolloutRecord, RolloutState, RolloutStatus};
use celld_compat::leftovers;
use celld_model::{BlockedBy, FleetState, Observed, facts::Child};
use celld_policy::change_source;
use celld_policy::{ChangeSource, RenderRevision};

/// Whether a fleet's objects may be brought to a rendering.
pub enum UpdateDecision {
    /// They may.
    Allow,
    /// They may once this is stored, so that a later operator knows that the slot is taken.
    ClaimSlot(Box<RolloutStatus>),
    /// The live objects count as desired.
    Wait,
}

pub fn decide_update(state: &FleetState, revision: &RenderRevision) -> UpdateDecision {
    let (permit, source, old) = (&state.observed.permit, change_source(state, revision), current(&state.observed));
    let is_ready = state.observed.workload().is_some_and(Child::is_rolled_out);
    let is_revert = revision.renderer == old.record.previous;
    if source == ChangeSource::Fleet || old.state.halts() || old.state.holds_a_slot() && is_revert {
        UpdateDecision::Allow
    } else if matches!(permit.blocked_by, Some(BlockedBy::Halted(_))) {
        UpdateDecision::Wait
    } else if source == ChangeSource::Both
        || !is_ready && (is_revert || !old.record.proven && !old.state.holds_a_slot())
    {
        // A fleet that is unready under its pipeline may be waiting for just this correction.
        UpdateDecision::Allow
    } else if permit.has_slot && permit.blocked_by.is_none() && is_ready {
        let mut record = RolloutRecord { proven: false, changed: true, ..old.record };
        revision.write_to(&mut record);
        UpdateDecision::ClaimSlot(Box::new(RolloutStatus {
            state: RolloutState::Rolling,
            wave: permit.wave.clone(),
            since: Some(format!("{:.0}", state.observed.now)),
            configuration: Some(permit.configuration.clone()),
            record,
            ..Default::default()
        }))
    } else {
        UpdateDecision::Wait
    }
}

/// A fleet that has run under another operator has proven its objects, unless that left restarts to its launcher: such
/// a fleet may be stuck until it has the plain template.
pub fn current(observed: &Observed) -> RolloutStatus {
    observed.rollout_status().cloned().unwrap_or_else(|| {
        let proven = observed.fleet.status.as_ref().is_some_and(|status| status.applied_replicas > 0)
            && observed.workload().is_none_or(|workload| !leftovers::uses_launcher(&workload.spec.read()));
        RolloutStatus { record: RolloutRecord { proven, ..Default::default() }, ..Default::default() }
    })
}
