//! Decides which field each column of a file feeds.

use std::str::FromStr;

use super::{error::TraceError, units};
use crate::figures;

pub const TIME: &str = "time";
pub const CPU: &str = "cpu_millicores";
pub const MEMORY: &str = "memory_mib";
pub const HOT_CPU: &str = "hot_cpu_millicores";
/// The names of a time column. If a file has several, the first of these counts.
pub const TIME_HEADERS: [&str; 3] = ["seconds", TIME, "timestamp"];
const SIGNAL_PREFIX: &str = "signal ";

/// The value of `--column`, which is written `HEADER=FIELD` or `HEADER=FIELD:UNIT`.
#[derive(Clone, Debug)]
pub struct ColumnFlag {
    header: String,
    field: String,
    unit: Option<String>,
}

impl FromStr for ColumnFlag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A header that Grafana has made from a query may itself have a `=` or a `:`.
        let (header, target) =
            text.rsplit_once('=').ok_or("write HEADER=FIELD or HEADER=FIELD:UNIT, as in 'CPU used=cpu:cores'")?;
        let (field, unit) = match target.split_once(':') {
            Some((field, unit)) => (field, Some(unit.trim().to_owned())),
            None => (target, None),
        };
        Ok(Self { header: header.trim().to_owned(), field: field.trim().to_owned(), unit })
    }
}

impl ColumnFlag {
    pub(super) fn is_for(&self, header: &str) -> bool {
        normalize_name(&self.header) == normalize_name(header)
    }

    pub(super) fn is_time(&self) -> bool {
        TIME_HEADERS.contains(&normalize_name(&self.field).as_str())
    }

    /// Returns the column that this flag names among `headers`.
    fn column(&self, headers: &[String], field: String) -> Result<Column, TraceError> {
        let fault = |message: String| TraceError::NotATrace(format!("--column {}: {message}", self.header));
        let index = headers.iter().position(|header| *header == self.header);
        let index = index.or_else(|| headers.iter().position(|header| self.is_for(header)));
        let index = index.ok_or_else(|| fault(format!("there is no such column; name one of {}", list(headers))))?;
        let unknown_unit = |unit| fault(format!("{unit:?} is not a unit of {}; {}", self.field, units::advice(&field)));
        let scale = match &self.unit {
            Some(unit) => Some(units::scale(&field, unit).ok_or_else(|| unknown_unit(unit))?),
            None => None,
        };
        Ok(Column { index, field, scale })
    }
}

/// One column of a file, and the field that it feeds.
#[derive(Clone)]
pub struct Column {
    pub index: usize,
    pub field: String,
    /// What turns a bare number into the field's unit, if a flag has named the column's unit.
    pub scale: Option<f64>,
}

/// Returns the time column.
pub fn time(headers: &[String], flags: &[ColumnFlag]) -> Result<Column, TraceError> {
    if let Some(flag) = flags.iter().find(|flag| flag.is_time()) {
        return flag.column(headers, TIME.to_owned());
    }
    let index = TIME_HEADERS.iter().find_map(|name| headers.iter().position(|header| normalize_name(header) == *name));
    let index = index.ok_or_else(|| TraceError::NotATrace(no_time_column()))?;
    let is_seconds = normalize_name(&headers[index]) == "seconds";
    Ok(Column { index, field: TIME.to_owned(), scale: is_seconds.then_some(1.0) })
}

pub fn no_time_column() -> String {
    format!("no header names a time column; start with one such as seconds,{CPU}, or add --column 'HEADER=time'")
}

/// Returns the other columns that feed a field. A flag takes the place of a column that has the field's own name.
pub fn values(headers: &[String], flags: &[ColumnFlag], signals: &[&str]) -> Result<Vec<Column>, TraceError> {
    let mut columns = Vec::new();
    for flag in flags.iter().filter(|flag| !flag.is_time()) {
        let fields = fields_for_flag(&flag.field, signals);
        if fields.is_empty() {
            return Err(TraceError::NotATrace(format!("--column {}: {}", flag.header, unknown_field(&flag.field))));
        }
        for field in fields {
            columns.push(flag.column(headers, field)?);
        }
    }
    let flagged = columns.clone();
    for (index, header) in headers.iter().enumerate() {
        for field in fields(header, signals) {
            if flagged.iter().all(|column| column.index != index && column.field != field) {
                columns.push(Column { index, field, scale: None });
            }
        }
    }
    for (position, column) in columns.iter().enumerate() {
        if columns[..position].iter().any(|earlier| earlier.field == column.field) {
            let remedy = "keep one, with the total of the fleet";
            return Err(TraceError::NotATrace(format!("two columns hold {}; {remedy}", column.field)));
        }
    }
    Ok(columns)
}

/// Returns the fields that a column with this header feeds. A signal may have the name of another field.
fn fields(header: &str, signals: &[&str]) -> Vec<String> {
    let name = normalize_name(header);
    let mut fields = Vec::new();
    if [CPU, MEMORY, HOT_CPU].contains(&name.as_str()) {
        fields.push(name.clone());
    }
    fields.extend(figures::name_of(header).or_else(|| figures::name_of(&name)));
    if signals.iter().any(|signal| normalize_name(signal) == name) {
        fields.push(signal_column(&name));
    }
    fields
}

/// Returns the fields that a flag names. There, CPU and memory need no unit in their names.
pub fn fields_for_flag(name: &str, signals: &[&str]) -> Vec<String> {
    match normalize_name(name).as_str() {
        "cpu" => vec![CPU.to_owned()],
        "hot_cpu" => vec![HOT_CPU.to_owned()],
        "memory" => vec![MEMORY.to_owned()],
        _ => fields(name, signals),
    }
}

pub fn unknown_field(name: &str) -> String {
    format!(
        "there is no field {name:?}; use cpu, memory, hot_cpu, a figure of /state such as host_websockets, or the name of \
        one of the plugin's signals"
    )
}

/// Returns the name under which a trace holds a signal.
pub fn signal_column(signal: &str) -> String {
    format!("{SIGNAL_PREFIX}{}", normalize_name(signal))
}

pub fn is_signal(field: &str) -> bool {
    field.starts_with(SIGNAL_PREFIX)
}

/// Returns headers as a list for a message.
pub fn list<'a>(headers: impl IntoIterator<Item = &'a String>) -> String {
    let named = headers.into_iter().filter(|header| !header.is_empty());
    celld_text::clean(&named.map(String::as_str).collect::<Vec<_>>().join(", "), 400)
}

/// Returns a name in lower case, with one underscore between its words: `CPU (millicores)` becomes `cpu_millicores`.
pub fn normalize_name(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}
