//! Defines the errors that end the operator.

use std::net::SocketAddr;

/// Why the operator could not start, or why it stopped.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The certificates or the credentials for the cluster cannot be used.
    #[error("cannot set up a client for the cluster; check its certificates and credentials")]
    Client(#[source] tower::BoxError),
    /// The HTTP client that samples members cannot be built.
    #[error("cannot set up an HTTP client")]
    Http(#[source] reqwest::Error),
    /// The file for records cannot be written.
    #[error("cannot open --records-file; name a file in a folder that exists and can be written")]
    Records(#[source] std::io::Error),
    /// This process lost the Lease, and another process may lead by now.
    #[error("the Lease was lost; a new process will stand by for it")]
    LeaseLost,
    /// An address cannot be bound, for example because its port is in use.
    #[error("cannot listen on {address}; choose another address with {flag}")]
    Listen {
        /// The operator tried to listen on this address.
        address: SocketAddr,
        /// This flag sets the address.
        flag: &'static str,
        /// The operating system returned this error.
        source: std::io::Error,
    },
}
