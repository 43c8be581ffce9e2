//! A digest that tells whether an object or a rendering has changed.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::facts::Child;

/// A digest of one side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(content: &impl Serialize) -> Self {
        // A hasher takes one buffer far faster than a write for each token. No JSON value can make this fail.
        Self(Sha256::digest(serde_json::to_vec(content).unwrap_or_default()).into())
    }

    /// Enough of it to tell a fleet's versions apart.
    pub fn short(self) -> String {
        hex::encode(&self.0[..8])
    }

    /// Of a rendered object, whatever its count.
    pub fn desired(rendered: &Value) -> Self {
        let spec: Vec<_> =
            rendered["spec"].as_object().into_iter().flatten().filter(|(key, _)| *key != "replicas").collect();
        Self::of(&(&rendered["metadata"], spec))
    }

    /// Of a live object, whatever its status.
    pub fn live(live: &Child) -> Self {
        let metadata = &live.metadata;
        let version = metadata.resource_version.as_ref().filter(|_| metadata.generation.is_none());
        Self::of(&(&metadata.uid, metadata.generation, version, &metadata.labels, &metadata.annotations))
    }
}
