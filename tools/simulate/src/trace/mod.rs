//! A load trace, read from CSV as spreadsheets and Grafana export it.

mod columns;
mod error;
mod numbers;
mod table;
mod times;

use std::io::Read;

use self::table::Table;
pub use self::{
    columns::{CPU, HOT_CPU, MEMORY, STATE_COLUMNS, normalize_name},
    error::TraceError,
};

/// The start of virtual time for a trace that has only seconds: Monday, 2024-01-01T00:00:00Z.
const DEFAULT_START_MS: i64 = 1_704_067_200_000;

/// A fleet's load over time. Each row applies until the next row, and the last row ends the run.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The time of second 0, in Unix milliseconds.
    pub(crate) start_ms: i64,
    /// The normalized name of each column that is used, except the time column.
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub offset_ms: i64,
    /// The value in each column, or `None` for an empty cell.
    pub values: Vec<Option<f64>>,
}

impl Trace {
    /// Reads a trace. `signals` names the signals whose columns are also read, and other unknown columns are left out.
    /// Also returns a warning for each thing that the trace's author may not expect.
    pub fn read(source: impl Read, signals: &[&str]) -> Result<(Self, Vec<String>), TraceError> {
        let table = Table::parse(&celld_manifest::read_text(source)?)?;
        let is_known = |name: &str| {
            [CPU, MEMORY, HOT_CPU].contains(&name)
                || STATE_COLUMNS.contains(&name)
                || signals.iter().any(|signal| normalize_name(signal) == name)
        };
        let others = (0..table.header.len()).filter(|index| *index != table.time && !table.header[*index].is_empty());
        let (wanted, unused): (Vec<_>, Vec<_>) = others.partition(|index| is_known(&table.header[*index]));

        let number_format = numbers::NumberFormat::of(&table, &wanted);
        let cells = |index: usize| table.rows.iter().map(move |(_, cells)| cells.get(index).unwrap_or_default());
        let is_filled = |index: &usize| {
            table.header[*index] == CPU || cells(*index).any(|cell| number_format.parse(cell) != Ok(None))
        };
        let (wanted, empty): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_filled);
        let columns_with =
            |check: &dyn Fn(&str) -> bool| wanted.iter().copied().filter(|index| cells(*index).any(check)).collect();
        let remarks: [(Vec<_>, _); 4] = [
            (unused, "are neither load, a /state field nor a signal, and are not used"),
            (empty, "are empty, and are not used"),
            (
                columns_with(&|cell| number_format.parse(cell) == Ok(None)),
                "have gaps, in which the load is unknown and may not count as overload",
            ),
            (
                columns_with(&|cell| number_format.is_ambiguous(cell)),
                "have numbers like \"1,200\", whose comma is read as setting off thousands",
            ),
        ];
        let (start_ms, offsets) = times::read(&table, number_format)?;
        let mut rows = Vec::with_capacity(offsets.len());
        for ((line, cells), offset_ms) in table.rows.iter().zip(offsets) {
            let value = |index: &usize| {
                let (name, cell) = (&table.header[*index], cells.get(*index).unwrap_or_default());
                let fault = |cause: &str| {
                    TraceError::Row(*line, format!("{name} is {:?}, {cause}", celld_text::clean(cell, 40)))
                };
                let value = number_format.parse(cell).map_err(fault)?;
                let is_signal = signals.iter().any(|signal| normalize_name(signal) == *name);
                if value.is_some_and(|value| !(0.0..=1e12).contains(&value)) && !is_signal {
                    Err(fault("which is out of range; use 0 to 1e12"))
                } else {
                    Ok(value)
                }
            };
            rows.push(Row { offset_ms, values: wanted.iter().map(value).collect::<Result<_, _>>()? });
        }
        let names = |indexes: &[usize]| indexes.iter().map(|index| table.header[*index].clone()).collect::<Vec<_>>();
        let remarks = remarks.iter().filter(|(columns, _)| !columns.is_empty());
        let notes = remarks.map(|(columns, remark)| format!("these columns {remark}: {}", names(columns).join(", ")));
        Ok((Self { start_ms: start_ms.unwrap_or(DEFAULT_START_MS), columns: names(&wanted), rows }, notes.collect()))
    }

    /// Returns `None` if the trace has no such column, and `Some(None)` if this row's cell is empty.
    #[allow(clippy::option_option)]
    pub(crate) fn cell(&self, row: &Row, column: &str) -> Option<Option<f64>> {
        Some(row.values[self.columns.iter().position(|name| name == column)?])
    }

    pub(crate) fn end_ms(&self) -> i64 {
        self.rows.last().map_or(0, |row| row.offset_ms)
    }
}
