//! Uploads a component in the CNCF Wasm layout.

use celld_registry::{Descriptor, Error, MANIFEST_TYPE, ManifestDigest, Repository, Sha256, WASM_LAYER};
use reqwest::Method;
use serde_json::json;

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

/// Uploads what the registry lacks, and points the tag at it.
pub async fn push(repository: &mut Repository, artifact: &Artifact<'_>, tag: &str) -> Result<ManifestDigest, Error> {
    upload(repository, artifact.component).await?;
    upload(repository, &artifact.config).await?;
    let url = repository.url(&format!("manifests/{tag}"))?;
    let response = repository.send(Method::PUT, url, Some((MANIFEST_TYPE, &artifact.manifest))).await?;
    written(repository, response).await?;
    Ok(ManifestDigest(Sha256::of(&artifact.manifest)))
}

async fn upload(repository: &mut Repository, bytes: &[u8]) -> Result<(), Error> {
    let digest = Sha256::of(bytes);
    if repository.send(Method::HEAD, repository.url(&format!("blobs/{digest}"))?, None).await?.status().is_success() {
        return Ok(());
    }
    let opened = repository.send(Method::POST, repository.url("blobs/uploads/")?, Some((BYTES, &[]))).await?;
    let mut url = repository.location(&written(repository, opened).await?)?;
    url.query_pairs_mut().append_pair("digest", &digest.to_string());
    let closed = repository.send(Method::PUT, url, Some((BYTES, bytes))).await?;
    written(repository, closed).await.map(drop)
}

async fn written(repository: &Repository, response: reqwest::Response) -> Result<reqwest::Response, Error> {
    repository.accepted(response, "").await.map_err(|error| match error {
        Error::NotFound(_) => Error::Unusable(format!("it has no repository {}; create that first", repository.name)),
        error => error,
    })
}
