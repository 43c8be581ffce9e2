//! Defines the settings of the webhook server.

use std::net::SocketAddr;

/// Says how the webhook is served.
#[derive(Clone, Debug)]
pub struct WebhookSettings {
    /// The webhook listens on this address.
    pub address: SocketAddr,
    /// Says who creates the certificate.
    pub mode: CertificateMode,
    /// The webhook's Service and its two webhook configurations have this name.
    pub name: String,
    /// The Secret of this name holds the certificate.
    pub secret: String,
}

/// Says who creates the webhook's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CertificateMode {
    /// The operator creates and renews the certificate, and maintains the `caBundle`.
    SelfManaged,
    /// cert-manager creates and renews the certificate, and maintains the `caBundle`.
    CertManager,
    /// Someone else fills the Secret. The operator copies its `ca.crt`, if it has one, to the `caBundle`.
    Secret,
}
