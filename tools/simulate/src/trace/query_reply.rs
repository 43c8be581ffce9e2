//! Turns a saved reply of Prometheus's `query_range` into a table.

use std::collections::BTreeMap;

use celld_prometheus::QueryError;
use csv::StringRecord;

use super::{columns::TIME, error::TraceError, gaps, table::Table};

/// The header of a series that has no name, such as a sum.
const UNNAMED: &str = "value";
/// A reply has one series for each field, and there are fewer fields than this.
const MAX_SERIES: usize = 64;

pub fn to_table(json: &str) -> Result<Table, TraceError> {
    let series = celld_prometheus::read_range(json.as_bytes()).map_err(|error| {
        TraceError::NotATrace(match error {
            QueryError::Unreadable => {
                "it is JSON, but not a reply of /api/v1/query_range; use such a reply, or CSV".to_owned()
            }
            error => format!("it is a reply of Prometheus, and {error}; run the query again"),
        })
    })?;
    let mut headers = vec![TIME.to_owned()];
    for one in &series {
        let name = one.name.clone().unwrap_or_else(|| UNNAMED.to_owned());
        if headers.contains(&name) || series.len() > MAX_SERIES {
            let message = "the reply has several series of one name; add them up in the query, as with sum()";
            return Err(TraceError::NotATrace(message.to_owned()));
        }
        headers.push(name);
    }

    let mut rows: BTreeMap<i64, Vec<String>> = BTreeMap::new();
    for (index, one) in series.iter().enumerate() {
        let longest_ms = gaps::max_interval_without_gap(one.points.iter().map(|point| point.at_ms));
        for (position, point) in one.points.iter().enumerate() {
            let empty_row = || vec![String::new(); series.len()];
            rows.entry(point.at_ms).or_insert_with(empty_row)[index] = format!("{:e}", point.value);
            // Prometheus leaves out a time at which a series has no value, and a table needs an empty row for that.
            let gap_starts = point.at_ms.saturating_add(longest_ms);
            if one.points.get(position + 1).is_some_and(|next| next.at_ms > gap_starts) {
                rows.entry(gap_starts).or_insert_with(empty_row);
            }
        }
    }
    let rows = rows.into_iter().map(|(at_ms, values)| {
        let seconds = format!("{at_ms}e-3");
        [seconds].into_iter().chain(values).collect::<StringRecord>()
    });
    Ok(Table { delimiter: b',', headers, rows: (1..).zip(rows).collect() })
}
