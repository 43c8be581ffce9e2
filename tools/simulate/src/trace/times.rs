//! Reads the time column, which holds either seconds from the start or timestamps.

use jiff::{
    Timestamp,
    civil::{DateTime, Weekday},
    tz::TimeZone,
};

use super::{
    LONGEST_MS,
    columns::{Column, TIME},
    error::TraceError,
    numbers::NumberFormat,
    table::Table,
    units,
};

/// The start of virtual time for a trace that has only seconds: Monday, 2024-01-01T00:00:00Z.
const DEFAULT_START_MS: i64 = 1_704_067_200_000;
/// A number of seconds of at least this size is a Unix time.
const UNIX_SECONDS: f64 = 1e9;
/// The day numbers that spreadsheets use for the years 1982 to 2118.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..80_000.0;
const HOUR_MS: i64 = 3_600_000;

/// How a cell gives its time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    FromStart,
    /// A Unix time, or a timestamp with an offset.
    Absolute,
    /// A timestamp with no offset, which is taken as UTC.
    NoOffset,
}

/// Returns the time of second 0 in Unix milliseconds, and each row's offset from it.
pub fn read(table: &Table, column: &Column, number_format: NumberFormat) -> Result<(i64, Vec<i64>), TraceError> {
    let fault = |row: usize, cause: &str| {
        let (line, cells) = &table.rows[row];
        let cell = celld_text::clean(cells.get(column.index).unwrap_or_default(), 40);
        TraceError::Row(*line, format!("the time is {cell:?}, {cause}"))
    };
    let numbers = table.rows.iter().filter_map(|(_, cells)| number_format.parse(cells.get(column.index)?).ok()?);
    let are_spreadsheet_days = numbers.reduce(f64::min).is_some_and(|lowest| SPREADSHEET_DAYS.contains(&lowest));
    let mut times: Vec<(i64, Form)> = Vec::new();
    for (row, (_, cells)) in table.rows.iter().enumerate() {
        let cell = cells.get(column.index).unwrap_or_default();
        let (number, scale) = match units::split(cell) {
            (number, unit) if let Some(scale) = units::scale(TIME, unit) => (number, Some(scale)),
            _ => (cell, column.scale),
        };
        let time = match (number_format.parse(number), scale) {
            (Ok(None), _) => Err("which is empty; give every row one, or remove the row"),
            (Ok(Some(number)), _) if number < 0.0 => Err("which is before the start; count from 0"),
            (Ok(Some(_)), None) if are_spreadsheet_days => {
                Err("which could be a spreadsheet's number for a day; format the column as dates, or name it seconds")
            }
            (Ok(Some(number)), scale) => Ok(from_number(number * scale.unwrap_or(1.0))),
            (Err(cause), Some(_)) => Err(cause),
            (Err(_), None) => from_timestamp(cell),
        };
        let (at, form) = time.map_err(|cause| fault(row, cause))?;
        if times.first().is_some_and(|(_, first)| (*first == Form::FromStart) != (form == Form::FromStart)) {
            return Err(fault(row, "which has another form than in the first row; use seconds or dates throughout"));
        }
        times.push((at, form));
    }
    if let Some(row) = clock_change(&times) {
        let remedy = "export the times in UTC, or with their offsets";
        return Err(fault(row, &format!("which looks like a clock change that repeats an hour; {remedy}")));
    }

    let is_from_start = times.first().is_none_or(|(_, form)| *form == Form::FromStart);
    let first = if is_from_start { 0 } else { times.iter().map(|(at, _)| *at).min().unwrap_or_default() };
    let is_too_late = |(at, _): &(i64, Form)| {
        at - first > LONGEST_MS || Timestamp::from_millisecond(at.saturating_add(LONGEST_MS)).is_err()
    };
    if let Some(row) = times.iter().position(is_too_late) {
        return Err(fault(row, "which is past the limit of 366 days; shorten the trace"));
    }
    Ok((if is_from_start { DEFAULT_START_MS } else { first }, times.iter().map(|(at, _)| at - first).collect()))
}

/// Reads a number of seconds from the start, or a Unix time in seconds, milliseconds, microseconds or nanoseconds.
#[allow(clippy::cast_possible_truncation, reason = "the cast saturates")]
fn from_number(number: f64) -> (i64, Form) {
    let millis = match number {
        ..1e11 => number * 1000.0,
        ..1e14 => number,
        ..1e17 => number / 1e3,
        _ => number / 1e6,
    };
    (millis.round() as i64, if number < UNIX_SECONDS { Form::FromStart } else { Form::Absolute })
}

/// Parses a timestamp into Unix milliseconds.
fn from_timestamp(cell: &str) -> Result<(i64, Form), &'static str> {
    if let Ok(time) = cell.parse::<Timestamp>() {
        return Ok((time.as_millisecond(), Form::Absolute));
    }
    let (cell, form) = cell.strip_suffix(" UTC").map_or((cell, Form::NoOffset), |cell| (cell, Form::Absolute));
    let formats = ["%d.%m.%Y %H:%M:%S", "%d.%m.%Y %H:%M", "%Y/%m/%d %H:%M:%S", "%Y/%m/%d %H:%M"];
    let time = cell.parse().ok().or_else(|| formats.iter().find_map(|format| DateTime::strptime(format, cell).ok()));
    match time.and_then(|time| TimeZone::UTC.to_timestamp(time).ok()) {
        Some(time) => Ok((time.as_millisecond(), form)),
        None if cell.contains('/') => {
            Err("where day and month could be either way round; write it like 2030-01-31 12:00:00")
        }
        None => Err("which is not a timestamp; write it like 2030-01-31 12:00:00, or as Unix time"),
    }
}

/// Returns the row at which local time falls back. The rows are then in order, oldest or newest first, apart from one
/// step of under an hour the other way. Sorting them would mix two different hours.
fn clock_change(times: &[(i64, Form)]) -> Option<usize> {
    [1, -1].into_iter().find_map(|direction| {
        let step = |row: usize| (times[row].0 - times[row - 1].0) * direction;
        let out_of_order: Vec<_> = (1..times.len()).filter(|row| step(*row) < 0).collect();
        let [row] = out_of_order[..] else { return None };
        let (at, form) = times[row];
        let is_change = times.len() > 3 && form == Form::NoOffset && -step(row) < HOUR_MS && could_clocks_fall_back(at);
        is_change.then_some(row)
    })
}

/// Clocks fall back in a weekend night of autumn, which in the south is in April.
fn could_clocks_fall_back(local_ms: i64) -> bool {
    let local = TimeZone::UTC.to_datetime(Timestamp::from_millisecond(local_ms).unwrap_or_default());
    [4, 10, 11].contains(&local.month())
        && matches!(local.weekday(), Weekday::Saturday | Weekday::Sunday)
        && !(4..23).contains(&local.hour())
}
