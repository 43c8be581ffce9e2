//! Defines the clock that times the waits before a delete.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

/// Reads the clock that times the waits before a delete, for the fleets of one namespace. The program always uses
/// [`system_clock`]. Tests build a program of their own, in which they can advance each namespace's clock.
pub type MonotonicClock = fn(namespace: &str) -> Duration;

/// Returns the time that has passed since the first call.
pub fn system_clock(_namespace: &str) -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}
