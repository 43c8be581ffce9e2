//! A load trace, which comes from a file or from Prometheus.

mod columns;
mod error;
mod file;
mod gaps;
mod numbers;
mod prometheus;
mod query_reply;
mod table;
mod times;
mod units;

pub use self::{
    columns::{CPU, ColumnFlag, HOT_CPU, MEMORY, signal_column},
    error::TraceError,
    file::ReadOptions,
    prometheus::{FetchError, Period, QueryFlag},
};
use crate::figures;

/// The length of the longest trace. Simulating a year already takes minutes.
const LONGEST_MS: i64 = 366 * 86_400_000;

/// A fleet's load over time. Each row applies until the next row, and the last row ends the run.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The time of second 0, in Unix milliseconds.
    pub(crate) start_ms: i64,
    /// The field that each column feeds: a kind of load, a figure of `/state`, or a [`signal_column`].
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub offset_ms: i64,
    /// The value in each column, or `None` if it is unknown.
    pub values: Vec<Option<f64>>,
}

impl Trace {
    /// Returns the fields that the trace lacks, and that a plugin therefore sees as zero.
    pub fn zero_fields(&self) -> Vec<&'static str> {
        let fields = [MEMORY].into_iter().chain(figures::REQUIRED);
        fields.filter(|field| self.columns.iter().all(|column| column != field)).collect()
    }

    /// Returns `None` if the trace has no such column, and `Some(None)` if this row's value is unknown.
    #[allow(clippy::option_option)]
    pub(crate) fn cell(&self, row: &Row, column: &str) -> Option<Option<f64>> {
        Some(row.values[self.columns.iter().position(|name| name == column)?])
    }

    pub(crate) fn end_ms(&self) -> i64 {
        self.rows.last().map_or(0, |row| row.offset_ms)
    }
}
