//! What a guest says during one call.

use crate::{Bytes, Level};

/// Enough for a panic message. Only the end is kept, since that is where one would be.
const STDERR_BYTES: usize = 2048;
/// Counted for each line, so that a flood of empty ones is bounded too.
const LINE_OVERHEAD: usize = 32;

/// The log of one call, cleaned and within the plugin's limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuestLog {
    /// The lines that fitted.
    pub lines: Vec<(Level, String)>,
    /// How many did not.
    pub dropped: usize,
}

pub struct Recorder {
    log: GuestLog,
    room: usize,
    last_error: String,
    stderr: Vec<u8>,
}

impl Recorder {
    pub fn new(limit: Bytes) -> Self {
        Self { log: GuestLog::default(), room: limit.0, last_error: String::new(), stderr: Vec::new() }
    }

    pub fn write(&mut self, level: Level, message: &str) {
        let line = celld_text::clean(message, celld_text::MESSAGE_BYTES);
        if level == Level::Error {
            self.last_error.clone_from(&line);
        }
        match self.room.checked_sub(line.len() + LINE_OVERHEAD) {
            Some(room) if self.log.dropped == 0 => {
                self.room = room;
                self.log.lines.push((level, line));
            }
            _ => self.log.dropped += 1,
        }
    }

    pub fn write_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend(&bytes[bytes.len().saturating_sub(STDERR_BYTES)..]);
        self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
    }

    /// The guest's own account of a trap, if it left one.
    pub fn last_words(&self) -> Option<String> {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(celld_text::MESSAGE_BYTES))..];
        [self.last_error.clone(), celld_text::clean(tail, celld_text::MESSAGE_BYTES)]
            .into_iter()
            .find(|words| !words.is_empty())
    }

    pub fn finish(self) -> GuestLog {
        self.log
    }
}
