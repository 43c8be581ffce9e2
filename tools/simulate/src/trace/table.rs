//! Finds the header and the delimiter, and splits the rows.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{
    columns::{CPU, normalize_name},
    error::TraceError,
};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The number of lines that are searched for the header. A title and a few notes may come before it.
const LINES_BEFORE_HEADER: usize = 20;

pub struct Table {
    pub delimiter: u8,
    /// The normalized name of each column.
    pub header: Vec<String>,
    /// The index of the time column.
    pub time: usize,
    /// The rows, each with its line number in the file. Blank rows are left out.
    pub rows: Vec<(u64, StringRecord)>,
}

impl Table {
    pub fn parse(text: &str) -> Result<Self, TraceError> {
        let found = (1..).zip(text.lines()).take(LINES_BEFORE_HEADER).find_map(|(number, line)| {
            let headers = DELIMITERS
                .map(|delimiter| (delimiter, split(line, delimiter).iter().map(normalize_name).collect::<Vec<_>>()));
            let (delimiter, header) =
                headers.into_iter().find(|(_, header)| header.len() > 1 && header.iter().any(|name| name == CPU))?;
            Some((number, delimiter, header))
        });
        let Some((header_line, delimiter, header)) = found else {
            return Err(TraceError::NotATrace(format!(
                "no row names the column {CPU}; start with a header such as seconds,{CPU}"
            )));
        };
        let at_header = |message: String| TraceError::Row(header_line, message);
        let time =
            ["seconds", "time", "timestamp"].iter().find_map(|name| header.iter().position(|column| column == name));
        let time = time.ok_or_else(|| at_header("there is no time column; name one seconds or time".to_owned()))?;
        if let Some((_, name)) =
            header.iter().enumerate().find(|(index, name)| !name.is_empty() && header[..*index].contains(name))
        {
            return Err(at_header(format!("two columns are named {name}; keep one")));
        }

        let mut rows = Vec::new();
        for (number, line) in (1..)
            .zip(text.lines())
            .filter(|(number, line)| *number > header_line && !line.trim_start().starts_with('#'))
        {
            let cells = split(line, delimiter);
            if cells.iter().all(str::is_empty) || cells.iter().map(normalize_name).eq(header.iter().cloned()) {
                continue;
            }
            if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                let counts = format!("it has {} cells, and the header has {}", cells.len(), header.len());
                return Err(TraceError::Row(number, format!("{counts}; put a number that has a comma in quotes")));
            }
            rows.push((number, cells));
        }
        if rows.len() < 2 {
            return Err(TraceError::NotATrace(
                "it has fewer than two rows; the last row ends the run, so add one".to_owned(),
            ));
        }
        Ok(Self { delimiter, header, time, rows })
    }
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
