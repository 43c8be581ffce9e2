//! Identifies a component by the digest of its bytes.

use std::{fmt, str::FromStr};

use celld_registry::Sha256;
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// The SHA-256 digest of an uncompressed component. A component has changed only if this digest has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, DeserializeFromStr, SerializeDisplay)]
pub struct ComponentDigest(pub(crate) Sha256);

impl ComponentDigest {
    /// Returns the digest of these bytes.
    pub fn of(component: &[u8]) -> Self {
        Self(Sha256::of(component))
    }
}

impl FromStr for ComponentDigest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(Self)
            .map_err(|_| "this is not a digest; write sha256: and the 64 hex digits that sha256sum prints")
    }
}

impl fmt::Display for ComponentDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
