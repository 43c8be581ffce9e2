//! Tells a missing sample from a cell that is empty only because another series was sampled at that time.

use super::Row;

/// Fills the empty cells of a column that has times of its own, as when Grafana joins series. Each of its values then
/// holds until its next one, unless a sample is missing in between. Returns true if the column has times of its own.
pub fn fill(rows: &mut [Row], column: usize) -> bool {
    let samples: Vec<(i64, f64)> = rows.iter().filter_map(|row| Some((row.offset_ms, row.values[column]?))).collect();
    let has_own_times = match samples.len() {
        0 | 1 => false,
        // Two samples say nothing of the usual interval, so one row between them is more likely a gap.
        2 => rows.len() > 3,
        count => count * 3 <= rows.len() * 2,
    };
    if !has_own_times {
        return false;
    }
    let longest_ms = max_interval_without_gap(samples.iter().map(|(at, _)| *at));
    for row in rows.iter_mut().filter(|row| row.values[column].is_none()) {
        let next = samples.partition_point(|(at, _)| *at < row.offset_ms);
        // Before the first sample and after the last, the row itself is the other end of the interval.
        let (from, value) = if next == 0 { (row.offset_ms, samples[0].1) } else { samples[next - 1] };
        let until = samples.get(next).map_or(row.offset_ms, |(at, _)| *at);
        if until - from <= longest_ms {
            row.values[column] = Some(value);
        }
    }
    true
}

/// Returns the longest time between two samples in which none is missing: one and a half times the usual one.
pub fn max_interval_without_gap(times: impl Iterator<Item = i64> + Clone) -> i64 {
    let mut intervals: Vec<_> =
        times.clone().zip(times.skip(1)).map(|(from, until)| until.saturating_sub(from)).collect();
    intervals.sort_unstable();
    let usual = intervals.get(intervals.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    usual.saturating_add(usual / 2)
}
