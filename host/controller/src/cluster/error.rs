//! How a request to the API server can fail.

use std::time::Duration;

/// An admission webhook may take 30 seconds.
const TIMEOUT: Duration = Duration::from_secs(45);

/// Why a pass ended early. It is started again.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("something changed during the pass")]
    Stale,
    #[error("a request to the API server failed: {0}")]
    Api(Box<kube::Error>),
    #[error("the API server did not answer within {TIMEOUT:?}")]
    Timeout,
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
    /// The API server's words, if it refused for a reason that asking again will not change.
    pub fn refusal(&self) -> Option<(u16, String)> {
        let Self::Api(error) = self else { return None };
        let kube::Error::Api(status) = &**error else { return None };
        matches!(status.code, 400 | 403 | 413 | 422).then(|| (status.code, status.message.clone()))
    }
}

pub async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, Box::pin(request)).await.unwrap_or(Err(Error::Timeout))
}
