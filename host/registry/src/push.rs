//! Uploads a component in the CNCF Wasm layout.

use reqwest::Method;
use serde_json::json;

use crate::{
    Descriptor, Error, ManifestDigest, Repository, Sha256,
    manifest::{MANIFEST_TYPE, WASM_LAYER},
};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const BYTES: &str = "application/octet-stream";

/// A component with its configuration and manifest. Both follow from its bytes alone, and so does the digest.
pub struct Artifact<'a> {
    component: &'a [u8],
    config: Vec<u8>,
    manifest: Vec<u8>,
}

impl<'a> Artifact<'a> {
    /// Takes a component, and the names of what it imports and exports.
    pub fn new(component: &'a [u8], imports: &[String], exports: &[String]) -> Self {
        let layer = Descriptor::of(WASM_LAYER, component);
        let mut config = json!({
            // Readers of this layout want a date, and a real one would change the digest with every push.
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer.digest],
            "component": {"imports": imports, "exports": exports},
        });
        config.sort_all_objects();
        let config = config.to_string().into_bytes();
        let mut manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": Descriptor::of(CONFIG_TYPE, &config),
            "layers": [layer],
        });
        manifest.sort_all_objects();
        Self { component, config, manifest: manifest.to_string().into_bytes() }
    }
}

impl Repository {
    /// Uploads what the registry lacks, and points the tag at it.
    pub async fn push(&mut self, artifact: &Artifact<'_>, tag: &str) -> Result<ManifestDigest, Error> {
        self.upload(artifact.component).await?;
        self.upload(&artifact.config).await?;
        let url = self.url(&format!("manifests/{tag}"))?;
        let response = self.send(Method::PUT, url, Some((MANIFEST_TYPE, &artifact.manifest))).await?;
        self.written(response).await?;
        Ok(ManifestDigest(Sha256::of(&artifact.manifest)))
    }

    async fn upload(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let digest = Sha256::of(bytes);
        if self.send(Method::HEAD, self.url(&format!("blobs/{digest}"))?, None).await?.status().is_success() {
            return Ok(());
        }
        let opened = self.send(Method::POST, self.url("blobs/uploads/")?, Some((BYTES, &[]))).await?;
        let mut url = self.location(&self.written(opened).await?)?;
        url.query_pairs_mut().append_pair("digest", &digest.to_string());
        let closed = self.send(Method::PUT, url, Some((BYTES, bytes))).await?;
        self.written(closed).await.map(drop)
    }

    async fn written(&self, response: reqwest::Response) -> Result<reqwest::Response, Error> {
        self.accepted(response, "").await.map_err(|error| match error {
            Error::NotFound(_) => Error::Unusable(format!("it has no repository {}; create that first", self.name)),
            error => error,
        })
    }
}
