//! Counts each plugin's calls, failures, fuel and time.

use std::{collections::BTreeMap, time::Duration};

use celld_sandbox::Role;
use parking_lot::Mutex;

/// The running totals for one plugin name, across all versions of the plugin.
#[derive(Debug, Default)]
pub struct CallStats(Mutex<BTreeMap<Role, Totals>>);

/// The totals of one plugin in one role.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// The number of calls.
    pub calls: u64,
    /// The number of calls that returned no answer.
    pub failures: u64,
    /// The number of answers that the guard refused.
    pub refusals: u64,
    /// The fuel that all calls used.
    pub fuel: u64,
    /// The time that all calls took, including the wait for a free slot.
    pub time: Duration,
    /// A histogram of call times. Each call is counted once, under the first of [`CallStats::BUCKETS`] that it fits.
    pub buckets: [u64; CallStats::BUCKETS.len()],
}

impl CallStats {
    /// The upper bounds of the histogram's buckets in seconds, from an ordinary call to the default timeout.
    pub const BUCKETS: [f64; 7] = [0.0005, 0.002, 0.01, 0.05, 0.5, 5.0, f64::MAX];

    /// Counts a call.
    pub fn called(&self, role: Role, time: Duration, fuel: u64, has_failed: bool) {
        let mut roles = self.0.lock();
        let totals = roles.entry(role).or_default();
        totals.calls += 1;
        totals.failures += u64::from(has_failed);
        totals.fuel = totals.fuel.saturating_add(fuel);
        totals.time += time;
        totals.buckets[Self::BUCKETS.partition_point(|bound| *bound < time.as_secs_f64())] += 1;
    }

    /// Counts an answer that the guard refused.
    pub fn refused(&self, role: Role) {
        self.0.lock().entry(role).or_default().refusals += 1;
    }

    /// Returns the totals of each role in which the plugin has been called.
    pub fn read(&self) -> BTreeMap<Role, Totals> {
        self.0.lock().clone()
    }
}
