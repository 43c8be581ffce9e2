//! Who chooses a fleet's count, and what the capacity plugin last said.

mod history;
mod request;

use celld_api::{
    fleet::{Capacity, CapacityMode},
    names::CAPACITY_STATE,
};
use celld_catalog::Policies;
use celld_sandbox::capacity::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) use self::history::{CapacityHistory, LIMIT_BYTES, StoredHistory};
pub use self::request::{CapacityRequest, CapacityResult, call_capacity};
use crate::{Options, PolicyError, Snapshot, reservation};

/// Who is in charge of the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplicaSource {
    /// There is no policy, or it is External: the count follows `spec.replicas`.
    Spec,
    /// A person has set this count, and the policy waits until it is reached.
    Manual(i32),
    Policy,
}

/// The record as it should now be, and what follows from it.
pub(crate) struct ReplicaControl {
    pub source: ReplicaSource,
    pub history: Option<CapacityHistory>,
}

impl ReplicaControl {
    pub fn of(snapshot: &Snapshot, applied: i32) -> Self {
        let (spec, stored) = (&snapshot.fleet.spec, StoredHistory::of(snapshot).history);
        if active_policy(snapshot).is_none() {
            return Self { source: ReplicaSource::Spec, history: stored.map(CapacityHistory::suspended) };
        }
        let history = stored.unwrap_or_else(|| history_after_loss(snapshot, applied)).following(spec.replicas, applied);
        Self {
            source: history.manual_target().map_or(ReplicaSource::Policy, ReplicaSource::Manual),
            history: Some(history),
        }
    }
}

/// The record for a fleet that has none. If its status shows that a policy was in charge, the record has been lost with
/// the reservation, and `spec.replicas` is not a new manual count.
fn history_after_loss(snapshot: &Snapshot, applied: i32) -> CapacityHistory {
    let fleet = &snapshot.fleet;
    let Some(status) = &fleet.status else { return CapacityHistory::default() };
    let reason = status.capacity.as_ref().and_then(|capacity| capacity.reason.as_deref());
    let was_in_charge = reason.is_some_and(|reason| !matches!(reason, "ManualOverride" | "ExternalOwner"));
    // An edit that the status has not answered may be one of `replicas`. Following it is safe if it adds members.
    let may_be_manual_growth =
        Some(status.observed_generation) != fleet.metadata.generation && fleet.spec.replicas > applied;
    if was_in_charge && !may_be_manual_growth {
        CapacityHistory::resumed(fleet.spec.replicas, snapshot.now)
    } else {
        CapacityHistory::default()
    }
}

/// The fleet's `spec.capacity`, unless its mode is External.
pub(crate) fn active_policy(snapshot: &Snapshot) -> Option<&Capacity> {
    snapshot.fleet.spec.capacity.as_ref().filter(|policy| policy.mode != CapacityMode::External)
}

/// What is known of the policy between passes. Losing it only delays an action.
#[derive(Clone, Debug, Default)]
pub struct CapacityMemory {
    /// The plugin's latest answer, or why it gave none.
    pub(crate) latest: Option<Result<CapacityResult, PolicyError>>,
    /// Whether that answer is this pass's, and so may be acted on.
    pub(crate) is_fresh: bool,
    /// The time of the last observation that was taken in.
    pub(crate) seen: Option<Timestamp>,
    /// When load is next wanted; none while the policy is not in charge.
    pub(crate) due: Option<Timestamp>,
    /// The plugin's state, which may be newer than the stored one.
    state: Option<SavedState>,
    /// Whether the plugin has asked for it to be stored, and when it last was.
    pub(crate) wants_save: bool,
    pub(crate) saved_at: Option<Timestamp>,
}

/// The value of the annotation `celld.eric.dev/capacity-state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedState {
    /// The configured name, so that state survives a rebuild and never reaches another policy.
    plugin: String,
    /// The record's count of interruptions when the state was made.
    epoch: u64,
    format: Option<String>,
    data: Option<Box<RawValue>>,
}

impl CapacityMemory {
    /// Notes that the state has been stored.
    pub fn saved(&mut self, at: Timestamp) {
        (self.wants_save, self.saved_at) = (false, Some(at));
    }

    /// The state as it would be stored; none if it is not known yet.
    pub(crate) fn annotation(&self) -> Option<String> {
        self.state.as_ref().and_then(|state| serde_json::to_string(state).ok())
    }

    /// Asks the plugin, if it is in charge and there is load that it has not seen.
    pub(crate) fn evaluate(snapshot: &Snapshot, policies: &Policies, options: &Options, is_valid: bool) -> Self {
        let samples = snapshot.samples.as_ref().filter(|new| new.has_load && Some(new.at) != snapshot.capacity.seen);
        let seen = samples.map(|samples| samples.at).or(snapshot.capacity.seen);
        let mut memory = Self { is_fresh: false, seen, ..snapshot.capacity.clone() };
        let Some(applied) = snapshot.workload().map(crate::facts::Child::replicas) else {
            return Self { due: None, ..memory };
        };
        let ReplicaControl { source: ReplicaSource::Policy, history: Some(history) } =
            ReplicaControl::of(snapshot, applied)
        else {
            return Self { due: None, latest: None, ..memory };
        };
        if !is_valid || snapshot.fleet.is_paused() {
            return Self { due: None, ..memory };
        }
        memory.due.get_or_insert(snapshot.now);
        let last_action = history.last_action(applied);
        let Some(samples) = samples else { return memory };

        let plugin = &policies.capacity.name;
        let stored =
            || serde_json::from_str(reservation::annotation(snapshot.own_reservation()?, CAPACITY_STATE)?).ok();
        let saved: Option<SavedState> = memory.state.clone().or_else(stored).filter(|state| state.plugin == *plugin);
        let request = CapacityRequest {
            fleet: &snapshot.fleet,
            now: samples.at,
            applied,
            samples: samples.members.iter().map(|member| member.sample(snapshot)).collect(),
            signals: samples.signals.clone(),
            interrupted: saved.as_ref().is_some_and(|state| state.epoch != history.epoch),
            state: saved.and_then(|state| Some(State { format: state.format?, data: state.data?.get().to_owned() })),
            last_action,
            extra: history.extra(),
            scale_in: policies.automatic_scale_in.unwrap_or(options.automatic_scale_in),
        };
        memory.due = Some(request.next_sample());
        let mut answer = call_capacity(&policies.capacity, request);
        if let Ok(answer) = &mut answer {
            let (format, data) =
                answer.state.take().map(|state| (state.format, RawValue::from_string(state.data).ok())).unzip();
            memory.state =
                Some(SavedState { plugin: plugin.clone(), epoch: history.epoch, format, data: data.flatten() });
            memory.wants_save |= answer.save;
            memory.due = Some(answer.ask_again_at);
        }
        Self { latest: Some(answer), is_fresh: true, ..memory }
    }

    /// The latest answer, if it was about this count.
    pub(crate) fn answer(&self, applied: i32) -> Option<&CapacityResult> {
        self.latest.as_ref()?.as_ref().ok().filter(|answer| answer.applied == applied)
    }
}
