//! A fleet's own way through a change, as `status.rollout` keeps it.

use std::time::Duration;

use celld_api::{
    Time,
    fleet::{EventReason, Part, RolloutReason, RolloutState, RolloutStatus},
};
use celld_events::Event;
use celld_model::{BlockedBy, FleetState, Outcome, PolicySource, Target, facts::Child};
use celld_policy::{ChangeSource, PolicyResults, RenderRevision};
use celld_sandbox::Role;
use jiff::{SignedDuration, Timestamp};

use super::update::{self, PendingUpdate, SkipReason, UpdateDecision, decide_update};

/// A change that restarts nothing, such as a NetworkPolicy, keeps its slot long enough for probes to show harm.
const SETTLING: Duration = Duration::from_secs(10);

/// Where a fleet stands at the end of a pass.
pub struct Progress {
    pub status: RolloutStatus,
    /// When a clock of its own runs out.
    pub wake_at: Option<Timestamp>,
    pub event: Option<Event>,
}

/// A state, with the reason and the message for it.
type StateAndReason = (RolloutState, Option<(RolloutReason, String)>);

struct Assessment<'a> {
    state: &'a FleetState,
    results: &'a PolicyResults,
    status: RolloutStatus,
    wake_at: Option<Timestamp>,
}

pub fn assess(state: &FleetState, results: &PolicyResults, outcome: &Outcome) -> Progress {
    let old = update::stored_or_initial_status(&state.observed);
    let mut assessment = Assessment { state, results, status: old.clone(), wake_at: None };
    let for_objects = match &results.revision {
        Some(revision) => assessment.follow_objects(revision, outcome),
        None => assessment.unrendered(),
    };
    let for_deciders = assessment.follow_deciders();
    let moving = assessment.advance();
    // A soak goes on behind a wait, which may end with the change being withdrawn.
    let wave = state.observed.permit.wave.clone();
    let is_moving = moving.0 != RolloutState::Current;
    let (state, why) = for_objects.or(for_deciders).filter(|_| !moving.0.holds_a_slot()).unwrap_or(moving);
    let Assessment { mut status, wake_at, .. } = assessment;
    let (reason, message) = why.map(|(reason, message)| (reason.to_string(), message)).unzip();
    status.since = status.since.filter(|_| is_moving);
    status.record.changed &= is_moving;
    status.record.swapped &= state != RolloutState::Current;
    let event = event(old.state, state, message.as_deref());
    Progress { status: RolloutStatus { state, reason, message, wave, ..status }, wake_at, event }
}

impl Assessment<'_> {
    /// Notes a rendering that the fleet has taken, or says why it has not.
    fn follow_objects(&mut self, revision: &RenderRevision, outcome: &Outcome) -> Option<StateAndReason> {
        let (state, source) = (self.state, celld_policy::change_source(&self.state.observed, revision));
        let is_reached = self.results.drift(state, Part::Workload).is_some()
            || state.scratch.refusals.contains_key(&Target::Part(Part::Workload));
        let is_let_through = is_reached
            && !state.observed.fleet.is_paused()
            && matches!(decide_update(&state.observed, revision), UpdateDecision::Allow);
        let is_new = revision.objects != self.status.record.objects;
        self.status.configuration = Some(state.observed.permit.configuration.clone());
        self.status.record.operator.clone_from(&revision.operator);
        if !is_new || is_let_through || self.is_in_sync() || state.observed.workload().is_none() {
            // An edit skips the queue, and is watched like any other turn: it may be the only canary.
            let skips_queue =
                source == ChangeSource::Both && self.status.record.proven && !self.status.record.renderer.is_empty();
            revision.write_to(&mut self.status.record);
            if is_new && (skips_queue || self.status.state.holds_a_slot()) {
                self.status.record.changed = true;
                self.start_over();
            }
            self.status.record.proven |= self.is_in_sync() && self.is_ready();
            return None;
        }
        if source == ChangeSource::Fleet {
            return None;
        }
        let record = &mut self.status.record;
        (record.pending, record.spec, record.edited) =
            (revision.objects.clone(), revision.spec.clone(), source == ChangeSource::Both);
        record.generation = revision.generation;
        let skipped =
            |reason, why: &str| (RolloutState::Skipped, Some((reason, format!("It has a change to take once {why}"))));
        Some(match PendingUpdate::of(&state.observed, revision).skip_reason(outcome.reason.is_blocked()) {
            Some(SkipReason::Paused) => skipped(RolloutReason::FleetPaused, "maintenance.paused is cleared"),
            Some(SkipReason::Blocked) => skipped(RolloutReason::FleetBlocked, "it is no longer blocked"),
            Some(SkipReason::NotReady) => skipped(RolloutReason::FleetNotReady, "every member is Ready"),
            None => self.waiting(),
        })
    }

    fn unrendered(&self) -> Option<StateAndReason> {
        let is_seen = self.status.configuration.as_ref() == Some(&self.state.observed.permit.configuration);
        let why = "It is not valid, or cannot be rendered, so its objects stay as they are".to_owned();
        (!is_seen || !self.status.record.pending.is_empty())
            .then_some((RolloutState::Skipped, Some((RolloutReason::FleetBlocked, why))))
    }

    fn follow_deciders(&mut self) -> Option<StateAndReason> {
        match self.state.observed.permit.policy_source {
            PolicySource::Earlier(_) => return Some(self.waiting()),
            PolicySource::Swapping if self.status.state.holds_a_slot() => self.start_over(),
            PolicySource::Swapping if self.is_ready() => {
                self.status.record.swapped = true;
                self.enter(RolloutState::Soaking);
            }
            PolicySource::Swapping | PolicySource::Current => {}
        }
        // Without a configuration there are no plugins to remember.
        if !self.state.observed.permit.configuration.is_empty() {
            self.status.record.deciders.clone_from(&self.results.capacity_and_healing_digest);
        }
        None
    }

    fn waiting(&self) -> StateAndReason {
        let why = match &self.state.observed.permit.blocked_by {
            Some(BlockedBy::Halted(fleet)) => {
                let edit = if self.status.record.edited { ", and this fleet's own edit waits with it" } else { "" };
                (
                    RolloutReason::Halted,
                    format!(
                        "The rollout is halted by the fleet {fleet}{edit}; restore the operator's configuration, or mend that fleet"
                    ),
                )
            }
            Some(BlockedBy::Paused) => {
                (RolloutReason::Paused, "The rollout waits until rollout.paused is cleared".to_owned())
            }
            Some(BlockedBy::Wave(name)) => (RolloutReason::EarlierWave, format!("It waits for the wave {name}")),
            None => (RolloutReason::NoSlot, "It waits for one of the slots of rollout.maxConcurrent".to_owned()),
        };
        (RolloutState::Waiting, Some(why))
    }

    /// Runs the clocks of a change that is under way.
    fn advance(&mut self) -> StateAndReason {
        use RolloutState::{Current, Rolling, Soaking, Stalled};
        let (observed, permit, state) = (&self.state.observed, &self.state.observed.permit, self.status.state);
        let since = self.status.since.map(Time::timestamp).unwrap_or(observed.now);
        let failure = self
            .results
            .plugin_errors
            .iter()
            .find(|(role, _)| self.status.record.swapped && matches!(role, Role::Capacity | Role::Healing));
        let has_moved_on = self.results.revision.is_none() || !self.status.record.pending.is_empty();
        let is_written = self.is_in_sync() || has_moved_on || observed.fleet.is_paused();
        let is_well = self.is_ready() && failure.is_none();
        if !state.holds_a_slot() && self.status.since.is_some() {
            // A member that joins is unready for a while, and that is no fault of the change.
            let has_fallen =
                observed.pods.iter().any(|pod| pod.created_at <= since && !pod.ready && !pod.is_terminating());
            let is_over = self.has_passed(since, permit.soak);
            return if has_fallen
                || failure.is_some()
                || is_over && !is_well && self.has_passed(since, permit.soak + permit.deadline)
            {
                self.enter(Rolling);
                self.advance()
            } else {
                (if is_over && is_well { Current } else { Soaking }, None)
            };
        }
        if !state.holds_a_slot() {
            return (Current, None);
        }
        if is_well && is_written {
            if self.has_passed(since, SETTLING) {
                self.enter(Soaking);
                return self.advance();
            }
            return (state, None);
        }
        let last_ready = observed.pods.iter().filter(|pod| pod.ready).map(|pod| pod.ready_changed_at).max();
        if state != Stalled && !self.has_passed(since.max(last_ready.unwrap_or(since)), permit.deadline) {
            return (state, None);
        }
        let deadline = SignedDuration::try_from(permit.deadline).unwrap_or(SignedDuration::MAX);
        let pause = if observed.fleet.is_paused() { " and clear maintenance.paused" } else { "" };
        let (reason, fault) = failure.map_or_else(
            || (RolloutReason::ProgressDeadlineExceeded, format!("No member has turned Ready for {deadline:#}")),
            |(role, _)| (RolloutReason::PluginFailed, format!("Its new {role} plugin has failed for {deadline:#}")),
        );
        (
            Stalled,
            Some((
                reason,
                format!(
                    "{fault}, so the rollout is halted; restore the operator's configuration{pause}, or mend this fleet"
                ),
            )),
        )
    }

    /// Gives a fleet that has taken a change without claiming a slot a new deadline.
    fn start_over(&mut self) {
        self.enter(if self.status.state.halts() { RolloutState::Recovering } else { RolloutState::Rolling });
    }

    fn enter(&mut self, state: RolloutState) {
        (self.status.state, self.status.since) = (state, Some(self.state.observed.now.into()));
    }

    /// If it has not, the fleet is looked at again when it has.
    fn has_passed(&mut self, start: Timestamp, span: Duration) -> bool {
        let end = start.saturating_add(span).unwrap_or(Timestamp::MAX);
        if self.state.observed.now < end && !span.is_zero() {
            self.wake_at = Some(self.wake_at.map_or(end, |other| other.min(end)));
            return false;
        }
        true
    }

    fn is_ready(&self) -> bool {
        self.state.observed.workload().is_some_and(Child::is_rolled_out)
    }

    fn is_in_sync(&self) -> bool {
        self.results.is_in_sync(self.state)
    }
}

fn event(old: RolloutState, new: RolloutState, message: Option<&str>) -> Option<Event> {
    match new {
        _ if old == new => None,
        RolloutState::Stalled => Some(Event::warning(EventReason::RolloutStalled, message.unwrap_or_default())),
        RolloutState::Recovering => {
            Some(Event::normal(EventReason::RolloutRecovering, "The fleet takes the next change before any other"))
        }
        _ if old.holds_a_slot() && !new.holds_a_slot() => {
            Some(Event::normal(EventReason::RolloutFinished, "Every member is Ready under the new policy"))
        }
        _ => None,
    }
}
