//! Works out a fleet's `status.rollout` at the end of a reconcile: what it has taken, and what it still waits for.
//!
//! This file finds the inputs of the state machine in `machine.rs`.

use std::time::Duration;

use celld_api::{
    Time,
    fleet::{ConditionType, EventReason, FleetReason, Part, RolloutReason, RolloutState, RolloutStatus},
};
use celld_events::Event;
use celld_model::{FleetState, Observed, Outcome, PolicySource, RolloutPermit, Target, facts::Child};
use celld_policy::{ChangeSource, PolicyResults, RenderDigests};
use celld_sandbox::Role;
use jiff::{SignedDuration, Timestamp};

use super::{
    machine::{Input, Phase},
    pending::{self, ExplainedState},
    update::{PendingUpdate, SkipReason, UpdateDecision, stored_or_initial_status},
};

/// A fleet keeps its slot for at least this long, so that probes have time to fail even after a change that restarts
/// nothing, such as one to a NetworkPolicy.
const MIN_SLOT_TIME: Duration = Duration::from_secs(10);

/// The result of [`assess`]: the new `status.rollout`, and the Event for a change of its state.
pub struct Progress {
    pub status: RolloutStatus,
    /// The next soak or deadline ends at this time.
    pub wake_at: Option<Timestamp>,
    pub event: Option<Event>,
}

pub fn assess(state: &FleetState, results: &PolicyResults, outcome: &Outcome) -> Progress {
    let stored = stored_or_initial_status(&state.observed);
    let mut tracker = Tracker {
        state,
        observed: &state.observed,
        results,
        phase: Phase::of(&stored),
        status: stored.clone(),
        wake_at: None,
    };

    let pending_objects = match &results.digests {
        Some(digests) => tracker.track_objects(digests, outcome),
        None => tracker.track_unrendered(),
    };
    let pending_objects = match pending_objects {
        Some(skipped)
            if skipped.reason == RolloutReason::FleetBlocked && is_change_refused(state, &stored, outcome) =>
        {
            Some(pending::skipped(SkipReason::Refused))
        }
        other => other,
    };
    let pending_plugins = tracker.track_plugins();
    while let Some(input) = tracker.next_input() {
        tracker.transition(input);
    }

    // A fleet that has a slot shows its phase, since the schedule counts slots by that. Any other fleet shows `Waiting`
    // or `Skipped` if it has a pending change, even while it still soaks after its last change.
    let explained =
        if tracker.phase.holds_a_slot() { tracker.explain_stall() } else { pending_objects.or(pending_plugins) };
    let Tracker { phase, mut status, wake_at, .. } = tracker;
    status.state = explained.as_ref().map_or(phase.state(), |explained| explained.state);
    status.reason = explained.as_ref().map(|explained| explained.reason.to_string());
    status.message = explained.map(|explained| explained.message);
    status.wave.clone_from(&state.observed.permit.wave);
    status.record.moved_to_earlier_wave = state.observed.permit.moved_to_earlier_wave;
    if phase == Phase::Current {
        status.since = None;
        status.record.changed = false;
    }
    if status.state == RolloutState::Current {
        status.record.swapped = false;
    }
    Progress { event: event(stored.state, &status), status, wake_at }
}

/// Returns true if a fleet that is skipped as blocked is blocked by the new configuration.
fn is_change_refused(state: &FleetState, stored: &RolloutStatus, outcome: &Outcome) -> bool {
    if let Some(target) = state.scratch.refusals.keys().next() {
        return matches!(target, Target::Part(_));
    }
    if !matches!(outcome.reason, FleetReason::InvalidConfiguration | FleetReason::InfrastructureBlocked) {
        return false;
    }
    let fleet = &state.observed.fleet;
    let Some(old) = &fleet.status else { return false };
    let had_this_reason =
        old.condition(ConditionType::Blocked).is_some_and(|blocked| blocked.has_reason(outcome.reason));
    if had_this_reason {
        return stored.reason.as_deref() == Some(RolloutReason::ChangeRefused.as_ref());
    }
    let is_new_configuration =
        stored.configuration.is_some() && !stored.is_for_configuration(&state.observed.permit.configuration);
    is_new_configuration && Some(old.observed_generation) == fleet.metadata.generation
}

struct Tracker<'a> {
    state: &'a FleetState,
    observed: &'a Observed,
    results: &'a PolicyResults,
    phase: Phase,
    /// The status that is being built. Its `since` is the start of the phase.
    status: RolloutStatus,
    wake_at: Option<Timestamp>,
}

impl Tracker<'_> {
    /// Records a rendering as taken or as pending. If it is pending, says why.
    fn track_objects(&mut self, digests: &RenderDigests, outcome: &Outcome) -> Option<ExplainedState> {
        let permit = &self.observed.permit;
        let update = PendingUpdate::of(self.observed, digests);
        self.status.configuration = Some(permit.configuration.clone());
        self.status.record.operator.clone_from(&digests.operator);
        self.status.record.namespace_labels.clone_from(&digests.namespace_labels);
        self.status.record.render_failed_under.clear();

        if self.has_taken(digests, update) {
            self.record_taken(digests, update.source);
            return None;
        }
        // An edit under the same pipeline is no part of a rollout, even while something holds it up.
        if update.source == ChangeSource::Fleet {
            return None;
        }
        let record = &mut self.status.record;
        record.pending.clone_from(&digests.objects);
        record.spec.clone_from(&digests.spec);
        record.generation = digests.generation;
        record.edited = update.source == ChangeSource::Both;
        record.reverts = update.is_revert;
        Some(match update.skip_reason(outcome.reason.is_blocked()) {
            Some(why) => pending::skipped(why),
            None => pending::waiting(permit.obstacle(update.is_revert), record.edited),
        })
    }

    /// Returns true if the fleet no longer waits for the rollout to allow this rendering. That does not mean that the
    /// objects were written.
    fn has_taken(&self, digests: &RenderDigests, update: PendingUpdate) -> bool {
        if digests.has_objects(&self.status.record.objects) || self.is_in_sync() || self.observed.workload().is_none() {
            return true;
        }
        // A change also counts as taken if the fleet was allowed it and the plan got as far as the workload, even if
        // the API server then refused the write.
        let has_reached_workload = self.results.drift(self.state, Part::Workload).is_some()
            || self.state.scratch.refusals.contains_key(&Target::Part(Part::Workload));
        has_reached_workload && !update.is_paused && update.decide(&self.observed.permit) == UpdateDecision::Allow
    }

    fn record_taken(&mut self, digests: &RenderDigests, source: ChangeSource) {
        let record = &self.status.record;
        let has_new_objects = !digests.has_objects(&record.objects);
        // An owner's edit brings the new pipeline in without a slot. It is followed like any other change, since this
        // fleet may be the first to show that the pipeline is bad.
        let has_bypassed_slots = source == ChangeSource::Both && record.proven && !record.renderer.is_empty();
        digests.write_to(&mut self.status.record);
        if has_new_objects && (has_bypassed_slots || self.phase.holds_a_slot()) {
            self.status.record.changed = true;
            self.transition(Input::ObjectsChanged);
        }
        if self.is_in_sync() && self.is_ready() {
            self.status.record.proven = true;
        }
    }

    /// Returns `Skipped` for a fleet that cannot be rendered, if it has or may have a change to take.
    fn track_unrendered(&mut self) -> Option<ExplainedState> {
        let configuration = &self.observed.permit.configuration;
        let was_rendered_under_this_configuration = self.status.configuration.as_ref() == Some(configuration);
        self.status.record.render_failed_under =
            if was_rendered_under_this_configuration { String::new() } else { configuration.clone() };
        if was_rendered_under_this_configuration && self.status.record.pending.is_empty() {
            None
        } else {
            Some(pending::unrendered())
        }
    }

    /// Records the capacity and healing plugins that serve the fleet. If it still waits for new ones, says why.
    fn track_plugins(&mut self) -> Option<ExplainedState> {
        let permit = &self.observed.permit;
        let digest = &self.results.capacity_and_healing_digest;
        let is_swap = !self.status.record.deciders.is_empty() && self.status.record.deciders != *digest;
        match permit.policy_source {
            PolicySource::Earlier(_) => {
                return Some(pending::waiting(permit.waiting_for.as_ref(), self.status.record.edited));
            }
            // The swap is not finished until the new plugin has had a chance to fail.
            _ if is_swap && self.results.capacity.awaits_first_call() => return Some(pending::awaiting_first_call()),
            PolicySource::Swapping if self.phase.holds_a_slot() => self.transition(Input::PluginsSwapped),
            PolicySource::Swapping if self.is_ready() => {
                self.status.record.swapped = true;
                self.transition(Input::PluginsSwapped);
            }
            // A soak would show nothing on a fleet that is unready already.
            PolicySource::Swapping | PolicySource::Current => {}
        }
        // With no active configuration, there are no plugins to record.
        if !permit.configuration.is_empty() {
            let replaced = std::mem::replace(&mut self.status.record.deciders, digest.clone());
            if is_swap {
                self.status.record.previous_deciders = replaced;
            }
        }
        None
    }

    /// Returns the input that the members and the clocks call for in the present phase, if there is one.
    ///
    /// `assess` calls this until it returns `None`. The only cycle is `SoakFailed` and then `AllReady`, and one
    /// reconcile cannot complete it, because `AllReady` comes at least `MIN_SLOT_TIME` after `SoakFailed`.
    #[allow(clippy::match_same_arms, reason = "each phase has an arm of its own")]
    fn next_input(&mut self) -> Option<Input> {
        let RolloutPermit { soak, deadline, .. } = self.observed.permit;
        let since = self.status.since.map_or(self.observed.now, Time::timestamp);
        match self.phase {
            Phase::Current => None,
            Phase::Soaking => {
                let has_soaked = self.has_passed(since, soak);
                // A member that joined during the soak is unready for a while, and that is no fault of the change.
                let has_member_gone_down =
                    self.observed.pods.iter().any(|pod| pod.created_at <= since && !pod.ready && !pod.is_terminating());
                if has_member_gone_down || self.failing_new_plugin().is_some() {
                    Some(Input::SoakFailed)
                } else if !has_soaked {
                    None
                } else if self.is_ready() {
                    Some(Input::SoakEnded)
                } else {
                    self.has_passed(since, soak + deadline).then_some(Input::SoakFailed)
                }
            }
            Phase::Rolling | Phase::Recovering | Phase::Stalled if self.is_change_done() => {
                self.has_passed(since, MIN_SLOT_TIME).then_some(Input::AllReady)
            }
            Phase::Rolling | Phase::Recovering => {
                let ready_times = self.observed.pods.iter().filter(|pod| pod.ready).map(|pod| pod.ready_changed_at);
                let last_progress = ready_times.fold(since, Timestamp::max);
                self.has_passed(last_progress, deadline).then_some(Input::DeadlineMissed)
            }
            Phase::Stalled => None,
        }
    }

    fn transition(&mut self, input: Input) {
        let Some(next) = self.phase.after(input) else { return };
        self.phase = next;
        // A stalled fleet keeps the start of its change. Every other transition starts the clocks again.
        if next != Phase::Stalled {
            self.status.since = Some(self.observed.now.into());
        }
    }

    fn explain_stall(&self) -> Option<ExplainedState> {
        if self.phase != Phase::Stalled || self.is_change_done() {
            return None;
        }
        let deadline = SignedDuration::try_from(self.observed.permit.deadline).unwrap_or(SignedDuration::MAX);
        let (reason, fault) = match self.failing_new_plugin() {
            Some(role) => {
                (RolloutReason::PluginFailed, format!("The fleet's new {role} plugin has failed for {deadline:#}"))
            }
            None => (RolloutReason::ProgressDeadlineExceeded, format!("No member has turned Ready for {deadline:#}")),
        };
        let message = if self.observed.fleet.is_paused() {
            format!("{fault}. The fleet is paused, so it holds up no other fleet until maintenance.paused is cleared")
        } else if self.observed.fleet.is_stopped() {
            format!("{fault}. The fleet is stopped, so it holds up no other fleet until maintenance.stopped is cleared")
        } else {
            format!(
                "{fault}, so the rollout is halted; restore the operator's configuration, or fix or pause this fleet"
            )
        };
        Some(ExplainedState { state: RolloutState::Stalled, reason, message })
    }

    /// Returns true if the fleet is healthy, and has nothing more to write for the change that it has taken.
    fn is_change_done(&self) -> bool {
        // Only the latest rendering is available to compare with the live objects. If there is none, or if it belongs
        // to a later change that is pending, the change under way counts as written.
        let cannot_compare = self.results.digests.is_none() || !self.status.record.pending.is_empty();
        let is_written = self.is_in_sync() || cannot_compare || self.observed.fleet.is_paused();
        is_written && self.is_ready() && self.failing_new_plugin().is_none()
    }

    /// Returns the role of a capacity or healing plugin that fails, if the change under way brought such a plugin.
    fn failing_new_plugin(&self) -> Option<Role> {
        if !self.status.record.swapped {
            return None;
        }
        self.results
            .plugin_errors
            .iter()
            .map(|(role, _)| *role)
            .find(|role| matches!(role, Role::Capacity | Role::Healing))
    }

    /// Returns true if `span` has passed since `start`. Otherwise schedules a reconcile for the time when it will have.
    fn has_passed(&mut self, start: Timestamp, span: Duration) -> bool {
        let end = start.saturating_add(span).unwrap_or(Timestamp::MAX);
        if span.is_zero() || self.observed.now >= end {
            return true;
        }
        self.wake_at = Some(self.wake_at.map_or(end, |other| other.min(end)));
        false
    }

    fn is_ready(&self) -> bool {
        self.observed.workload().is_some_and(Child::is_rolled_out)
    }

    fn is_in_sync(&self) -> bool {
        self.results.is_in_sync(self.state)
    }
}

fn event(old: RolloutState, new: &RolloutStatus) -> Option<Event> {
    if old == new.state {
        return None;
    }
    match new.state {
        RolloutState::Stalled => Some(Event::warning(EventReason::RolloutStalled, new.message.as_deref()?)),
        RolloutState::Recovering => {
            Some(Event::normal(EventReason::RolloutRecovering, "The fleet takes the next change before any other"))
        }
        state if old.holds_a_slot() && !state.holds_a_slot() => {
            Some(Event::normal(EventReason::RolloutFinished, "Every member is Ready under the new policy"))
        }
        _ => None,
    }
}
