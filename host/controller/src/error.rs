//! Why the operator could not start, or stopped.

use std::net::SocketAddr;

/// Why the operator could not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// There are no credentials for a cluster.
    #[error("cannot find a cluster; set KUBECONFIG, or run in a Pod with a ServiceAccount")]
    Client(#[source] Box<kube::Error>),
    /// There is no HTTP client for members.
    #[error("cannot set up an HTTP client")]
    Http(#[source] reqwest::Error),
    /// The file for records cannot be written.
    #[error("cannot open --records-file; name a file in a folder that exists and can be written")]
    Records(#[source] std::io::Error),
    /// Another process may lead by now.
    #[error("the Lease was lost; a new process will stand by for it")]
    LeaseLost,
    /// A port is taken.
    #[error("cannot listen on {address}; choose another address with {flag}")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The flag that sets it.
        flag: &'static str,
        /// The cause.
        source: std::io::Error,
    },
}
