//! A load trace, read from CSV as spreadsheets and Grafana export it.

mod numbers;
mod table;
mod times;

use std::io::Read;

use self::table::Table;

pub const CPU: &str = "cpu_millicores";
pub const MEMORY: &str = "memory_mib";
pub const HOT_CPU: &str = "hot_cpu_millicores";

/// Where virtual time starts when a trace gives only seconds: Monday, 2024-01-01T00:00:00Z.
const DEFAULT_START_MS: i64 = 1_704_067_200_000;

/// Load over time. Each row holds until the next, and the last ends the run.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The time of second 0, in Unix milliseconds.
    pub(crate) start_ms: i64,
    /// Every column but the time, by its plain name.
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub offset_ms: i64,
    /// One for each column; none for an empty cell.
    pub values: Vec<Option<f64>>,
}

/// Why a trace cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The file is not text, or is too large.
    #[error(transparent)]
    File(#[from] celld_manifest::ReadError),
    /// The file as a whole is not a trace.
    #[error("{0}")]
    Shape(String),
    /// One row has a fault.
    #[error("row {0}: {1}")]
    Row(u64, String),
}

impl Trace {
    /// Reads a trace. `further` names the signals whose columns are wanted too; other unknown columns are left out.
    /// It comes with a sentence on each thing that its author may not expect.
    pub fn read(source: impl Read, further: &[&str]) -> Result<(Self, Vec<String>), TraceError> {
        let table = Table::parse(&celld_manifest::read_text(source)?)?;
        let is_known = |name: &str| {
            [CPU, MEMORY, HOT_CPU].contains(&name)
                || crate::members::STATE_COLUMNS.contains(&name)
                || further.iter().any(|signal| plain(signal) == name)
        };
        let others = (0..table.header.len()).filter(|index| *index != table.time && !table.header[*index].is_empty());
        let (wanted, unused): (Vec<_>, Vec<_>) = others.partition(|index| is_known(&table.header[*index]));

        let style = numbers::Style::of(&table, &wanted);
        let cells = |index: usize| table.rows.iter().map(move |(_, cells)| cells.get(index).unwrap_or_default());
        let is_filled =
            |index: &usize| table.header[*index] == CPU || cells(*index).any(|cell| style.parse(cell) != Ok(None));
        let (wanted, empty): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_filled);
        let having =
            |check: &dyn Fn(&str) -> bool| wanted.iter().copied().filter(|index| cells(*index).any(check)).collect();
        let remarks: [(Vec<_>, _); 4] = [
            (unused, "are neither load, a /state field nor a signal, and are not used"),
            (empty, "are empty, and are not used"),
            (
                having(&|cell| style.parse(cell) == Ok(None)),
                "have gaps, in which the load is unknown and may not count as overload",
            ),
            (
                having(&|cell| style.guesses(cell)),
                "have numbers like \"1,200\", whose comma is read as setting off thousands",
            ),
        ];
        let (start_ms, offsets) = times::read(&table, style)?;
        let mut rows = Vec::with_capacity(offsets.len());
        for ((line, cells), offset_ms) in table.rows.iter().zip(offsets) {
            let value = |index: &usize| {
                let (name, cell) = (&table.header[*index], cells.get(*index).unwrap_or_default());
                let fault = |cause: &str| {
                    TraceError::Row(*line, format!("{name} is {:?}, {cause}", celld_text::clean(cell, 40)))
                };
                let value = style.parse(cell).map_err(fault)?;
                let is_signal = further.iter().any(|signal| plain(signal) == *name);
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

    /// None if the trace has no such column, and some none if this row's cell is empty.
    #[allow(clippy::option_option)]
    pub(crate) fn cell(&self, row: &Row, column: &str) -> Option<Option<f64>> {
        Some(row.values[self.columns.iter().position(|name| name == column)?])
    }

    pub(crate) fn end_ms(&self) -> i64 {
        self.rows.last().map_or(0, |row| row.offset_ms)
    }
}

/// A name in lower case, with one underscore between its words: `CPU (millicores)` is `cpu_millicores`.
pub fn plain(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}
