//! Finds and checks the signatures that cosign 3 makes with a key: Sigstore bundles that refer to a manifest.
//!
//! The key is the whole of the trust. No certificate or transparency log is consulted, so none needs to be reached.
//!
//! The bundle is read with `sigstore-types`, which is the parser of `sigstore-verify`. The verifier itself is not used,
//! because it needs AWS-LC beside the `ring` that TLS uses here, and it accepts any attestation as a signature.

use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::Deserialize;
use sigstore_types::{DsseEnvelope, Statement, Subject};
use webpki::RawPublicKeyEntity;

use crate::{Error, Manifest, ManifestDigest, Repository, client::DOCUMENT_BYTES};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
/// An attestation by the same key, such as a scan report, is no approval to run.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// Each referrer costs a request, and anyone who may push can add them.
const MAX_REFERRERS: usize = 50;

/// The part of a Sigstore bundle that a key can verify.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: DsseEnvelope,
}

/// An ECDSA, Ed25519 or RSA key whose signature is trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

impl PublicKey {
    /// Reads every `PUBLIC KEY` block of a PEM text. Returns `None` if there is no such block, or if one is damaged.
    pub fn from_pem(text: &str) -> Option<Vec<Self>> {
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes());
        let keys = keys.map(|key| key.ok().filter(|key| RawPublicKeyEntity::try_from(key).is_ok()).map(Self));
        keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
    }

    /// Returns true if the bundle holds this key's signature of exactly this manifest.
    pub fn has_signed(&self, bundle: &[u8], digest: ManifestDigest) -> bool {
        let Ok(Bundle { dsse_envelope: envelope }) = serde_json::from_slice(bundle) else { return false };
        if envelope.payload_type != STATEMENT_TYPE || !self.verifies(&envelope.pae(), envelope.signature.sig.as_bytes())
        {
            return false;
        }
        let Ok(statement) = serde_json::from_slice::<Statement>(envelope.payload.as_bytes()) else { return false };
        let is_manifest = |subject: &Subject| subject.digest.sha256.is_some_and(|hash| hash.to_hex() == digest.0.hex());
        statement.predicate_type == SIGNATURE_PREDICATE && statement.subject.iter().any(is_manifest)
    }

    /// The key selects the algorithm, because `webpki` refuses every algorithm that is meant for another kind of key.
    fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        RawPublicKeyEntity::try_from(&self.0).is_ok_and(|key| {
            webpki::ALL_VERIFICATION_ALGS
                .iter()
                .any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
        })
    }
}

impl Repository {
    /// Returns a bundle in which one of the keys has signed the manifest.
    pub async fn signature(&mut self, digest: ManifestDigest, keys: &[PublicKey]) -> Result<Vec<u8>, Error> {
        let mut fault = "it has no cosign signature";
        // Registries without the referrers API keep the same index under a tag.
        for path in [format!("referrers/{digest}"), format!("manifests/sha256-{}", digest.0.hex())] {
            let index = match self.get(&path, "index", DOCUMENT_BYTES).await {
                Err(Error::NotFound(_) | Error::Status(400 | 405 | 406 | 501, _)) => continue,
                index => Manifest::parse(&index?).unwrap_or_default(),
            };
            for referrer in index.manifests.iter().flatten().rev().take(MAX_REFERRERS) {
                let Some(bundle) = self.bundle(ManifestDigest(referrer.digest)).await? else { continue };
                if keys.iter().any(|key| key.has_signed(&bundle, digest)) {
                    return Ok(bundle);
                }
                fault = "none of its signatures is valid under a trusted key";
            }
        }
        Err(Error::Unsigned(fault))
    }

    /// Returns the referrer's bundle, if it has one. The layer's media type decides, since some registries mislabel `artifactType`.
    async fn bundle(&mut self, referrer: ManifestDigest) -> Result<Option<Vec<u8>>, Error> {
        let manifest = match self.manifest(referrer).await {
            Err(Error::NotFound(_)) => return Ok(None),
            manifest => Manifest::parse(&manifest?).unwrap_or_default(),
        };
        match manifest
            .layers
            .iter()
            .find(|layer| layer.media_type.starts_with(BUNDLE_TYPE) && layer.size <= DOCUMENT_BYTES)
        {
            Some(layer) => self.blob(layer).await.map(Some),
            None => Ok(None),
        }
    }
}
