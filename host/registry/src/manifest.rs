//! Manifests and indexes, as far as finding a component or a signature needs them.

use serde::{Deserialize, Serialize};

use crate::{Error, Sha256};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1";
pub const WASM_LAYER: &str = "application/wasm";
const OLDER_WASM_LAYERS: [&str; 2] =
    ["application/vnd.wasm.content.layer.v1+wasm", "application/vnd.module.wasm.content.layer.v1+wasm"];
/// `oras push` gives a file this type when it is told none, though the layer is the file itself and no archive.
const ORAS_LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

/// A manifest, or an index of them.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub(crate) layers: Vec<Descriptor>,
    pub(crate) manifests: Option<Vec<Descriptor>>,
}

/// Points to a blob or a manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    /// What it is.
    pub media_type: String,
    /// Its digest.
    pub digest: Sha256,
    /// Its length in bytes.
    pub size: usize,
}

impl Descriptor {
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.to_owned(), digest: Sha256::of(bytes), size: bytes.len() }
    }
}

impl Manifest {
    /// Reads the JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(bytes).map_err(|error| Error::Unusable(format!("its manifest cannot be read ({error})")))
    }

    /// The layer that is the component.
    pub fn component(&self) -> Result<&Descriptor, Error> {
        let of_type = |types: &[&str]| -> Vec<_> {
            self.layers.iter().filter(|layer| types.contains(&layer.media_type.as_str())).collect()
        };
        let kinds = [of_type(&[WASM_LAYER]), of_type(&OLDER_WASM_LAYERS), of_type(&[ORAS_LAYER])];
        let fault = match kinds.iter().find(|layers| !layers.is_empty()).map(Vec::as_slice) {
            Some([layer]) => return Ok(layer),
            Some(_) => "has several layers that could be the component",
            None if self.manifests.is_some() => "is an index of other manifests",
            None => "has no WebAssembly layer",
        };
        Err(Error::Unusable(format!("the manifest {fault}; push the one .wasm file with `celld-operator plugin push`")))
    }
}
