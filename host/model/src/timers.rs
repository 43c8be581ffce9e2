//! The timers that measure how long this process has seen a fleet's members in their current state.
//! `celld_policy::healing` updates them.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::fingerprint::Fingerprint;

/// The timers of one fleet, which are kept between reconciles. Losing them only delays a repair or a start.
#[derive(Clone, Debug, Default)]
pub struct Timers {
    /// The healing plugin's identity, and whether it may replace a disk without evidence.
    pub policy: (String, bool),
    /// The countdown that runs while a member is down, or a claim is `Lost` or being deleted.
    pub countdown: Option<Countdown>,
    /// When each Pod, by its UID, was first seen terminating.
    pub terminating_since: BTreeMap<String, Duration>,
    /// When the fleet's stopped workload was first seen without any Pod.
    pub all_stopped_since: Option<Duration>,
    /// When the workload was first seen with fewer Ready members than its count.
    pub unready_since: Option<Duration>,
}

#[derive(Clone, Debug)]
/// The wait before a disk may be replaced.
pub struct Countdown {
    /// A digest of the members and their claims. Any change to the digest starts a new countdown.
    pub state: Fingerprint,
    /// When the countdown started, on the monotonic clock.
    pub started: Duration,
    /// When the countdown started, by the operator's wall clock. It is never earlier than the true start. It is stored
    /// so that messages that quote it do not change.
    pub since: Timestamp,
    /// True if an Event has announced the replacement that the countdown leads to.
    pub is_announced: bool,
}
