//! Builds the Events that announce a change of a fleet's conditions.

use celld_api::{
    Reason,
    fleet::{Condition, ConditionStatus, ConditionType, ExpansionReason, FleetStatus, PolicyReason},
};
use celld_events::Event;
use celld_model::Outcome;

/// Returns the Events to publish when the old status is replaced by the new one.
pub fn for_change(outcome: &Outcome, old: &FleetStatus, new: &FleetStatus) -> impl Iterator<Item = Event> + use<> {
    [reason_event(outcome, old, new), plugin_event(old, new), expansion_event(old, new)].into_iter().flatten()
}

/// Returns an Event if the reason that the fleet's main conditions share has changed.
fn reason_event(outcome: &Outcome, old: &FleetStatus, new: &FleetStatus) -> Option<Event> {
    let blocked = new.condition(ConditionType::Blocked)?;
    let has_changed = old
        .condition(ConditionType::Blocked)
        .is_none_or(|old| old.status != blocked.status || old.reason != blocked.reason);
    let new_event = if blocked.status == ConditionStatus::True { Event::warning } else { Event::normal };
    has_changed.then(|| new_event(outcome.reason, &outcome.message))
}

/// Returns a Warning if a plugin has begun to fail, or if the guard has begun to warn of one.
fn plugin_event(old: &FleetStatus, new: &FleetStatus) -> Option<Event> {
    let condition = new.condition(ConditionType::PolicyReady)?;
    let has_new_failure = new.policies.iter().any(|policy| policy.state.is_failure() && !old.policies.contains(policy));
    let is_warned = |condition: &Condition| condition.has_reason(PolicyReason::GuardWarning);
    let has_new_warning = is_warned(condition) && !old.condition(ConditionType::PolicyReady).is_some_and(is_warned);
    let reason = PolicyReason::parse(&condition.reason)?;
    (has_new_failure || has_new_warning).then(|| Event::warning(reason, &condition.message))
}

/// Returns an Event if the expansion of the disks has begun, ended or failed.
fn expansion_event(old: &FleetStatus, new: &FleetStatus) -> Option<Event> {
    let condition = new.condition(ConditionType::DisksExpanded)?;
    if old.condition(ConditionType::DisksExpanded).is_some_and(|old| old.reason == condition.reason) {
        return None;
    }
    Some(match ExpansionReason::parse(&condition.reason)? {
        reason @ (ExpansionReason::Expanding | ExpansionReason::Expanded) => Event::normal(reason, &condition.message),
        reason => Event::warning(reason, &condition.message),
    })
}
