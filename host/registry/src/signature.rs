//! Finds and checks the signatures that cosign 3 makes with a key: Sigstore bundles that refer to a manifest.
//!
//! The key is the whole of the trust. No certificate or transparency log is consulted, so none needs to be reached.
//!
//! The bundle is read with `sigstore-types`, which is the parser of `sigstore-verify`. The verifier itself is not used,
//! because it needs AWS-LC beside the `ring` that TLS uses here, and it accepts any attestation as a signature.

use std::ops::RangeInclusive;

use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::Deserialize;
use sigstore_types::{DsseEnvelope, Statement, Subject};
use webpki::RawPublicKeyEntity;

use crate::{Error, Manifest, ManifestDigest, Repository, client::DOCUMENT_BYTES, referrers::Referrer};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
/// An attestation by the same key, such as a scan report, is no approval to run.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const PREDICATE_ANNOTATION: &str = "dev.sigstore.bundle.predicateType";
/// The type of a bundle's configuration, which some clients give in place of its `artifactType`.
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
/// Each referrer that is read costs two requests, and anyone who may push can add them.
const MAX_REFERRERS: usize = 200;
/// The lengths of the encodings of the RSA keys that `ring` accepts, which have 2,048 to 8,192 bits.
const RSA_KEY_BYTES: RangeInclusive<usize> = 292..=1064;

/// The part of a Sigstore bundle that a key can verify.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: DsseEnvelope,
}

/// A public key whose signature is trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

impl PublicKey {
    /// Reads every `PUBLIC KEY` block of a PEM text. Returns `None` if there is no such block, or if one is damaged.
    pub fn from_pem(text: &str) -> Option<Vec<Self>> {
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes());
        let keys = keys.map(|key| key.ok().filter(|key| RawPublicKeyEntity::try_from(key).is_ok()).map(Self));
        keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
    }

    /// Returns false if the key's type or size is one with which no signature can be verified.
    pub fn can_verify(&self) -> bool {
        let Ok(key) = RawPublicKeyEntity::try_from(&self.0) else { return false };
        // Only an algorithm that fits the key gets as far as to reject the empty signature.
        let fits = |algorithm| {
            matches!(key.verify_signature(algorithm, &[], &[]), Err(webpki::Error::InvalidSignatureForPublicKey))
        };
        if fits(webpki::ring::RSA_PKCS1_2048_8192_SHA256) {
            return RSA_KEY_BYTES.contains(&self.0.len());
        }
        // Ed25519 is left out, because cosign signs with a prehashed variant of it that `ring` lacks.
        fits(webpki::ring::ECDSA_P256_SHA256) || fits(webpki::ring::ECDSA_P384_SHA384)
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

/// How likely a referrer is to be a signature, by what the index says of it. No referrer is ruled out, since some
/// registries drop the annotations or mislabel `artifactType`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Declared,
    Possible,
    Unlikely,
}

impl Likelihood {
    fn of(referrer: &Referrer) -> Self {
        let predicate = referrer.annotations.as_ref().and_then(|annotations| annotations.get(PREDICATE_ANNOTATION));
        match (predicate, referrer.artifact_type.as_deref()) {
            (Some(predicate), _) if predicate == SIGNATURE_PREDICATE => Self::Declared,
            (None, None | Some(EMPTY_TYPE)) => Self::Possible,
            (None, Some(artifact_type)) if artifact_type.starts_with(BUNDLE_TYPE) => Self::Possible,
            _ => Self::Unlikely,
        }
    }
}

impl Repository {
    /// Returns a bundle in which one of the keys has signed the manifest.
    pub async fn signature(&mut self, digest: ManifestDigest, keys: &[PublicKey]) -> Result<Vec<u8>, Error> {
        // Some registries refuse the referrers API to an account that may pull, so the tag is tried in any case.
        let (listed, refusal) = match self.referrers(digest).await {
            Err(refusal @ (Error::Anonymous | Error::Denied(_))) => (Vec::new(), Some(refusal)),
            listed => (listed?, None),
        };
        let mut fault = "it has no cosign signature";
        if let Some(bundle) = self.find_signature(listed, digest, keys, &mut fault).await? {
            return Ok(bundle);
        }
        let tagged = self.tagged_referrers(digest).await?;
        if let Some(refusal) = refusal
            && tagged.is_empty()
        {
            return Err(refusal);
        }
        self.find_signature(tagged, digest, keys, &mut fault).await?.ok_or(Error::Unsigned(fault))
    }

    /// Looks at the referrers that are most likely to be signatures, the newest first. If none has a trusted signature,
    /// `fault` says why.
    async fn find_signature(
        &mut self,
        mut referrers: Vec<Referrer>,
        digest: ManifestDigest,
        keys: &[PublicKey],
        fault: &mut &'static str,
    ) -> Result<Option<Vec<u8>>, Error> {
        referrers.reverse();
        referrers.sort_by_key(Likelihood::of);
        for referrer in referrers.iter().take(MAX_REFERRERS) {
            let Some(bundle) = self.bundle(ManifestDigest(referrer.digest)).await? else { continue };
            if keys.iter().any(|key| key.has_signed(&bundle, digest)) {
                return Ok(Some(bundle));
            }
            *fault = "none of its signatures is valid under a trusted key";
        }
        if referrers.get(MAX_REFERRERS).is_some_and(|unread| Likelihood::of(unread) != Likelihood::Unlikely) {
            *fault = "it has more signatures than are read, and none of the newest is valid under a trusted key";
        }
        Ok(None)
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
