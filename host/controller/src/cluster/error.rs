//! Defines how a request to the API server can fail.

use std::time::Duration;

/// An admission webhook may take 30 seconds.
const TIMEOUT: Duration = Duration::from_secs(45);

/// Why a request ended a reconcile early. The reconcile is retried.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An object changed or disappeared after it was read.
    #[error("something changed during the reconcile")]
    Stale,
    /// The request failed for a reason other than a conflict or a missing object.
    #[error("a request to the API server failed: {}", celld_text::with_root_cause(&**.0))]
    Api(Box<kube::Error>),
    /// The API server did not answer in time.
    #[error("the API server did not answer within {TIMEOUT:?}")]
    Timeout,
    /// The request was not sent, because this process does not hold the Lease.
    #[error("this process does not hold the Lease")]
    NotLeader,
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Stale,
            _ => Self::Api(error.into()),
        }
    }
}

impl Error {
    /// Returns the API server's status code and message, if it refused for a reason that a retry will not change.
    pub fn refusal(&self) -> Option<(u16, String)> {
        let Self::Api(error) = self else { return None };
        let kube::Error::Api(status) = &**error else { return None };
        matches!(status.code, 400 | 403 | 413 | 422).then(|| (status.code, status.message.clone()))
    }
}

/// Awaits a request, and fails with [`Error::Timeout`] if it takes longer than 45 seconds.
pub async fn with_timeout<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, Box::pin(request)).await.unwrap_or(Err(Error::Timeout))
}
