//! Defines the limits on each request of the sampler.

use std::time::Duration;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

pub const MAX_ANSWER_BYTES: usize = 1 << 20;
