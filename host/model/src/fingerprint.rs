//! A digest that tells whether an object or a rendering has changed.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::facts::Child;

/// A SHA-256 digest of a rendering, a live object or any other JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// Returns the digest of a value's JSON form.
    pub fn of(content: &impl Serialize) -> Self {
        // A hasher takes one buffer far faster than a write for each token. No JSON value can make this fail.
        Self(Sha256::digest(serde_json::to_vec(content).unwrap_or_default()).into())
    }

    /// Returns the first 16 hex digits, which are enough to tell a fleet's versions apart.
    pub fn short(self) -> String {
        hex::encode(&self.0[..8])
    }

    /// Returns the digest of a rendered object. The replica count is left out.
    pub fn desired(rendered: &Value) -> Self {
        let spec: Vec<_> =
            rendered["spec"].as_object().into_iter().flatten().filter(|(key, _)| *key != "replicas").collect();
        Self::of(&(&rendered["metadata"], spec))
    }

    /// Returns a digest that identifies a version of a live object. It ignores changes of status if the object has a
    /// generation.
    pub fn live(live: &Child) -> Self {
        let metadata = &live.metadata;
        let version = if metadata.generation.is_none() { metadata.resource_version.as_ref() } else { None };
        Self::of(&(&metadata.uid, metadata.generation, version, &metadata.labels, &metadata.annotations))
    }
}
