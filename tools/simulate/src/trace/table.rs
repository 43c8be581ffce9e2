//! Finds the header and the delimiter, and splits the rows.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{
    columns::{self, ColumnFlag, TIME_HEADERS, normalize_name},
    error::TraceError,
};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The number of lines that are searched for the header. A title and a few notes may come before it.
const LINES_BEFORE_HEADER: usize = 20;

pub struct Table {
    pub delimiter: u8,
    pub headers: Vec<String>,
    /// The rows, each with its line number in the file. Blank rows are left out.
    pub rows: Vec<(u64, StringRecord)>,
}

impl Table {
    pub fn parse(text: &str, flags: &[ColumnFlag]) -> Result<Self, TraceError> {
        let (header_line, delimiter, header) =
            find_header(text, flags).ok_or_else(|| TraceError::NotATrace(columns::no_time_column()))?;
        let names: Vec<_> = header.iter().map(normalize_name).collect();
        let mut rows = Vec::new();
        for (number, line) in (1..)
            .zip(text.lines())
            .filter(|(number, line)| *number > header_line && !line.trim_start().starts_with('#'))
        {
            let cells = split(line, delimiter);
            if cells.iter().all(str::is_empty) || cells.iter().map(normalize_name).eq(names.iter().cloned()) {
                continue;
            }
            if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                let counts = format!("it has {} cells, and the header has {}", cells.len(), header.len());
                return Err(TraceError::Row(number, format!("{counts}; put a number that has a comma in quotes")));
            }
            rows.push((number, cells));
        }
        Ok(Self { delimiter, headers: header.iter().map(str::to_owned).collect(), rows })
    }
}

/// Returns the header's line number, its delimiter and its cells. The header is the last line that names a time column
/// before the first line of data. So a line such as `Time,last 7 days` may come above it.
fn find_header(text: &str, flags: &[ColumnFlag]) -> Option<(u64, u8, StringRecord)> {
    let is_time = |header: &str| match flags.iter().find(|flag| flag.is_time()) {
        Some(flag) => flag.is_for(header),
        None => TIME_HEADERS.contains(&normalize_name(header).as_str()),
    };
    let mut header = None;
    for (number, line) in (1..).zip(text.lines()).take(LINES_BEFORE_HEADER) {
        let mut splits = DELIMITERS.into_iter().map(|delimiter| (number, delimiter, split(line, delimiter)));
        if let Some(found) = splits.find(|(.., cells)| cells.len() > 1 && cells.iter().any(is_time)) {
            header = Some(found);
        } else if let Some((_, delimiter, cells)) = &header {
            let time = split(line, *delimiter).get(cells.iter().position(is_time)?).map(str::to_owned);
            if time.is_some_and(|time| time.starts_with(|first: char| first.is_ascii_digit())) {
                break;
            }
        }
    }
    header
}

/// Splits one line into cells. Each line is parsed alone, so that a stray quote in a title cannot affect later rows.
fn split(line: &str, delimiter: u8) -> StringRecord {
    let mut cells = if line.contains('"') {
        let mut reader =
            ReaderBuilder::new().delimiter(delimiter).has_headers(false).trim(Trim::All).from_reader(line.as_bytes());
        reader.records().next().and_then(Result::ok).unwrap_or_default()
    } else {
        line.split(char::from(delimiter)).collect()
    };
    cells.trim();
    cells
}
