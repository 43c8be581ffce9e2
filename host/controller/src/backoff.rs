//! Computes how long to wait before a failed operation is retried.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Each wait is about twice the one before. Jitter keeps fleets that failed together from trying again together.
pub struct Backoff {
    builder: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    /// The first wait is at most `first`, and no wait is longer than `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        // The jitter can double a delay, so both bounds are halved.
        let builder = ExponentialBuilder::new()
            .with_min_delay(first / 2)
            .with_max_delay(longest / 2)
            .with_jitter()
            .without_max_times();
        Self { builder, delays: builder.build() }
    }

    pub fn next_delay(&mut self) -> Duration {
        self.delays.next().unwrap_or(Duration::MAX)
    }

    /// Starts again from the first wait.
    pub fn reset(&mut self) {
        self.delays = self.builder.build();
    }
}
