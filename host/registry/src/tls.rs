//! Decides which TLS certificates of a registry are trusted.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::Verifier;

use crate::Error;

/// Makes ring the TLS provider of this process. The Kubernetes client uses ring too.
pub fn install_tls_provider() {
    // An error means that a provider is already installed.
    let _ = provider().install_default();
}

#[allow(deprecated, reason = "the other provider, AWS-LC, would add a large C library to the build")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Returns a configuration that trusts the system's certificates, and those in the PEM text `authority`.
pub fn client_config(authority: &str) -> Result<ClientConfig, Error> {
    let unusable = |error: &dyn std::error::Error| Error::Authority(error.to_string());
    let named: Vec<_> = CertificateDer::pem_slice_iter(authority.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|error| unusable(&error))?;
    if named.is_empty() {
        return Err(Error::Authority("there is none in it".to_owned()));
    }
    let provider = Arc::new(provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| unusable(&error))?;
    let inner = Verifier::new_with_extra_roots(named.clone(), provider);
    let verifier = AcceptSelfSigned { inner: inner.map_err(|error| unusable(&error))?, named };
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// Also accepts a server whose own certificate is one of those named as the CA. `openssl req -x509` marks such a
/// certificate as a CA's. Docker and the kubelet accept it from a server, and `webpki` alone does not.
#[derive(Debug)]
struct AcceptSelfSigned {
    inner: Verifier,
    named: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for AcceptSelfSigned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.inner.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            // `webpki` checks the dates before it reports this error, and the name after.
            Err(error) if is_marked_as_ca(&error) && self.named.contains(certificate) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.inner.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.inner.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }
}

fn is_marked_as_ca(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
