//! Collects a guest's log and standard error during one call.

use crate::{Bytes, Level};

/// How much of standard error is kept. This fits a panic message. Only the end is kept, where that message would be.
const STDERR_BYTES: usize = 2048;
/// The bytes that each line counts for in addition to its text, so that the number of empty lines is bounded too.
const LINE_OVERHEAD: usize = 32;

/// The log of one call, made safe to show and cut to the plugin's limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuestLog {
    /// The lines that fit within the limit.
    pub lines: Vec<(Level, String)>,
    /// The number of lines that were dropped because of the limit.
    pub dropped: usize,
}

pub struct LogCollector {
    log: GuestLog,
    bytes_left: usize,
    last_error: String,
    stderr: Vec<u8>,
}

impl LogCollector {
    pub fn new(limit: Bytes) -> Self {
        Self { log: GuestLog::default(), bytes_left: limit.0, last_error: String::new(), stderr: Vec::new() }
    }

    pub fn write(&mut self, level: Level, message: &str) {
        let line = celld_text::clean(message, celld_text::MESSAGE_BYTES);
        if level == Level::Error {
            self.last_error.clone_from(&line);
        }
        match self.bytes_left.checked_sub(line.len() + LINE_OVERHEAD) {
            Some(bytes_left) if self.log.dropped == 0 => {
                self.bytes_left = bytes_left;
                self.log.lines.push((level, line));
            }
            _ => self.log.dropped += 1,
        }
    }

    pub fn write_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend(&bytes[bytes.len().saturating_sub(STDERR_BYTES)..]);
        self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
    }

    /// Returns the guest's explanation of a trap: its last error line, or else the end of its standard error.
    pub fn trap_message(&self) -> Option<String> {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(celld_text::MESSAGE_BYTES))..];
        [self.last_error.clone(), celld_text::clean(tail, celld_text::MESSAGE_BYTES)]
            .into_iter()
            .find(|message| !message.is_empty())
    }

    pub fn finish(self) -> GuestLog {
        self.log
    }
}
