//! Uploads a component in the CNCF Wasm layout.

use celld_registry::{Descriptor, Error, MANIFEST_TYPE, ManifestDigest, Repository, Sha256, WASM_LAYER};
use reqwest::Method;
use serde_json::json;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const BYTES: &str = "application/octet-stream";

/// A component with its OCI configuration and manifest. Both are computed from the component alone, so the same
/// component always has the same digest.
pub struct Artifact<'a> {
    component: &'a [u8],
    config: Vec<u8>,
    manifest: Vec<u8>,
}

impl<'a> Artifact<'a> {
    /// Builds the artifact from a component and the names of its imports and exports.
    pub fn new(component: &'a [u8], imports: &[String], exports: &[String]) -> Self {
        let layer = Descriptor::of(WASM_LAYER, component);
        let mut config = json!({
            // Tools that read this layout need a date, and the real date would change the digest with every push.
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

/// Uploads the blobs that the registry lacks, and then the manifest under `tag`.
pub async fn push(repository: &mut Repository, artifact: &Artifact<'_>, tag: &str) -> Result<ManifestDigest, Error> {
    upload_blob(repository, artifact.component).await?;
    upload_blob(repository, &artifact.config).await?;
    let url = repository.url(&format!("manifests/{tag}"))?;
    let response = repository.send(Method::PUT, url, Some((MANIFEST_TYPE, &artifact.manifest))).await?;
    check_write(repository, response).await?;
    Ok(ManifestDigest(Sha256::of(&artifact.manifest)))
}

async fn upload_blob(repository: &mut Repository, bytes: &[u8]) -> Result<(), Error> {
    let digest = Sha256::of(bytes);
    if repository.send(Method::HEAD, repository.url(&format!("blobs/{digest}"))?, None).await?.status().is_success() {
        return Ok(());
    }
    let opened = repository.send(Method::POST, repository.url("blobs/uploads/")?, Some((BYTES, &[]))).await?;
    let mut url = repository.location(&check_write(repository, opened).await?)?;
    url.query_pairs_mut().append_pair("digest", &digest.to_string());
    let closed = repository.send(Method::PUT, url, Some((BYTES, bytes))).await?;
    check_write(repository, closed).await.map(drop)
}

async fn check_write(repository: &Repository, response: reqwest::Response) -> Result<reqwest::Response, Error> {
    repository.check_status(response, "").await.map_err(|error| match error {
        Error::NotFound(_) => Error::Unusable(format!("it has no repository {}; create that first", repository.name)),
        error => error,
    })
}
