//! Why a query has no result.

/// Why a query has no result. Callers print the message after "Prometheus:". Any text from the server is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// The CA file cannot be read.
    #[error("its certificates cannot be loaded ({0}); check prometheus.caFile")]
    Certificates(String),
    /// The token file cannot be read.
    #[error("cannot read prometheus.tokenFile: {0}")]
    Token(String),
    /// The header with this name cannot be sent.
    #[error("the header {0:?} cannot be sent; use letters, digits and dashes in its name, and one line as its value")]
    Header(String),
    /// The server did not answer within the time limit.
    #[error("it did not answer in time")]
    TimedOut,
    /// The connection failed.
    #[error("it cannot be reached")]
    Unreachable,
    /// The reply is too large for one series.
    #[error("its answer is larger than 1 MiB; aggregate the query to one series")]
    TooLarge,
    /// The server wants credentials or a tenant.
    #[error("it answered with status {0}; give it a token, or the headers that it needs")]
    Unauthorized(u16),
    /// The reply has this status, and is not from the Prometheus API.
    #[error("it answered with status {0}")]
    Status(u16),
    /// The reply is not from the Prometheus API.
    #[error("its answer is not the result of a query; check the URL")]
    Unreadable,
    /// The server refused the query, for this reason.
    #[error("it refused the query: {0}")]
    Refused(String),
    /// The server could not read all of its data, and gave this warning.
    #[error("its answer is partial: {0}")]
    Partial(String),
    /// The result is empty.
    #[error("the query matches no series")]
    NoSeries,
    /// The result has several series, or is not a number.
    #[error("the query must give one number; aggregate it, as with sum()")]
    NotOneNumber,
    /// The result is NaN or infinite.
    #[error("the value is not a finite number")]
    NotFinite,
}
