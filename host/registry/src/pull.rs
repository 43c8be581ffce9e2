//! Fetches manifests and blobs, and checks them against their digests.

use reqwest::Method;

use crate::{Descriptor, Error, ManifestDigest, Repository, Sha256, client::DOCUMENT_BYTES};

impl Repository {
    /// Returns the bytes of the manifest with this digest.
    pub async fn manifest(&mut self, digest: ManifestDigest) -> Result<Vec<u8>, Error> {
        verified(self.tagged(&digest.to_string()).await?, digest.0)
    }

    /// Returns the bytes of the manifest that a tag points to now.
    pub async fn tagged(&mut self, tag: &str) -> Result<Vec<u8>, Error> {
        self.get(&format!("manifests/{tag}"), "manifest", DOCUMENT_BYTES).await
    }

    /// Returns the bytes of a layer. No more is read than the size in the descriptor.
    pub async fn blob(&mut self, layer: &Descriptor) -> Result<Vec<u8>, Error> {
        verified(self.get(&format!("blobs/{}", layer.digest), "layer", layer.size).await?, layer.digest)
    }

    pub(crate) async fn get(&mut self, path: &str, what: &'static str, limit: usize) -> Result<Vec<u8>, Error> {
        let response = self.send(Method::GET, self.url(path)?, None).await?;
        let name = path.split_once('/').map_or(path, |(_, name)| name);
        self.read(self.check_status(response, &format!("{what} {name} in {}", self.name)).await?, what, limit).await
    }
}

fn verified(bytes: Vec<u8>, expected: Sha256) -> Result<Vec<u8>, Error> {
    let actual = Sha256::of(&bytes);
    if actual == expected { Ok(bytes) } else { Err(Error::WrongBytes { expected, actual }) }
}
