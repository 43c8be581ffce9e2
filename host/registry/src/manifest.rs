//! Reads the parts of manifests and indexes that are needed to find a component or a signature.

use serde::{Deserialize, Serialize};

use crate::{Error, Sha256};

/// The media type of an OCI image manifest.
pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1";
/// The media type of a layer that holds a WebAssembly component.
pub const WASM_LAYER: &str = "application/wasm";
const OLDER_WASM_LAYERS: [&str; 2] =
    ["application/vnd.wasm.content.layer.v1+wasm", "application/vnd.module.wasm.content.layer.v1+wasm"];
/// `oras push` uses this type for a file by default, although the layer is the file itself and not an archive.
const ORAS_LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

/// A manifest, or an index of manifests.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub(crate) layers: Vec<Descriptor>,
    pub(crate) manifests: Option<Vec<Descriptor>>,
}

/// A reference to a blob or a manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    /// The media type of the content.
    pub media_type: String,
    /// The digest of the content.
    pub digest: Sha256,
    /// The length of the content in bytes.
    pub size: usize,
}

impl Descriptor {
    /// Returns the descriptor of these bytes.
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.to_owned(), digest: Sha256::of(bytes), size: bytes.len() }
    }
}

impl Manifest {
    /// Parses a manifest or an index from JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(bytes).map_err(|error| Error::Unusable(format!("its manifest cannot be read ({error})")))
    }

    /// Returns the layer that holds the component.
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
