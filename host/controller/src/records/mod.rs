//! Stores the records of plugin calls in a bounded buffer and, if configured, in a file and in the log.

mod buffer;
mod file;

use std::{io, path::PathBuf, sync::Arc};

use celld_policy::record::Record;
use jiff::Timestamp;
use parking_lot::Mutex;

use self::{buffer::Buffer, file::RotatedFile};

/// Log lines with this target are written at every log level.
pub const LOG_TARGET: &str = "decisions";

/// How the records of plugin calls are kept.
#[derive(Clone, Debug)]
pub struct RecordSettings {
    /// The buffer in memory holds at most this many bytes.
    pub buffer: usize,
    /// If this is set, records are also written to this file, which is rotated at this size.
    pub file: Option<(PathBuf, usize)>,
    /// If this is true, each record is also logged.
    pub are_logged: bool,
}

pub struct Records {
    pub(crate) since: Timestamp,
    pub(crate) buffer: Mutex<Buffer>,
    file: Option<RotatedFile>,
    are_logged: bool,
}

impl Records {
    pub fn open(RecordSettings { buffer, file, are_logged }: RecordSettings) -> io::Result<Self> {
        let file = file.map(|(path, size)| RotatedFile::open(path, size)).transpose()?;
        Ok(Self { since: Timestamp::now(), buffer: Mutex::new(Buffer::new(buffer)), file, are_logged })
    }

    pub fn keep(&self, records: Vec<Record>) {
        for record in records {
            let line: Arc<str> = record.line().into();
            if self.are_logged {
                tracing::info!(target: LOG_TARGET, record = &*line, "decision");
            }
            if let Some(file) = &self.file {
                file.append(line.clone());
            }
            let has_acted = record.has_acted();
            self.buffer.lock().push((record.namespace, record.name), line, has_acted);
        }
    }

    /// Logs a step of a disk replacement before it is taken, so that the log has the step even after a crash.
    pub fn log_replacement_step(step: &str, record: Option<&Record>) {
        let record = record.map(|record| record.clone().redacted().line());
        tracing::warn!(target: LOG_TARGET, record, "about to {step}");
    }
}
