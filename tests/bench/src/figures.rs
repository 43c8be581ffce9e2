//! Timings, and the lines that report them.

use std::{
    fmt::{Debug, Display},
    hint::black_box,
    ops::RangeBounds,
    time::{Duration, Instant},
};

/// Runs `work` this many times, and returns how long each run took.
pub fn sample<T>(runs: usize, mut work: impl FnMut() -> T) -> Vec<Duration> {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..runs).map(once).collect()
}

/// Durations in ascending order.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn count(&self) -> u32 {
        self.0.len().try_into().unwrap_or(u32::MAX)
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// Returns a percentile by the nearest-rank method.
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

/// Prints a figure that has no goal.
pub fn print_figure(measure: &str, figure: impl Display) {
    println!("        {measure}: {figure}");
}

/// Prints a figure beside its goal, and whether the goal is met.
pub fn print_result(measure: &str, figure: impl Display, goal: impl Display, is_met: bool) {
    println!("{}  {measure}: {figure} (goal: {goal})", if is_met { "met   " } else { "MISSED" });
}

/// Prints a time whose goal is to stay under `goal`.
pub fn print_time(measure: &str, time: Duration, goal: Duration) {
    print_result(measure, format_args!("{time:.2?}"), format_args!("under {goal:.0?}"), time < goal);
}

/// Prints the operator's figure as a multiple of the baseline's, beside the range in which that meets the goal.
pub fn print_ratio(measure: &str, ratio: f64, goal: impl RangeBounds<f64> + Debug) {
    let measure = format!("{measure}, against the baseline");
    print_result(&measure, format_args!("{ratio:.2} times"), format_args!("{goal:?}"), goal.contains(&ratio));
}
