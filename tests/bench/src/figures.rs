//! Timings, and the lines that report them.

use std::{
    fmt::Display,
    hint::black_box,
    time::{Duration, Instant},
};

/// Times each of so many runs.
pub fn sample<T>(runs: usize, mut work: impl FnMut() -> T) -> Vec<Duration> {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..runs).map(once).collect()
}

/// In rising order.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn count(&self) -> u32 {
        self.0.len().try_into().unwrap_or(u32::MAX)
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

impl FromIterator<Duration> for Times {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort();
        Self(times)
    }
}

/// A figure with no goal.
pub fn note(measure: &str, figure: impl Display) {
    println!("        {measure}: {figure}");
}

pub fn judge(measure: &str, figure: impl Display, goal: impl Display, is_met: bool) {
    println!("{}  {measure}: {figure} (goal: {goal})", if is_met { "met   " } else { "MISSED" });
}

pub fn under(measure: &str, time: Duration, goal: Duration) {
    judge(measure, format_args!("{time:.2?}"), format_args!("under {goal:.0?}"), time < goal);
}
