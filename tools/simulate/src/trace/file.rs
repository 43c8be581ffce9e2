//! Reads a trace from CSV, as spreadsheets and Grafana export it, or from a saved reply of Prometheus.

use std::{collections::BTreeSet, io::Read};

use super::{
    Row, Trace,
    columns::{self, CPU, Column, ColumnFlag, HOT_CPU, MEMORY, normalize_name},
    error::TraceError,
    gaps,
    numbers::NumberFormat,
    query_reply,
    table::Table,
    times, units,
};

/// The highest value of any field but a signal. A float holds every whole number up to here.
const HIGHEST: f64 = 1e15;

/// What the reader needs to know besides the file.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions<'a> {
    /// The names of the signals, whose columns are also read.
    pub signals: &'a [&'a str],
    /// The fields and units of columns that do not have a field's name.
    pub columns: &'a [ColumnFlag],
    /// More memory than the fleet could use. A higher total must be in another unit.
    pub max_plausible_memory_mib: u32,
}

impl Trace {
    /// Reads a trace. Also returns a note for each thing that the trace's author may not expect.
    pub fn read(source: impl Read, options: ReadOptions<'_>) -> Result<(Self, Vec<String>), TraceError> {
        let text = celld_manifest::read_text(source)?;
        let is_json = text.trim_start().starts_with('{');
        let table = if is_json { query_reply::to_table(&text)? } else { Table::parse(&text, options.columns)? };
        let time = columns::time(&table.headers, options.columns)?;
        let columns = columns::values(&table.headers, options.columns, options.signals)?;
        let indexes: Vec<_> = columns.iter().map(|column| column.index).collect();
        let mut reader = Reader { number_format: NumberFormat::of(&table, &indexes), table: &table, notes: Vec::new() };

        let unused = (0..table.headers.len()).filter(|index| *index != time.index && !indexes.contains(index));
        reader.note("are neither load, a /state figure nor a signal, and are not used", unused);
        let (columns, empty): (Vec<_>, Vec<_>) = columns.into_iter().partition(|column| reader.has_values(column));
        reader.note("are empty, and are not used", empty.iter().map(|column| column.index));
        reader.check_series_are_columns(&columns)?;
        reader.check_load(&columns)?;
        for signal in options.signals {
            if columns.iter().all(|column| column.field != columns::signal_column(signal)) {
                reader.notes.push(format!("no column holds the signal {signal}, so it is unknown throughout"));
            }
        }

        let (start_ms, offsets) = times::read(&table, &time, reader.number_format)?;
        let mut rows = reader.sorted_rows(&columns, offsets)?;
        if rows.len() < 2 {
            let message = "it has fewer than two rows; the last row ends the run, so add one";
            return Err(TraceError::NotATrace(message.to_owned()));
        }
        for column in &columns {
            reader.check_unit(column, options.max_plausible_memory_mib.into())?;
        }

        let mut joined = Vec::new();
        let mut with_gaps = Vec::new();
        let mut ambiguous = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            if gaps::fill(&mut rows, position) {
                joined.push(column.index);
            }
            if rows.iter().any(|row| row.values[position].is_none()) {
                with_gaps.push(column.index);
            }
            if reader.cells(column).any(|cell| reader.number_format.is_ambiguous(cell)) {
                ambiguous.push(column.index);
            }
        }
        reader.note("are sampled at different times, so their empty cells repeat the previous value", joined);
        reader.note("have gaps, in which the plugin gets no value and overload may go uncounted", with_gaps);
        reader.note("have numbers like \"1,200\", whose comma is read as a thousands separator", ambiguous);
        let columns = columns.into_iter().map(|column| column.field).collect();
        Ok((Self { start_ms, columns, rows }, reader.notes))
    }
}

struct Reader<'a> {
    table: &'a Table,
    number_format: NumberFormat,
    notes: Vec<String>,
}

impl Reader<'_> {
    fn note(&mut self, remark: &str, indexes: impl IntoIterator<Item = usize>) {
        let headers = columns::list(indexes.into_iter().map(|index| &self.table.headers[index]));
        if !headers.is_empty() {
            self.notes.push(format!("these columns {remark}: {headers}"));
        }
    }

    fn cells(&self, column: &Column) -> impl Iterator<Item = &str> {
        self.table.rows.iter().map(|(_, cells)| cells.get(column.index).unwrap_or_default())
    }

    fn has_values(&self, column: &Column) -> bool {
        column.field == CPU || self.cells(column).any(|cell| self.number_format.parse(cell) != Ok(None))
    }

    /// Fails if the file has nothing that a policy could go by.
    fn check_load(&mut self, columns: &[Column]) -> Result<(), TraceError> {
        if columns.iter().any(|column| column.field == CPU) {
            return Ok(());
        }
        if columns.iter().any(|column| ![MEMORY, HOT_CPU].contains(&column.field.as_str())) {
            self.notes.push(format!("no column is {CPU}, so the members' CPU and memory are unknown"));
            return Ok(());
        }
        let headers = columns::list(&self.table.headers);
        Err(TraceError::NotATrace(format!(
            "there is no column {CPU}; the columns are {headers}. Name one and its unit, as in --column 'HEADER=cpu:cores'"
        )))
    }

    /// Fails if one column holds the values of several series, or of a series that no flag has named.
    fn check_series_are_columns(&self, columns: &[Column]) -> Result<(), TraceError> {
        let find = |name: &str| self.table.headers.iter().position(|header| normalize_name(header) == name);
        let (Some(series), Some(value)) = (find("series").or(find("metric")), find("value")) else { return Ok(()) };
        let names: BTreeSet<_> = self.table.rows.iter().map(|(_, cells)| cells.get(series)).collect();
        let is_value_used = columns.iter().any(|column| column.index == value);
        if columns.is_empty() || (is_value_used && names.len() > 1) {
            let remedy = "export each series as a column, which Grafana calls \"Series joined by time\"";
            return Err(TraceError::NotATrace(format!(
                "it has the series in rows, with one column for all values; {remedy}"
            )));
        }
        Ok(())
    }

    /// Returns the rows in the order of their times. Rows that have the same time become one.
    fn sorted_rows(&self, columns: &[Column], offsets: Vec<i64>) -> Result<Vec<Row>, TraceError> {
        let mut in_order: Vec<_> = offsets.into_iter().zip(&self.table.rows).collect();
        in_order.sort_by_key(|(offset_ms, _)| *offset_ms);
        let mut rows: Vec<Row> = Vec::new();
        for (offset_ms, (line, cells)) in in_order {
            let same_time = rows.pop_if(|last| last.offset_ms == offset_ms);
            let mut row = same_time.unwrap_or_else(|| Row { offset_ms, values: vec![None; columns.len()] });
            for (column, slot) in columns.iter().zip(&mut row.values) {
                let cell = cells.get(column.index).unwrap_or_default();
                let fault = |cause: &str| {
                    let header = celld_text::clean(&self.table.headers[column.index], 80);
                    TraceError::Row(*line, format!("{header} is {:?}, {cause}", celld_text::clean(cell, 40)))
                };
                let value = self.value(column, cell).map_err(|cause| fault(&cause))?;
                if value.is_some() && slot.is_some() && value != *slot {
                    return Err(fault(
                        "and an earlier row has another value at the same time; keep one total for each time, and after \
                        a clock change export the times in UTC",
                    ));
                }
                *slot = value.or(*slot);
            }
            rows.push(row);
        }
        Ok(rows)
    }

    /// Returns a cell's value in the unit of its field.
    fn value(&self, column: &Column, cell: &str) -> Result<Option<f64>, String> {
        let (number, unit) = units::split(cell);
        let Some(number) = self.number_format.parse(number)? else { return Ok(None) };
        let column_scale = column.scale.unwrap_or(1.0);
        let scale = match unit {
            "" => column_scale,
            unit => units::scale(&column.field, unit)
                .or_else(|| Some(units::multiplier(unit)? * column_scale))
                .ok_or_else(|| format!("whose unit is not known; {}", units::advice(&column.field)))?,
        };
        let value = units::convert(number, scale);
        if !value.is_finite() || (!(0.0..=HIGHEST).contains(&value) && !columns::is_signal(&column.field)) {
            return Err("which is out of range; use 0 to 1e15".to_owned());
        }
        Ok(Some(value))
    }

    /// Fails if a column's values are absurd in the unit that its name implies. If the unit is stated, this only adds a note.
    fn check_unit(&mut self, column: &Column, max_plausible_memory_mib: f64) -> Result<(), TraceError> {
        let has_unit = |cell: &&str| units::scale(&column.field, units::split(cell).1).is_some();
        let (stated, bare): (Vec<_>, Vec<_>) = self.cells(column).partition(has_unit);
        let suspected_unit = |cells: Vec<&str>| {
            let highest = cells.iter().filter_map(|cell| self.value(column, cell).ok()?).fold(0.0, f64::max);
            Some((highest, units::suspected_unit(&column.field, highest, max_plausible_memory_mib)?))
        };
        let header = celld_text::clean(&self.table.headers[column.index], 80);
        let field = &column.field;
        let own = units::own_unit(field);
        let describe = |highest, unit| {
            let short = field.trim_end_matches("_millicores").trim_end_matches("_mib");
            format!(
                "the highest value of {header} is {highest}, which looks like {unit} and not {own}; name the unit, as in \
                --column '{header}={short}:{unit}'"
            )
        };
        match (suspected_unit(bare), suspected_unit(stated)) {
            (Some((highest, suspicion)), _) if column.scale.is_none() && suspicion.is_certain => {
                return Err(TraceError::NotATrace(describe(highest, suspicion.unit)));
            }
            (Some((highest, suspicion)), _) if column.scale.is_none() => {
                self.notes.push(describe(highest, suspicion.unit));
            }
            (Some((highest, suspicion)), _) | (None, Some((highest, suspicion))) if suspicion.is_certain => {
                self.notes.push(format!(
                    "the highest value of {header} is {highest} {own}, which is unlikely; check its unit"
                ));
            }
            _ => {}
        }
        Ok(())
    }
}
