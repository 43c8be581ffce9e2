//! Parses numbers with a decimal point or a decimal comma, and with or without thousands separators.

use super::{table::Table, units};

/// The file's decimal mark, if it is known. The other mark then separates thousands.
#[derive(Clone, Copy)]
pub struct NumberFormat {
    mark: Option<char>,
    /// True if a number in the file proves the mark. False if the mark is unknown or is inferred from the delimiter.
    is_proven: bool,
}

impl NumberFormat {
    /// Detects the format of a table. The first number that can be read in only one way decides for the whole file.
    pub fn of(table: &Table, columns: &[usize]) -> Self {
        let cells = table.rows.iter().flat_map(|(_, cells)| columns.iter().filter_map(|index| cells.get(*index)));
        let cells = cells.map(|cell| units::split(cell).0);
        let mut marks = cells.filter_map(|cell| match ['.', ','].map(|mark| read(cell, mark).is_some()) {
            [true, false] => Some('.'),
            [false, true] => Some(','),
            _ => None,
        });
        let proven = marks.next();
        // If no number proves the mark and commas separate the cells, assume a decimal point.
        Self { mark: proven.or((table.delimiter == b',').then_some('.')), is_proven: proven.is_some() }
    }

    /// Returns true if the cell has a comma, and no number in the file proves whether commas are decimal marks.
    pub fn is_ambiguous(self, cell: &str) -> bool {
        !self.is_proven && cell.contains(',')
    }

    /// Parses a cell. Returns `Ok(None)` for a cell that holds no value.
    pub fn parse(self, cell: &str) -> Result<Option<f64>, &'static str> {
        match cell.to_lowercase().as_str() {
            "" | "null" | "nan" | "undefined" | "n/a" | "#n/a" | "-" => return Ok(None),
            "true" | "yes" => return Ok(Some(1.0)),
            "false" | "no" => return Ok(Some(0.0)),
            _ => {}
        }
        match (self.mark, read(cell, '.'), read(cell, ',')) {
            (_, None, None) => Err("which is not a number; export unformatted data"),
            (Some('.'), Some(value), _)
            | (Some(','), _, Some(value))
            | (None, Some(value), None)
            | (None, None, Some(value)) => Ok(Some(value)),
            (Some(_), _, _) => Err("whose decimal mark is not that of the other numbers; use one throughout"),
            (None, Some(point), Some(comma)) if point.total_cmp(&comma).is_eq() => Ok(Some(point)),
            (None, _, _) => Err(
                "which could be a decimal or a number of thousands; write it without separators of thousands, or with another number of decimals",
            ),
        }
    }
}

fn read(cell: &str, decimal: char) -> Option<f64> {
    let is_separator =
        |c: char| matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’') || matches!(c, '.' | ',') && c != decimal;
    let cell = cell.replace('−', "-");
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((&cell, ""));
    let groups: Vec<_> = whole.split(is_separator).collect();
    let first = groups.first()?.trim_start_matches(['-', '+']);
    let is_grouped =
        (1..=3).contains(&first.len()) && !first.starts_with('0') && groups[1..].iter().all(|group| group.len() == 3);
    let text = if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) };
    text.parse::<f64>().ok().filter(|value| value.is_finite() && (groups.len() == 1 || is_grouped))
}
