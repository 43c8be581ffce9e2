//! Tracks the state that the liveness and readiness probes report.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::cache::WATCH_SECONDS;

/// Even a quiet watch is reopened at its timeout, so no response for this long means that it has missed two timeouts.
const MAX_WATCH_SILENCE: Duration = Duration::from_secs(2 * WATCH_SECONDS as u64 + 60);

#[derive(Clone)]
pub struct Health {
    /// The time when the API server last answered a list or a watch of fleets, with any status.
    watched_at: Arc<Mutex<Instant>>,
    is_ready: Arc<AtomicBool>,
}

impl Health {
    pub fn new(is_ready: bool) -> Self {
        Self { watched_at: Arc::new(Mutex::new(Instant::now())), is_ready: Arc::new(is_ready.into()) }
    }

    pub fn record_watch_response(&self, at: Instant) {
        *self.watched_at.lock() = at;
    }

    pub fn is_live(&self, now: Instant) -> bool {
        now.duration_since(*self.watched_at.lock()) < MAX_WATCH_SILENCE
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn liveness_ends_when_the_watch_has_missed_two_timeouts() {
        let health = Health::new(true);
        let start = Instant::now();
        let after = |timeouts: u32| start + Duration::from_secs((timeouts * WATCH_SECONDS).into());
        assert!(health.is_live(after(2)) && !health.is_live(after(3)));
        health.record_watch_response(after(1));
        assert!(health.is_live(after(3)));
    }
}
