//! Builds a fleet's status, and decides whether it is worth writing.

use celld_api::{
    fleet::{EventReason, FleetReason, FleetStatus, PolicyState, PolicyStatus, RolloutState, RolloutStatus},
    names,
};
use celld_compat::leftovers;
use celld_events::Event;
use celld_model::{
    Comparison, FleetState, Options, Outcome, Target, Violation,
    facts::{Child, PodFacts},
    samples::NextSampling,
};
use celld_policy::{PolicyResults, healing, wake_time};
use celld_sandbox::{Role, healing::Verdict};
use jiff::{SignedDuration, Timestamp};

use super::{
    application, capacity,
    conditions::{self, MESSAGE_BYTES},
    events,
    gauges::{self, FleetGauges},
};
use crate::{
    disks, reservation, rollout,
    route::RouteState,
    steps::{full_stop, repair::WAIT_FOR_MORE_CLAIM_DELETIONS, unready},
};

/// A fleet is reconciled this often while it waits for something that no watch would show.
pub const POLL: SignedDuration = SignedDuration::from_secs(10);
/// Two writes that change only messages are at least this far apart.
const MESSAGE_WRITE_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

/// A fleet's plan ends with this report, once no action is left to carry out.
#[derive(Clone, Debug)]
pub struct Report {
    /// The status is always computed, but is stored only if `write` is true.
    pub status: FleetStatus,
    /// True if the status is to be written now.
    pub write: bool,
    /// True if the new status differs from the stored one only in its messages.
    pub only_messages_changed: bool,
    /// These Events are published once the status is written.
    pub events: Vec<Event>,
    /// This Warning Event announces a new countdown to a disk replacement. It is published even if the status is not
    /// written.
    pub countdown_event: Option<Event>,
    /// True if the delay before a disk replacement starts again with the next reconcile.
    pub restarts_countdown: bool,
    /// The rule that the healing plugin's verdict broke on a live read, after the guard had accepted the verdict on the
    /// cached state.
    pub rejected_repair: Option<Violation>,
    /// These values are exported as the fleet's metrics.
    pub gauges: FleetGauges,
    /// The fleet is reconciled again at this time, even if nothing changes.
    pub wake_at: Option<Timestamp>,
    /// When to sample the members next.
    pub next_sampling: Option<NextSampling>,
}

/// Builds the fleet's status and Events from the outcome of its plan, and decides when to reconcile the fleet again.
pub fn report(
    state: &FleetState,
    results: &PolicyResults,
    outcome: &Outcome,
    route: Option<&RouteState>,
    options: &Options,
) -> Report {
    let blank = FleetStatus::default();
    let old = state.observed.fleet.status.as_ref().unwrap_or(&blank);
    let (rollout, rollout_due, rollout_event) = if state.observed.fleet.metadata.deletion_timestamp.is_none() {
        let progress = rollout::assess(state, results, outcome);
        (Some(progress.status), progress.wake_at, progress.event)
    } else {
        (old.rollout.clone(), None, None)
    };
    // An edit that is held back must not look as if it had been carried out.
    let held_edit = rollout.as_ref().filter(|rollout| rollout.record.edited && rollout.state == RolloutState::Waiting);
    let outcome = &match held_edit.and_then(|rollout| rollout.message.as_ref()) {
        Some(message) => Outcome::new(FleetReason::RolloutHalted, message),
        None => Outcome { message: celld_text::clean(&outcome.message, MESSAGE_BYTES), ..outcome.clone() },
    };
    let gauges = gauges::measure(state, results, options);
    let mut status =
        FleetStatus { policies: policies(results, rollout.as_ref()), rollout, ..build(state, outcome, old) };
    let (desired_replicas, capacity_status) =
        capacity::build(state, state.observed.stopped_replicas().unwrap_or(status.applied_replicas), old);
    let wants_no_member = outcome.reason == FleetReason::Sleeping || state.observed.fleet.is_stopped();
    status.desired_replicas = if wants_no_member { 0 } else { desired_replicas };
    status.capacity = capacity_status;
    let application = application::assess(state, results, &status, old);
    status.conditions =
        conditions::build(state, results, outcome, route, &status, application.as_ref(), gauges.operation_bytes);
    status.application = application.map(|application| application.block).or_else(|| old.application.clone());
    let ready_condition = leftovers::ready_condition_digest(&status);
    if let Some(rollout) = &mut status.rollout {
        rollout.record.ready_condition = ready_condition;
        // The objects of a fleet that is being deleted will not be compared again.
        if state.observed.fleet.metadata.deletion_timestamp.is_none() {
            rollout.record.checked = Comparison::matches(&state.memory.comparisons, &state.observed.children);
        }
    }

    let is_changed = needs_write(&status, old);
    let only_messages_changed = is_changed && without_messages(&status) == without_messages(old);
    let deferred_to = state
        .memory
        .messages_written_at
        .map(|at| at + MESSAGE_WRITE_INTERVAL)
        .filter(|due| only_messages_changed && *due > state.observed.now);
    let is_route_stuck = route.is_some_and(|route| route.reason.needs_polling());
    let must_poll =
        outcome.reason.needs_polling() || is_route_stuck || !results.plugin_errors.is_empty() || needs_polling(state);
    let poll = must_poll.then(|| state.observed.now + POLL);
    // A Pod that outlasts its grace period no longer holds up a scale-in, and no event marks that moment.
    let grace_period_ends =
        state.observed.pods.iter().filter_map(|pod| pod.deletion_due).filter(|due| *due > state.observed.now);
    let healing_due = results.healing.as_ref().and_then(|decision| match decision.verdict {
        Verdict::Nothing => None,
        Verdict::WaitUntil(at) => Some(wake_time(state.observed.now, at)),
        // A repair that could not be made yet is asked for again.
        _ if state.observed.has_lost_or_deleted_claim() => Some(state.observed.now + WAIT_FOR_MORE_CLAIM_DELETIONS),
        _ => Some(state.observed.now + POLL),
    });
    Report {
        write: is_changed && deferred_to.is_none(),
        only_messages_changed,
        events: events::for_change(outcome, old, &status).chain(rollout_event).collect(),
        countdown_event: countdown_event(state, results, &gauges),
        restarts_countdown: healing::restarts_countdown(state, results, options),
        rejected_repair: None,
        gauges,
        wake_at: deferred_to
            .into_iter()
            .chain(poll)
            .chain(grace_period_ends)
            .chain(healing_due)
            .chain(rollout_due)
            .chain(full_stop::wake_at(state))
            .min(),
        next_sampling: application::next_sampling(state, results),
        status,
    }
}

/// Returns true if a status differs from the stored one in more than `rollout.configuration`. That field alone is not
/// worth a write, because every edit of the configuration would then write to every fleet. The field is updated when
/// the status is next written for another reason.
fn needs_write(status: &FleetStatus, old: &FleetStatus) -> bool {
    if status == old {
        return false;
    }
    let mut old = old.clone();
    if let (Some(old), Some(new)) = (&mut old.rollout, &status.rollout) {
        old.configuration.clone_from(&new.configuration);
    }
    *status != old
}

/// Returns true if the fleet waits for something that no watch shows: an Event, a quota that lets a claim grow, the
/// removal of another fleet on its bucket, or a terminating Pod's deadline during a deletion.
fn needs_polling(state: &FleetState) -> bool {
    let is_deleted = state.observed.fleet.metadata.deletion_timestamp.is_some();
    state.memory.pod_events.is_some()
        || unready::needs_polling(state)
        || state.scratch.refusals.keys().any(|target| matches!(target, Target::ClaimSize(_)))
        || state.observed.reservation.is_none()
            && state.observed.bucket_users.as_ref().is_some_and(|others| !others.is_empty())
        || is_deleted && state.observed.pods.iter().any(|pod| pod.is_terminating())
}

fn countdown_event(state: &FleetState, results: &PolicyResults, gauges: &FleetGauges) -> Option<Event> {
    let due = gauges.replacement_due?;
    if healing::is_countdown_announced(state) {
        return None;
    }
    let fleet = &state.observed.fleet;
    let note = format!(
        "The disk of {} is deleted at {due:.0} unless that member recovers. To keep it, run `kubectl annotate celldfleet {} \
        -n {} {}=true`. {}",
        gauges.replaced_member.as_deref()?,
        fleet.name(),
        fleet.namespace(),
        names::HOLD_DISKS,
        results.healing.as_ref()?.message,
    );
    Some(Event::warning(EventReason::DiskReplacementScheduled, &note))
}

fn build(state: &FleetState, outcome: &Outcome, old: &FleetStatus) -> FleetStatus {
    let fleet = &state.observed.fleet;
    let workload = state.observed.labelled_workload();
    let count = |is_counted: fn(&PodFacts) -> bool| {
        i32::try_from(state.observed.pods.iter().filter(|pod| !pod.finished && is_counted(pod)).count())
            .unwrap_or(i32::MAX)
    };
    let is_visible = state.observed.denied.is_none();
    let is_reserved = outcome.reason.is_infrastructure_ready() && fleet.metadata.deletion_timestamp.is_none();
    let blocked_since = old.blocked_since.unwrap_or(state.observed.now.into());
    FleetStatus {
        observed_generation: fleet.metadata.generation.unwrap_or_default(),
        applied_replicas: workload.map_or(0, Child::replicas),
        last_applied_replicas: match workload {
            Some(workload) => workload.stopped_replicas(),
            None => state.observed.last_applied_replicas(),
        },
        disks: disks::updated_status(state),
        runtime_image: state.observed.workload_image().map(str::to_owned),
        ready_replicas: workload.map_or(0, |workload| workload.status.ready_replicas),
        observed_replicas: count(|_| true),
        joining_replicas: count(|pod| !pod.ready && !pod.is_terminating()),
        terminating_replicas: count(PodFacts::is_terminating),
        replica_observation_valid: is_visible,
        // If the Pods cannot be read, the old count stays, so that an autoscaler does not see an empty fleet.
        replicas: Some(if is_visible { count(|_| true) } else { old.replicas.unwrap_or_default() }),
        label_selector: Some(format!("{}={}", names::FLEET_UID, fleet.uid())),
        reservation: if is_reserved { Some(reservation::name_for(fleet)) } else { old.reservation.clone() },
        blocked_since: outcome.reason.is_blocked().then_some(blocked_since),
        operator: old.operator.clone(),
        shadows: state.observed.shadows.clone().unwrap_or_else(|| old.shadows.clone()),
        ..FleetStatus::default()
    }
}

fn policies(results: &PolicyResults, rollout: Option<&RolloutStatus>) -> Vec<PolicyStatus> {
    let mut policies = results.policies.clone();
    if results.rendered.is_some() && rollout.is_some_and(|rollout| !rollout.record.pending.is_empty()) {
        let stages = policies.iter_mut().filter(|policy| policy.role == Role::Render.to_string());
        stages.for_each(|stage| stage.state = PolicyState::Waiting);
    }
    if let Some(warning) = results.rendered.as_ref().and_then(|rendered| rendered.warning.as_ref()) {
        let is_at_fault =
            |policy: &&mut PolicyStatus| policy.role == Role::Render.to_string() && policy.name == warning.plugin;
        for policy in policies.iter_mut().filter(is_at_fault) {
            policy.message = Some(celld_text::clean(&warning.to_string(), MESSAGE_BYTES));
        }
    }
    for (role, error) in &results.plugin_errors {
        let is_at_fault = |policy: &&mut PolicyStatus| policy.role == role.to_string() && policy.name == error.plugin();
        policies.iter_mut().filter(is_at_fault).for_each(|policy| policy.state = error.state());
    }
    policies
}

fn without_messages(status: &FleetStatus) -> FleetStatus {
    let mut status = status.clone();
    status.conditions.iter_mut().for_each(|condition| condition.message.clear());
    status.rollout.iter_mut().for_each(|rollout| rollout.record.ready_condition.clear());
    status.shadows.iter_mut().for_each(|shadow| shadow.message = None);
    status.capacity.iter_mut().for_each(|capacity| capacity.message = None);
    status
}

impl Report {
    /// Updates the state for the next reconcile. Call this once the status and the Events have been written.
    pub fn update_state(&self, state: &mut FleetState) {
        let FleetState { observed, memory, .. } = state;
        let configuration = self.status.rollout.as_ref().and_then(|rollout| rollout.configuration.clone());
        observed.unstored_configuration = if self.write { None } else { configuration };
        if self.write && self.only_messages_changed {
            memory.messages_written_at = Some(observed.now);
        }
        memory.has_reported = true;
        memory.reported_samples_at = memory.samples.as_ref().map(|samples| samples.at);
        if self.restarts_countdown {
            memory.timers.countdown = None;
        }
        if let Some(countdown) = &mut memory.timers.countdown {
            countdown.is_announced |= self.countdown_event.is_some();
        }
    }
}
