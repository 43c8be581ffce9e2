//! Parses and prints digests in the form that registries use.

use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::Digest;

/// The SHA-256 digest of any bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, DeserializeFromStr, SerializeDisplay)]
pub struct Sha256([u8; 32]);

/// The digest of a manifest, which pins a reference. Two manifests may hold the same component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay)]
pub struct ManifestDigest(pub Sha256);

impl Sha256 {
    /// Returns the digest of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    /// Returns the digest as 64 hex digits.
    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl FromStr for Sha256 {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut digest = [0; 32];
        let decoded = text.strip_prefix("sha256:").and_then(|hex| hex::decode_to_slice(hex, &mut digest).ok());
        decoded.map(|()| Self(digest)).ok_or("this is not a digest; write sha256: and its 64 hex digits")
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl fmt::Display for ManifestDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
