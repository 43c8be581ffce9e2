//! What a plugin has cost, and how often it has gone wrong.

use std::{collections::BTreeMap, time::Duration};

use celld_sandbox::Role;
use parking_lot::Mutex;

/// The running totals of one plugin's name, across its versions.
#[derive(Debug, Default)]
pub struct Meter(Mutex<BTreeMap<Role, Totals>>);

/// The totals for one role.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Calls made.
    pub calls: u64,
    /// Those that gave no answer.
    pub failures: u64,
    /// Answers that the guard refused.
    pub refusals: u64,
    /// Fuel used.
    pub fuel: u64,
    /// Time taken, waiting for a slot included.
    pub time: Duration,
    /// The calls by the first of [`Meter::BUCKETS`] that they fit.
    pub buckets: [u64; Meter::BUCKETS.len()],
}

impl Meter {
    /// In seconds, from an ordinary call to the default timeout.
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

    /// Counts a refusal.
    pub fn refused(&self, role: Role) {
        self.0.lock().entry(role).or_default().refusals += 1;
    }

    /// The totals of each role in which it has been called.
    pub fn read(&self) -> BTreeMap<Role, Totals> {
        self.0.lock().clone()
    }
}
