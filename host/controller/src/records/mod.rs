//! Where the records of plugin calls go: a bounded buffer, and if asked a file and the log.

mod buffer;

mod file;

use std::{io, path::PathBuf, sync::Arc};

use celld_policy::record::Record;
use jiff::Timestamp;
use parking_lot::Mutex;

use self::{buffer::Buffer, file::RotatedFile};

/// The target of the log lines that no level holds back.
pub const LOG_TARGET: &str = "decisions";

/// How records are kept.
#[derive(Clone, Debug)]
pub struct RecordSettings {
    /// The bytes that the buffer holds.
    pub buffer: usize,
    /// A file for them, and the size at which it is rotated.
    pub file: Option<(PathBuf, usize)>,
    /// Whether each goes to the log.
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

    /// Logs a step of a disk replacement before it is taken, so that no crash can leave it untold.
    pub fn announce(step: &str, record: Option<&Record>) {
        let record = record.map(|record| record.clone().redacted().line());
        tracing::warn!(target: LOG_TARGET, record, "about to {step}");
    }
}
