//! Reads the text of a file in UTF-8 or UTF-16.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{MAX_BYTES, ReadError};

/// Reads a text file in UTF-8 or UTF-16, and converts every line ending to a line feed.
pub fn read_text(source: impl Read) -> Result<String, ReadError> {
    let (text, is_damaged) = decode(source)?;
    check_characters(text, is_damaged)
}

/// Returns the text of a file, and whether some of its bytes could not be decoded.
pub fn decode(source: impl Read) -> Result<(String, bool), ReadError> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(ReadError::TooLarge(format!("it is larger than the limit of {} MiB; split it", MAX_BYTES >> 20)));
    }
    let (encoding, bom_length) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
        [0, 1..=0x7f, ..] => (UTF_16BE, 0),
        [1..=0x7f, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[bom_length..]);
    // Joining files with `cat` leaves their byte order marks at the starts of lines.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    Ok((text.trim_end_matches('\u{1a}').to_owned(), is_damaged))
}

/// Fails for a text that has a character which is not valid.
pub fn check_characters(text: String, is_damaged: bool) -> Result<String, ReadError> {
    // Bytes of a legacy code page are harmless in a comment. Anywhere else, their meaning would have to be guessed.
    let is_bad = |line: &str| {
        let code = if line.contains(['"', '\'']) { line } else { line.split(" #").next().unwrap_or(line) };
        line.contains('\0') || is_damaged && !line.trim_start().starts_with('#') && code.contains('\u{fffd}')
    };
    match (1..).zip(text.lines()).find(|(_, line)| is_bad(line)) {
        Some((line, _)) => Err(ReadError::Malformed {
            line,
            message: "this is not UTF-8 or UTF-16 text".into(),
            remedy: "save the file as UTF-8",
        }),
        None => Ok(text),
    }
}
