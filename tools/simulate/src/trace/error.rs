//! The errors in a trace.

/// Why a trace cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The file is not text, or is too large.
    #[error(transparent)]
    File(#[from] celld_manifest::ReadError),
    /// The file as a whole is not a trace.
    #[error("{0}")]
    NotATrace(String),
    /// The row with this number has an error.
    #[error("row {0}: {1}")]
    Row(u64, String),
}
