//! Defines the settings of the webhook server.

use std::net::SocketAddr;

/// These settings give the webhook its address, its name and the source of its certificate.
#[derive(Clone, Debug)]
pub struct WebhookSettings {
    /// The webhook listens on this address.
    pub address: SocketAddr,
    /// The mode decides whether the operator creates the certificate itself.
    pub mode: CertificateMode,
    /// The webhook's Service and its two webhook configurations have this name.
    pub name: String,
    /// The Secret of this name holds the certificate.
    pub secret: String,
}

/// Who creates the webhook's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CertificateMode {
    /// The operator creates and renews the certificate, and maintains the `caBundle`.
    SelfManaged,
    /// cert-manager creates and renews the certificate, and maintains the `caBundle`.
    CertManager,
    /// Someone else fills the Secret. The operator copies its `ca.crt`, if it has one, to the `caBundle`.
    Secret,
}
