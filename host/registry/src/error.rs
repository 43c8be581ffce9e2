//! Why a registry gave nothing that can be used.

use std::time::Duration;

use crate::Sha256;

/// What went wrong with one registry. The caller adds its name.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The certificates that it is to be checked against are unusable.
    #[error("the certificates to trust cannot be used ({0}); give the CA's certificate as PEM")]
    Authority(String),
    /// There is no connection to it.
    #[error("it cannot be reached ({0}); check its name, and the proxy variables")]
    Unreachable(String),
    /// There is no TLS connection to it.
    #[error(
        "there is no trusted TLS connection to it ({0}); name its CA (ca under registries, or --ca-file) or, if it has no TLS, allow that (plainHttp, or --plain-http)"
    )]
    Tls(String),
    /// It is too slow.
    #[error("it did not answer within {0:?}; try again, or raise its timeout")]
    Timeout(Duration),
    /// It wants credentials, and there are none.
    #[error("it asks for credentials, and there are none for it; add a pull Secret, or run `docker login`")]
    Anonymous,
    /// It does not accept the credentials.
    #[error("it refused the credentials (status {0}); renew them, and check their rights to this repository")]
    Denied(u16),
    /// It does not have what was asked for.
    #[error("it has no {0}; check the repository, and use the manifest digest that the push printed")]
    NotFound(String),
    /// It asks not to be called for a while.
    #[error("it is busy (status {status}), and asks for a pause of {pause:?}")]
    Busy {
        /// The status of its answer.
        status: u16,
        /// Its `Retry-After`.
        pause: Duration,
    },
    /// It failed in another way.
    #[error("it answered with status {0}{1}")]
    Status(u16, String),
    /// It sends or announces too much.
    #[error("the {what} is over its limit of {limit} bytes")]
    TooLarge {
        /// What is being read.
        what: &'static str,
        /// The most bytes that are accepted.
        limit: usize,
    },
    /// It sent something else than was asked for.
    #[error("it sent bytes with the digest {actual} in place of {expected}; check the registry and any proxy")]
    WrongBytes {
        /// What was asked for.
        expected: Sha256,
        /// What came.
        actual: Sha256,
    },
    /// Its answer does not follow the protocol, or is not a plugin.
    #[error("{0}")]
    Unusable(String),
    /// No trusted key has signed the manifest.
    #[error("{0}; sign the manifest digest with cosign 3 and one of the keys in signatures.publicKeys")]
    Unsigned(&'static str),
}

impl Error {
    /// The message, with what went wrong in finding credentials if that may be the cause.
    pub fn explained(&self, trouble: Option<String>) -> String {
        let trouble = trouble.filter(|_| matches!(self, Self::Anonymous | Self::Denied(_)));
        trouble.map_or_else(|| self.to_string(), |message| format!("{self} ({message})"))
    }

    pub(crate) fn transport(error: reqwest::Error, timeout: Duration) -> Self {
        if error.is_timeout() {
            return Self::Timeout(timeout);
        }
        let cause = root_cause(error);
        let is_tls = ["certificate", "corrupt message", "handshake"].iter().any(|sign| cause.contains(sign));
        if is_tls { Self::Tls(cause) } else { Self::Unreachable(cause) }
    }
}

/// The URL stays out, as that of a redirect can hold a token.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
