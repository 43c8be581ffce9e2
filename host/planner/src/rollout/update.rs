//! Decides whether a fleet's objects may be updated to a new rendering now, and so whether its members restart.

use celld_api::fleet::{RolloutRecord, RolloutState, RolloutStatus};
use celld_compat::leftovers;
use celld_model::{Observed, RolloutPermit, WaitingFor, facts::Child};
use celld_policy::{ChangeSource, RenderDigests, change_source};

/// What the rollout lets a fleet do with a rendering that differs from its live objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateDecision {
    /// The objects may be updated.
    Allow,
    /// The fleet must first store in its status that it has a slot, and may then update its objects. The slot then
    /// stays taken if the operator restarts.
    TakeSlot,
    /// The live objects are left as they are, even if they have drifted.
    Wait,
}

/// The facts that the rules read about one fleet and its new rendering. `celld-operator plan` builds one too.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct PendingUpdate {
    /// Whether the fleet's owner, the platform or both caused the new rendering.
    pub source: ChangeSource,
    /// The state in the fleet's stored `status.rollout`.
    pub state: RolloutState,
    /// True if the rendering comes from the pipeline that the fleet had before its last change.
    pub is_revert: bool,
    /// True if every member has been Ready under the pipeline that the fleet has now.
    pub is_proven: bool,
    /// True if every member is Ready on the current template.
    pub is_ready: bool,
    /// True if the fleet has `maintenance.paused`.
    pub is_paused: bool,
    /// True if every member has been stopped, and they should start again on an image that the workload does not have yet.
    pub is_down_for_upgrade: bool,
}

impl PendingUpdate {
    /// Gathers the facts for this rendering of an observed fleet.
    pub fn of(observed: &Observed, digests: &RenderDigests) -> Self {
        let stored = stored_or_initial_status(observed);
        Self {
            source: change_source(observed, digests),
            state: stored.state,
            is_revert: digests.renderer == stored.record.previous,
            is_proven: stored.record.proven,
            is_ready: observed.workload().is_some_and(Child::is_rolled_out),
            is_paused: observed.fleet.is_paused(),
            is_down_for_upgrade: observed.is_waiting_to_start()
                && observed.workload().is_some_and(|workload| !workload.has_image_of(&observed.fleet)),
        }
    }

    /// Applies the rules in order. The first one that fits decides.
    pub fn decide(&self, permit: &RolloutPermit) -> UpdateDecision {
        // An edit under the same pipeline, or the repair of drift, is no part of a rollout.
        if self.source == ChangeSource::Fleet {
            return UpdateDecision::Allow;
        }
        // The members cannot start until the workload has the new image, so the fleet would never become Ready.
        if self.is_down_for_upgrade {
            return UpdateDecision::Allow;
        }
        // A fleet that halts the rollout takes any further change, since that may be the fix.
        if self.state.halts() {
            return UpdateDecision::Allow;
        }
        // A fleet that has a slot may go back to its previous pipeline.
        if self.state.holds_a_slot() && self.is_revert {
            return UpdateDecision::Allow;
        }
        // While another fleet halts the rollout, this fleet does not get the new pipeline, even with an edit. A halt is
        // no obstacle to a revert.
        let obstacle = permit.obstacle(self.is_revert);
        if matches!(obstacle, Some(WaitingFor::Halted(_))) {
            return UpdateDecision::Wait;
        }
        // An owner's edit does not wait for a slot. The old pipeline is no longer used, so the edit brings the new
        // pipeline's changes with it.
        if self.source == ChangeSource::Both {
            return UpdateDecision::Allow;
        }
        if !self.is_ready {
            // The change may be the fix for an unready fleet, if the change is a revert or the fleet has never been
            // Ready under its pipeline. Any other unready fleet waits, because a restart could make it worse.
            let has_never_worked = !self.is_proven && !self.state.holds_a_slot();
            return if self.is_revert || has_never_worked { UpdateDecision::Allow } else { UpdateDecision::Wait };
        }
        if permit.is_slot_reserved && obstacle.is_none() { UpdateDecision::TakeSlot } else { UpdateDecision::Wait }
    }

    /// Returns the reason why the rollout skips a fleet that has not taken the update, or `None` if the fleet only
    /// waits for its rollout permit to allow the update. `is_blocked` is the fleet's `Blocked` condition.
    pub fn skip_reason(&self, is_blocked: bool) -> Option<SkipReason> {
        if self.is_paused {
            Some(SkipReason::Paused)
        } else if is_blocked {
            Some(SkipReason::Blocked)
        } else if !self.is_ready && self.source == ChangeSource::Platform {
            Some(SkipReason::NotReady)
        } else {
            None
        }
    }
}

/// Why a fleet cannot take a change now. Such a fleet takes no slot, and holds up no wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// The fleet has `maintenance.paused`.
    Paused,
    /// Validation or the API server refuses the fleet under the new configuration.
    Refused,
    /// Something else blocks the fleet.
    Blocked,
    /// Not every member is Ready.
    NotReady,
}

/// Decides whether the fleet's rollout permit allows an update to this rendering.
pub fn decide_update(observed: &Observed, digests: &RenderDigests) -> UpdateDecision {
    PendingUpdate::of(observed, digests).decide(&observed.permit)
}

/// Returns the `status.rollout` by which a fleet takes a slot for this rendering.
pub fn status_with_slot(observed: &Observed, digests: &RenderDigests) -> RolloutStatus {
    let mut record = RolloutRecord { proven: false, changed: true, ..stored_or_initial_status(observed).record };
    digests.write_to(&mut record);
    record.began_with_revert = PendingUpdate::of(observed, digests).is_revert;
    record.moved_to_earlier_wave = observed.permit.moved_to_earlier_wave;
    record.render_failed_under.clear();
    RolloutStatus {
        state: RolloutState::Rolling,
        wave: observed.permit.wave.clone(),
        since: Some(observed.now.into()),
        configuration: Some(observed.permit.configuration.clone()),
        record,
        ..RolloutStatus::default()
    }
}

/// Returns `status.rollout`, or an initial value if the fleet has none.
pub fn stored_or_initial_status(observed: &Observed) -> RolloutStatus {
    if let Some(stored) = observed.rollout_status() {
        return RolloutStatus { configuration: observed.last_configuration().cloned(), ..stored.clone() };
    }
    let workload_spec = observed.workload().map(|workload| workload.spec.read());
    let proven = leftovers::has_worked(&observed.fleet, workload_spec.as_ref());
    RolloutStatus { record: RolloutRecord { proven, ..RolloutRecord::default() }, ..RolloutStatus::default() }
}
