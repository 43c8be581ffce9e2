//! The identity of a component's bytes.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

/// The SHA-256 digest of an uncompressed component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde_with::DeserializeFromStr)]
pub struct ComponentDigest([u8; 32]);

impl ComponentDigest {
    /// The digest of these bytes.
    pub fn of(component: &[u8]) -> Self {
        Self(Sha256::digest(component).into())
    }
}

impl FromStr for ComponentDigest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut digest = [0; 32];
        let decoded = text.strip_prefix("sha256:").and_then(|hex| hex::decode_to_slice(hex, &mut digest).ok());
        decoded
            .map(|()| Self(digest))
            .ok_or("this is not a digest; write sha256: and the 64 hex digits that sha256sum prints")
    }
}

impl fmt::Display for ComponentDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(self.0))
    }
}
