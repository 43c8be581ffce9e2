//! Reads lines of records, as they are saved, appended or logged.

use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Context, Result, ensure};
use celld_policy::record::{ReadError, Record};

/// A hundred members with the largest `/state`, written out as a JSON string twice over.
const LINE_BYTES: u64 = 16 << 20;

/// Hands each record to `take` with its line's number, one at a time. `origin` names the source in messages.
pub fn read(source: impl Read, origin: &str, mut take: impl FnMut(usize, Record) -> Result<()>) -> Result<()> {
    let unreadable = || format!("cannot read {origin}");
    let mut source = BufReader::new(source);
    // PowerShell saves what it redirects as UTF-16.
    let is_wide = matches!(
        source.fill_buf().with_context(unreadable)?,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..]
    );
    let mut lines: Box<dyn BufRead> = if is_wide {
        Box::new(Cursor::new(celld_manifest::read_text(source).with_context(unreadable)?))
    } else {
        Box::new(source)
    };
    let (mut line, mut is_log) = (Vec::new(), false);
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
            // The operator's last words are plain text.
            text if is_log && !text.starts_with(b"{") => {}
            text => match Record::read(text).inspect(|record| is_log |= record.is_none()) {
                Ok(record) => record.map_or(Ok(()), |record| take(number, record))?,
                Err(torn @ ReadError::Torn) => eprintln!("warning: {origin}:{number}: the line is skipped, as {torn}"),
                Err(error) => return Err(error).context(format!("{origin}:{number}")),
            },
        }
    }
    Ok(())
}
