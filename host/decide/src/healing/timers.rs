//! How long this process has itself seen a fleet as it is, on a monotonic clock.
//!
//! The times in a Pod's status come from its node, and `now` comes from the operator's node. Either clock can be wrong,
//! and a new leader has seen nothing. So each wait that ends with a delete must also have passed here.

use std::{collections::BTreeMap, time::Duration};

use celld_api::healing::{Evidence, Symptoms};
use celld_catalog::Policies;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::extra;
use crate::{Fingerprint, Report, Snapshot, facts::PodFacts};

/// A celld that has run for this long since its last exit is recovering, and not crashing.
const SHORT_RUN: SignedDuration = SignedDuration::from_mins(2);
/// How far the two clocks may drift apart before `Countdown::since` is worked out again.
const DRIFT: SignedDuration = SignedDuration::from_secs(1);

/// What is kept between passes. Losing it only delays a repair.
#[derive(Clone, Debug, Default)]
pub struct Timers {
    /// The healing plugin's identity, and whether it may replace a disk without evidence.
    policy: (String, bool),
    /// Set while a member is down, or a claim is `Lost` or being deleted.
    countdown: Option<Countdown>,
    /// When each Pod, by its UID, was first seen terminating.
    terminating_since: BTreeMap<String, Duration>,
}

#[derive(Clone, Debug)]
struct Countdown {
    /// A digest of the members and their claims. Any change to it starts a new countdown.
    state: Fingerprint,
    started: Duration,
    /// The same moment by the operator's wall clock, and never earlier. It is kept, so that messages hold still.
    since: Timestamp,
    /// Whether an Event has announced the replacement that it leads to.
    is_announced: bool,
}

/// Why a member is down, coarsely enough that it stays the same while a container crashes and restarts.
#[derive(Serialize)]
enum DownReason {
    ImageOrConfiguration,
    CrashLoop { is_out_of_memory: bool },
    VolumeFails,
    Stranded,
    Other,
}

impl Snapshot {
    /// Starts, continues or ends the timers, by the Pods and claims that the snapshot has now.
    pub fn update_timers(&mut self, policies: &Policies) {
        let policy = (policies.healing.identity.clone(), policies.replace_disks_without_evidence);
        if self.timers.policy != policy {
            self.timers.policy = policy;
            self.timers.countdown = None;
        }
        let state = self.member_states();
        let running = self.timers.countdown.take().filter(|countdown| Some(countdown.state) == state);
        let new = |state| Countdown { state, started: self.monotonic, since: Timestamp::MIN, is_announced: false };
        self.timers.countdown = running.or(state.map(new));
        if let Some(countdown) = &mut self.timers.countdown {
            let start = self.now - self.monotonic.saturating_sub(countdown.started);
            if !(start..=start + 2 * DRIFT).contains(&countdown.since) {
                countdown.since = start + DRIFT;
            }
        }

        let earlier = std::mem::take(&mut self.timers.terminating_since);
        for uid in self.pods.iter().filter(|pod| pod.is_terminating()).map(|pod| &pod.version.uid) {
            self.timers.terminating_since.insert(uid.clone(), earlier.get(uid).copied().unwrap_or(self.monotonic));
        }
    }

    /// Notes what the report at the end of a pass means for the countdown, once its Events have been recorded.
    pub fn update_countdown(&mut self, report: &Report) {
        if report.restarts_countdown {
            self.timers.countdown = None;
        }
        if let Some(countdown) = &mut self.timers.countdown {
            countdown.is_announced |= report.countdown_event.is_some();
        }
    }

    pub(crate) fn is_countdown_announced(&self) -> bool {
        self.timers.countdown.as_ref().is_some_and(|countdown| countdown.is_announced)
    }

    /// Since when the members and claims have been seen as they are. It is now if a live read has just shown a change.
    pub(crate) fn observed_since(&self) -> Timestamp {
        let countdown = self.timers.countdown.as_ref().filter(|it| Some(it.state) == self.member_states());
        countdown.map_or(self.now, |countdown| countdown.since)
    }

    /// Whether this process has seen a terminating Pod for its whole grace period. Until then it may be handing over.
    pub(crate) fn has_outlasted_grace(&self, pod: &PodFacts) -> bool {
        let since = self.timers.terminating_since.get(&pod.version.uid);
        since.is_some_and(|since| self.monotonic.saturating_sub(*since).as_secs() >= pod.grace_seconds.unsigned_abs())
    }

    /// None while every member is Ready on a sound claim.
    fn member_states(&self) -> Option<Fingerprint> {
        let applied = self.workload()?.replicas();
        let is_well = self.pods.len() == applied.unsigned_abs() as usize && self.pods.iter().all(|pod| pod.is_up());
        if is_well && !self.has_lost_or_deleted_claim() {
            return None;
        }
        let state = |ordinal| {
            let claim = self.claim(ordinal).map(|claim| (&claim.version.uid, claim.phase, claim.terminating));
            // The identity of a Ready member changes if it restarts between two passes.
            let pod = self.member(ordinal).map(|pod| {
                (
                    &pod.version.uid,
                    if pod.is_up() { Ok(&pod.identity) } else { Err(self.down_reason(ordinal, pod, applied)) },
                )
            });
            (claim, pod)
        };
        Some(Fingerprint::of(&(0..applied).map(state).collect::<Vec<_>>()))
    }

    fn down_reason(&self, ordinal: i32, pod: &PodFacts, applied: i32) -> DownReason {
        if pod.waits_on_image_or_configuration() {
            return DownReason::ImageOrConfiguration;
        }
        let (_, needs_no_evidence) = self.timers.policy;
        if needs_no_evidence {
            return DownReason::Other;
        }
        let extra = extra::member(self, ordinal, pod);
        let is_between_crashes = pod.last_exit.is_some()
            && pod.waiting.is_empty()
            && pod.started_at.is_none_or(|at| self.now.duration_since(at) < SHORT_RUN);
        if pod.celld_backs_off || is_between_crashes {
            return DownReason::CrashLoop { is_out_of_memory: extra.out_of_memory };
        }
        let scheduler_message = pod.unschedulable.as_ref().map(|(_, message)| message.as_str());
        let symptoms = Symptoms { waiting: &pod.waiting, scheduler_message, extra: &extra };
        match symptoms.evidence(&self.fleet.spec.placement, applied.unsigned_abs()) {
            Ok(Evidence::VolumeFails) => DownReason::VolumeFails,
            Ok(Evidence::Stranded) => DownReason::Stranded,
            Ok(Evidence::Crashes) | Err(_) => DownReason::Other,
        }
    }
}
