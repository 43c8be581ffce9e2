//! Reads the time column, which holds either seconds from the start or timestamps.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use super::{error::TraceError, numbers::NumberFormat, table::Table};

/// The length of the longest trace. Simulating a year already takes minutes.
const LONGEST_MS: i64 = 366 * 86_400_000;
/// A number of at least this size is a Unix time in milliseconds.
const UNIX_MS: f64 = 1e11;
/// A number of at least this size, but below `UNIX_MS`, is a Unix time in seconds.
const UNIX_SECONDS: f64 = 1e9;
/// The day numbers that spreadsheets use for the years 1982 to 2118.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..80_000.0;

/// Returns the time of the first row if the trace has timestamps, and each row's offset in milliseconds from second 0.
pub fn read(table: &Table, number_format: NumberFormat) -> Result<(Option<i64>, Vec<i64>), TraceError> {
    let is_seconds = table.header[table.time] == "seconds";
    let mut start = None;
    let mut offsets = Vec::<i64>::new();
    for (line, cells) in &table.rows {
        let cell = cells.get(table.time).unwrap_or_default();
        let fault =
            |cause: &str| TraceError::Row(*line, format!("the time is {:?}, {cause}", celld_text::clean(cell, 40)));
        let offset = match (number_format.parse(cell), is_seconds) {
            (Ok(None), _) => Err("which is empty; give every row one, or remove the row"),
            (Ok(Some(number)), false) if offsets.is_empty() && SPREADSHEET_DAYS.contains(&number) => {
                Err("which could be a spreadsheet's number for a day; format the column as dates, or name it seconds")
            }
            (Ok(Some(number)), _) if number < UNIX_SECONDS => Ok(millis(number * 1000.0)),
            (Ok(Some(number)), _) => Ok(millis(if number < UNIX_MS { number * 1000.0 } else { number }))
                .map(|at| at - *start.get_or_insert(at)),
            (Err(cause), true) => Err(cause),
            (Err(_), false) => timestamp(cell).map(|at| at - *start.get_or_insert(at)),
        };
        let offset = offset.map_err(fault)?;
        if offsets.last().is_some_and(|previous| offset <= *previous) || offset < 0 {
            return Err(fault(
                "which is not after the row before; sort the rows by time, oldest first, and keep one for each time",
            ));
        }
        if offset > LONGEST_MS
            || start.is_some_and(|start| Timestamp::from_millisecond(start.saturating_add(2 * LONGEST_MS)).is_err())
        {
            return Err(fault("which is past the limit of 366 days; shorten the trace"));
        }
        offsets.push(offset);
    }
    Ok((start, offsets))
}

#[allow(clippy::cast_possible_truncation)]
fn millis(number: f64) -> i64 {
    number.round() as i64
}

/// Parses a timestamp into Unix milliseconds. A time with no zone is taken as UTC.
fn timestamp(cell: &str) -> Result<i64, &'static str> {
    let cell = cell.trim_end_matches(" UTC");
    let local = || {
        let formats = ["%d.%m.%Y %H:%M:%S", "%d.%m.%Y %H:%M", "%Y/%m/%d %H:%M:%S", "%Y/%m/%d %H:%M"];
        let time =
            cell.parse().ok().or_else(|| formats.iter().find_map(|format| DateTime::strptime(format, cell).ok()))?;
        TimeZone::UTC.to_timestamp(time).ok()
    };
    let time = cell.parse::<Timestamp>().ok().or_else(local);
    time.map(Timestamp::as_millisecond).ok_or(if cell.contains('/') {
        "where day and month could be either way round; write it like 2030-01-31 12:00:00"
    } else {
        "which is not a timestamp; write it like 2030-01-31 12:00:00, or as Unix time"
    })
}
