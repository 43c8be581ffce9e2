//! How the webhooks are served.

use std::net::SocketAddr;

/// How the webhook is served.
#[derive(Clone, Debug)]
pub struct WebhookSettings {
    /// Where to listen.
    pub address: SocketAddr,
    /// Who makes the certificate.
    pub mode: CertificateMode,
    /// The name of its Service, and of its two webhook configurations.
    pub name: String,
    /// The Secret that holds the certificate.
    pub secret: String,
}

/// Who makes the webhook's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CertificateMode {
    /// The operator does, renews it, and keeps the `caBundle`.
    SelfManaged,
    /// cert-manager does all of that.
    CertManager,
    /// Someone else fills the Secret. The operator copies its `ca.crt`, if it has one, to the `caBundle`.
    Secret,
}
