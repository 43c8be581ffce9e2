//! The errors of requests to a registry.

use std::time::Duration;

use crate::Sha256;

/// What went wrong with one registry. The caller adds the registry's name to the message.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The configured CA certificates cannot be used.
    #[error("the certificates to trust cannot be used ({0}); give the CA's certificate as PEM")]
    Authority(String),
    /// The client cannot connect to the registry.
    #[error("it cannot be reached ({0}); check its name, and the proxy variables")]
    Unreachable(String),
    /// The client cannot make a trusted TLS connection to the registry.
    #[error(
        "there is no trusted TLS connection to it ({0}); name its CA (ca under registries, or --ca-file) or, if it has no TLS, allow that (plainHttp, or --plain-http)"
    )]
    Tls(String),
    /// The registry's certificate has expired, or is for another name. Naming a CA would not help.
    #[error(
        "its TLS certificate is not valid ({0}); give it a current one that has its host as a subject alternative name, since a common name does not count"
    )]
    Certificate(String),
    /// The registry did not answer within the timeout.
    #[error("it did not answer within {0:?}; try again, or raise its timeout")]
    Timeout(Duration),
    /// The registry asks for credentials, and the client has none.
    #[error("it asks for credentials, and there are none for it; add a pull Secret, or run `docker login`")]
    Anonymous,
    /// The registry refused the credentials with this status.
    #[error("it refused the credentials (status {0}); renew them, and check their rights to this repository")]
    Denied(u16),
    /// The registry does not have what was requested.
    #[error("it has no {0}; check the repository, and use the manifest digest that the push printed")]
    NotFound(String),
    /// The registry asks the client to wait before the next request.
    #[error("it is busy (status {status}), and asks for a pause of {pause:?}")]
    Busy {
        /// The HTTP status of the response.
        status: u16,
        /// The wait that the response's `Retry-After` header asks for.
        pause: Duration,
    },
    /// The registry answered with another error status. The second field is the registry's message, if any.
    #[error("it answered with status {0}{1}")]
    Status(u16, String),
    /// The registry sent or announced more bytes than the limit.
    #[error("the {what} is over its limit of {limit} bytes")]
    TooLarge {
        /// The kind of thing that was being read, such as `manifest`.
        what: &'static str,
        /// The most bytes that may be read.
        limit: usize,
    },
    /// The registry sent bytes that do not have the requested digest.
    #[error("it sent bytes with the digest {actual} in place of {expected}; check the registry and any proxy")]
    WrongBytes {
        /// The digest that was requested.
        expected: Sha256,
        /// The digest of the bytes that the registry sent.
        actual: Sha256,
    },
    /// The registry's response does not follow the protocol, or is not a plugin.
    #[error("{0}")]
    Unusable(String),
    /// No trusted key has signed the manifest.
    #[error("{0}; sign the manifest digest with cosign 3 and one of the keys in signatures.publicKeys")]
    Unsigned(&'static str),
}

impl Error {
    /// Returns the error's message. If authentication failed, the message includes `credential_error`, which says why
    /// some credentials could not be read.
    pub fn message_with_cause(&self, credential_error: Option<String>) -> String {
        match (self, credential_error) {
            (Self::Anonymous | Self::Denied(_), Some(message)) => format!("{self} ({message})"),
            _ => self.to_string(),
        }
    }

    pub(crate) fn transport(error: reqwest::Error, timeout: Duration) -> Self {
        if error.is_timeout() {
            return Self::Timeout(timeout);
        }
        let cause = root_cause(error);
        // The error of the TLS library is wrapped in I/O errors, which pass on only its text.
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| cause.contains(phrase));
        if mentions(&["certificate not valid", "certificate expired", "UnsupportedCertVersion"]) {
            Self::Certificate(cause)
        } else if mentions(&["certificate", "corrupt message", "handshake"]) {
            Self::Tls(cause)
        } else {
            Self::Unreachable(cause)
        }
    }
}

/// Returns the innermost cause of an error. The URL is left out, because the URL of a redirect can hold a token.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
