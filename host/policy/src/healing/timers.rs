//! Measures, on a monotonic clock, how long this process has itself seen a fleet in its current state.
//!
//! The times in a Pod's status come from its node, and `now` comes from the operator's node. Either clock can be wrong,
//! and a new leader has seen nothing. So each wait that ends with a delete must also have elapsed on these timers.

use celld_api::healing::{Evidence, Symptoms};
use celld_catalog::Policies;
use celld_model::{Countdown, Fingerprint, FleetState, facts::PodFacts};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::symptoms::member_extra;

/// A celld that has run for this long since its last exit is recovering, and not crashing.
const SHORT_RUN: SignedDuration = SignedDuration::from_mins(2);
/// How far the two clocks may drift apart before `Countdown::since` is worked out again.
const DRIFT: SignedDuration = SignedDuration::from_secs(1);

/// Why a member is down, coarsely enough that it stays the same while a container crashes and restarts.
#[derive(Serialize)]
enum DownReason {
    ImageOrConfiguration,
    CrashLoop { is_out_of_memory: bool },
    VolumeFails,
    Stranded,
    Other,
}

/// Starts, continues or ends the timers, according to the Pods and claims in the observed state.
pub fn update_timers(state: &mut FleetState, policies: &Policies) {
    let policy = (policies.healing.identity.clone(), policies.replace_disks_without_evidence);
    if state.memory.timers.policy != policy {
        state.memory.timers.policy = policy;
        state.memory.timers.countdown = None;
    }
    let digest = member_states(state);
    let running = state.memory.timers.countdown.take().filter(|countdown| Some(countdown.state) == digest);
    let new = |digest| Countdown {
        state: digest,
        started: state.observed.monotonic,
        since: Timestamp::MIN,
        is_announced: false,
    };
    state.memory.timers.countdown = running.or(digest.map(new));
    if let Some(countdown) = &mut state.memory.timers.countdown {
        let start = state.observed.now - state.observed.monotonic.saturating_sub(countdown.started);
        if !(start..=start + 2 * DRIFT).contains(&countdown.since) {
            countdown.since = start + DRIFT;
        }
    }

    let earlier = std::mem::take(&mut state.memory.timers.terminating_since);
    for uid in state.observed.pods.iter().filter(|pod| pod.is_terminating()).map(|pod| &pod.version.uid) {
        let since = earlier.get(uid).copied().unwrap_or(state.observed.monotonic);
        state.memory.timers.terminating_since.insert(uid.clone(), since);
    }

    if state.observed.has_fully_stopped() {
        state.memory.timers.all_stopped_since.get_or_insert(state.observed.monotonic);
    } else if state.observed.stopped_replicas().is_none() || state.observed.pods.iter().any(|pod| !pod.finished) {
        // Writing the new template does not start the wait again.
        state.memory.timers.all_stopped_since = None;
    }
    if state.observed.workload().is_some_and(|workload| workload.status.ready_replicas < workload.replicas()) {
        state.memory.timers.unready_since.get_or_insert(state.observed.monotonic);
    } else {
        state.memory.timers.unready_since = None;
    }
}

/// Returns true if a countdown is running, and an Event has announced the replacement that it leads to.
pub fn is_countdown_announced(state: &FleetState) -> bool {
    state.memory.timers.countdown.as_ref().is_some_and(|countdown| countdown.is_announced)
}

/// Returns the time since which the members and claims have been seen in their current state. It returns the current
/// time if a live read has just shown a change.
pub fn observed_since(state: &FleetState) -> Timestamp {
    let countdown = state.memory.timers.countdown.as_ref().filter(|it| Some(it.state) == member_states(state));
    countdown.map_or(state.observed.now, |countdown| countdown.since)
}

/// Returns true if this process has seen a terminating Pod for its whole grace period. Until then it may be handing
/// over.
pub fn has_outlasted_grace(state: &FleetState, pod: &PodFacts) -> bool {
    let since = state.memory.timers.terminating_since.get(&pod.version.uid);
    since.is_some_and(|since| {
        state.observed.monotonic.saturating_sub(*since).as_secs() >= pod.grace_seconds.unsigned_abs()
    })
}

/// Returns a digest of the state of every member and claim, or `None` while every member is Ready on a sound claim.
fn member_states(state: &FleetState) -> Option<Fingerprint> {
    let applied = state.observed.workload()?.replicas();
    let is_healthy = state.observed.pods.len() == applied.unsigned_abs() as usize
        && state.observed.pods.iter().all(|pod| pod.is_up());
    if is_healthy && !state.observed.has_lost_or_deleted_claim() {
        return None;
    }
    let digest = |ordinal| {
        let claim = state.observed.claim(ordinal).map(|claim| (&claim.version.uid, claim.phase, claim.terminating));
        // The identity of a Ready member changes if it restarts between two reconciles.
        let pod = state.observed.member(ordinal).map(|pod| {
            (
                &pod.version.uid,
                if pod.is_up() { Ok(&pod.identity) } else { Err(down_reason(state, ordinal, pod, applied)) },
            )
        });
        (claim, pod)
    };
    Some(Fingerprint::of(&(0..applied).map(digest).collect::<Vec<_>>()))
}

fn down_reason(state: &FleetState, ordinal: i32, pod: &PodFacts, applied: i32) -> DownReason {
    if pod.waits_on_image_or_configuration() {
        return DownReason::ImageOrConfiguration;
    }
    let (_, needs_no_evidence) = state.memory.timers.policy;
    if needs_no_evidence {
        return DownReason::Other;
    }
    let extra = member_extra(state, ordinal, pod);
    let is_between_crashes = pod.last_exit.is_some()
        && pod.waiting.is_empty()
        && pod.started_at.is_none_or(|at| state.observed.now.duration_since(at) < SHORT_RUN);
    if pod.celld_backs_off || is_between_crashes {
        return DownReason::CrashLoop { is_out_of_memory: extra.out_of_memory };
    }
    let scheduler_message = pod.unschedulable.as_ref().map(|(_, message)| message.as_str());
    let symptoms = Symptoms { waiting: &pod.waiting, scheduler_message, extra: &extra };
    match symptoms.evidence(&state.observed.fleet.spec.placement, applied.unsigned_abs()) {
        Ok(Evidence::VolumeFails) => DownReason::VolumeFails,
        Ok(Evidence::Stranded) => DownReason::Stranded,
        Ok(Evidence::Crashes) | Err(_) => DownReason::Other,
    }
}
