//! Reads records, one on each line, from an export, a records file or the operator's log.

use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Context, Result, ensure};
use celld_policy::record::{ReadError, Record};

/// A line this long holds a hundred members with the largest `/state`, encoded twice as a JSON string.
const LINE_BYTES: u64 = 16 << 20;

/// Calls `on_record` with each record and its line number. `origin` names the source in messages.
pub fn read(source: impl Read, origin: &str, mut on_record: impl FnMut(usize, Record) -> Result<()>) -> Result<()> {
    let unreadable = || format!("cannot read {origin}");
    let mut source = BufReader::new(source);
    // PowerShell saves what it redirects as UTF-16.
    let is_utf16 = matches!(
        source.fill_buf().with_context(unreadable)?,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..]
    );
    let mut lines: Box<dyn BufRead> = if is_utf16 {
        Box::new(Cursor::new(celld_manifest::read_text(source).with_context(unreadable)?))
    } else {
        Box::new(source)
    };
    let mut line = Vec::new();
    let mut is_log = false;
    for number in 1.. {
        line.clear();
        let length = lines.by_ref().take(LINE_BYTES + 1).read_until(b'\n', &mut line).with_context(unreadable)?;
        ensure!(
            length as u64 <= LINE_BYTES,
            "{origin}:{number}: the line is longer than 16 MiB; name a file with one record on each line"
        );
        match line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii() {
            _ if length == 0 => break,
            [] => {}
            // The error that the operator prints when it exits is plain text, not JSON.
            text if is_log && !text.starts_with(b"{") => {}
            text => match Record::read(text) {
                Ok(Some(record)) => on_record(number, record)?,
                Ok(None) => is_log = true,
                Err(error @ ReadError::Truncated) => {
                    eprintln!("warning: {origin}:{number}: the line is skipped, because {error}");
                }
                Err(error) => return Err(error).context(format!("{origin}:{number}")),
            },
        }
    }
    Ok(())
}
