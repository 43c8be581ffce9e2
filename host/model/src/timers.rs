//! How long this process has seen a fleet's members as they are. `celld_policy::healing` keeps these timers running.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::fingerprint::Fingerprint;

/// What is kept between passes. Losing it only delays a repair.
#[derive(Clone, Debug, Default)]
pub struct Timers {
    /// The healing plugin's identity, and whether it may replace a disk without evidence.
    pub policy: (String, bool),
    /// Set while a member is down, or a claim is `Lost` or being deleted.
    pub countdown: Option<Countdown>,
    /// When each Pod, by its UID, was first seen terminating.
    pub terminating_since: BTreeMap<String, Duration>,
}

#[derive(Clone, Debug)]
/// The wait before a disk may be replaced.
pub struct Countdown {
    /// A digest of the members and their claims. Any change to it starts a new countdown.
    pub state: Fingerprint,
    pub started: Duration,
    /// The same moment by the operator's wall clock, and never earlier. It is kept, so that messages hold still.
    pub since: Timestamp,
    /// Whether an Event has announced the replacement that it leads to.
    pub is_announced: bool,
}
