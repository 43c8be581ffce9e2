//! Lists the artifacts that refer to a manifest, such as its signatures and attestations.

use std::collections::BTreeMap;

use reqwest::{Method, Response, Url, header::LINK};
use serde::Deserialize;

use crate::{Error, ManifestDigest, Repository, Sha256, client::DOCUMENT_BYTES};

/// Each page costs a request. Registries put 50 or more referrers on a page.
const MAX_PAGES: usize = 40;

/// What an index says about one artifact.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Referrer {
    pub digest: Sha256,
    pub artifact_type: Option<String>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Index {
    manifests: Option<Vec<Referrer>>,
}

impl Repository {
    /// Reads every page of the referrers API. The list is empty if the registry has no such API.
    pub(crate) async fn referrers(&mut self, digest: ManifestDigest) -> Result<Vec<Referrer>, Error> {
        self.read_index(&format!("referrers/{digest}")).await
    }

    /// Reads the index that clients keep under a tag, in a registry without the referrers API.
    pub(crate) async fn tagged_referrers(&mut self, digest: ManifestDigest) -> Result<Vec<Referrer>, Error> {
        self.read_index(&format!("manifests/sha256-{}", digest.0.hex())).await
    }

    async fn read_index(&mut self, path: &str) -> Result<Vec<Referrer>, Error> {
        let mut referrers = Vec::new();
        let mut url = self.url(path)?;
        for _ in 0..MAX_PAGES {
            let response = self.send(Method::GET, url, None).await?;
            let response = match self.check_status(response, "index").await {
                Err(Error::NotFound(_) | Error::Status(400 | 405 | 406 | 501, _)) => break,
                response => response?,
            };
            let next = next_page(&response);
            // Some registries answer an unknown path with a web page, which lists no referrers.
            if let Ok(Index { manifests }) =
                serde_json::from_slice(&self.read(response, "index", DOCUMENT_BYTES).await?)
            {
                referrers.extend(manifests.into_iter().flatten());
            }
            if next.is_none() {
                break;
            }
            url = self.check_url(next, "next page")?;
        }
        Ok(referrers)
    }
}

/// Returns the target of the header `Link: <URL>; rel="next"`.
fn next_page(response: &Response) -> Option<Url> {
    let headers = response.headers().get_all(LINK).iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.replace([' ', '"'], "").contains("rel=next"))?;
    response.url().join(target).ok()
}
