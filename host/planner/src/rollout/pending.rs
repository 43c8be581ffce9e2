//! Explains in `status.rollout` why a fleet has not taken a change yet.

use celld_api::fleet::{RolloutReason, RolloutState};
use celld_model::WaitingFor;

use super::update::SkipReason;

/// A rollout state, with the reason and the message that explain it.
pub struct ExplainedState {
    pub state: RolloutState,
    pub reason: RolloutReason,
    pub message: String,
}

/// Explains why a fleet that could take its change must wait. `obstacle` is `None` if the fleet lacks only a slot.
/// `has_edit` is true if the change includes an owner's edit.
pub fn waiting(obstacle: Option<&WaitingFor>, has_edit: bool) -> ExplainedState {
    let (reason, message) = match obstacle {
        Some(WaitingFor::Halted(fleet)) => {
            let edit = if has_edit { ", and this fleet's own edit waits with it" } else { "" };
            let remedy = "restore the operator's configuration, or fix or pause that fleet";
            (RolloutReason::Halted, format!("The rollout is halted by the fleet {fleet}{edit}; {remedy}"))
        }
        Some(WaitingFor::Paused) => {
            (RolloutReason::Paused, "The rollout waits until rollout.paused is cleared".to_owned())
        }
        Some(WaitingFor::Wave(name)) => (RolloutReason::EarlierWave, format!("It waits for the wave {name}")),
        None => (
            RolloutReason::NoSlot,
            "The fleet waits for other fleets, because only rollout.maxConcurrent fleets change at once".to_owned(),
        ),
    };
    ExplainedState { state: RolloutState::Waiting, reason, message }
}

/// Explains why a fleet cannot take its change now.
pub fn skipped(why: SkipReason) -> ExplainedState {
    let (reason, condition) = match why {
        SkipReason::Paused => (RolloutReason::FleetPaused, "maintenance.paused is cleared"),
        SkipReason::Refused => (RolloutReason::ChangeRefused, "the change no longer blocks it"),
        SkipReason::Blocked => (RolloutReason::FleetBlocked, "it is no longer blocked"),
        SkipReason::NotReady => (RolloutReason::FleetNotReady, "every member is Ready"),
    };
    ExplainedState {
        state: RolloutState::Skipped,
        reason,
        message: format!("The fleet takes its change once {condition}"),
    }
}

/// Returns the state of a fleet that cannot be rendered, and so has no change to take.
pub fn unrendered() -> ExplainedState {
    let message = "The fleet is not valid, or cannot be rendered, so its objects stay as they are".to_owned();
    ExplainedState { state: RolloutState::Skipped, reason: RolloutReason::FleetBlocked, message }
}

/// Returns the state of a fleet whose new capacity plugin has yet to show that it works.
pub fn awaiting_first_call() -> ExplainedState {
    let message = "The fleet's new capacity plugin has not been called yet".to_owned();
    ExplainedState { state: RolloutState::Waiting, reason: RolloutReason::PluginNotCalled, message }
}
