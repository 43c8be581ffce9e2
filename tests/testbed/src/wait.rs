//! Waits for a condition.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

/// This timeout is reached only when something is wrong, so it allows for a small and busy machine.
const TIMEOUT: Duration = Duration::from_mins(3);

/// Calls `probe` until it succeeds. After the timeout, returns the probe's last error, which says what was seen
/// instead.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match probe() {
            Err(_) if start.elapsed() < TIMEOUT => thread::sleep(pause(start.elapsed())),
            result => return result.with_context(|| format!("gave up waiting for {what}")),
        }
    }
}

/// Each probe costs the API server processor time, so a long wait asks less often. The upper bound keeps it from
/// missing a state that lasts only a few seconds.
fn pause(waited: Duration) -> Duration {
    (waited / 3).clamp(Duration::from_millis(150), Duration::from_secs(1))
}
