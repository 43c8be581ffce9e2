//! Pulls a component from a registry. The registry's mirrors are tried first.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use celld_registry::{Connection, Error, Manifest, ManifestDigest, PublicKey, Reference, Repository, Sha256};
use celld_sandbox::{Bytes, Limit};
use parking_lot::Mutex;

use super::{Cache, SourceError, SourceProvider};
use crate::config::Config;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Pulls components from registries, with the registry settings of a configuration.
pub struct Puller {
    pub(crate) cache: Cache,
    pub(crate) sources: Arc<dyn SourceProvider>,
    /// The hosts that have sent `Retry-After`, each with the end of its pause and the error to report until then.
    pauses: Mutex<HashMap<String, (Instant, Error)>>,
}

impl Puller {
    /// Creates a puller without making a request.
    pub fn new(cache: Cache, sources: Arc<dyn SourceProvider>) -> Self {
        Self { cache, sources, pauses: Mutex::default() }
    }

    /// Returns a client for a repository with its current credentials, and an error message if some credentials could
    /// not be read.
    pub async fn connect(&self, config: &Config, location: &Reference) -> (Result<Repository, Error>, Option<String>) {
        let registry = config.registries.get(&location.host).cloned().unwrap_or_default();
        let (credentials, credential_error) = self.sources.credentials(location, &config.pull_secrets).await;
        let connection = Connection {
            authority: registry.ca.map(|pem| pem.0),
            plain_http: registry.plain_http,
            timeout: registry.timeout.map_or(TIMEOUT, |span| span.0),
            credentials,
        };
        (Repository::new(&location.host, &location.repository, connection), credential_error)
    }

    /// Returns the component and its manifest's digest. A reference with no digest is looked up by its tag.
    pub async fn pull(
        &self,
        config: &Config,
        reference: &Reference,
        limit: Bytes,
    ) -> Result<(Vec<u8>, ManifestDigest), SourceError> {
        let keys = keys(config);
        let mirrors = config.registries.get(&reference.host).into_iter().flat_map(|registry| &registry.mirrors);
        let mut failures = Vec::new();
        for location in mirrors.map(|mirror| mirror.redirect(reference)).chain([reference.clone()]).collect::<Vec<_>>()
        {
            let pause = self.pauses.lock().get(&location.host).filter(|(until, _)| Instant::now() < *until).cloned();
            if let Some((_, error)) = pause {
                failures.push(format!("{}: {error}", location.host));
                continue;
            }
            let (repository, credential_error) = self.connect(config, &location).await;
            let error = match async { self.fetch(&mut repository?, &location, keys.as_deref(), limit).await }.await {
                Ok(pulled) => return Ok(pulled),
                Err(Error::TooLarge { what: "component", .. }) => return Err(Limit::Module(limit).into()),
                Err(error) => error,
            };
            if let Error::Busy { pause, .. } = error {
                self.pauses.lock().insert(location.host.clone(), (Instant::now() + pause, error.clone()));
            }
            failures.push(format!("{}: {}", location.host, error.message_with_cause(credential_error)));
        }
        Err(SourceError::Pull(failures.join("; nor from ")))
    }

    /// Returns the component if the cache has its manifest, its bytes and any signature that it needs.
    pub(crate) fn cached(&self, config: &Config, reference: &Reference, limit: Bytes) -> Option<Vec<u8>> {
        let digest = reference.digest?;
        if let Some(keys) = keys(config) {
            self.cache.signature(digest).filter(|bundle| keys.iter().any(|key| key.has_signed(bundle, digest)))?;
        }
        let component = self.cache.get(Manifest::parse(&self.cache.get(digest.0)?).ok()?.component().ok()?.digest);
        component.filter(|bytes| bytes.len() <= limit.0)
    }

    async fn fetch(
        &self,
        repository: &mut Repository,
        location: &Reference,
        keys: Option<&[PublicKey]>,
        limit: Bytes,
    ) -> Result<(Vec<u8>, ManifestDigest), Error> {
        let document = match location.digest {
            Some(digest) => repository.manifest(digest).await?,
            None => repository.tagged(location.tag.as_deref().unwrap_or("latest")).await?,
        };
        let (digest, manifest) = (ManifestDigest(Sha256::of(&document)), Manifest::parse(&document)?);
        let layer = manifest.component()?;
        if layer.size > limit.0 {
            return Err(Error::TooLarge { what: "component", limit: limit.0 });
        }
        if let Some(keys) = keys {
            self.cache.put_signature(digest, &repository.signature(digest, keys).await?);
        }
        let component = match self.cache.get(layer.digest).filter(|bytes| bytes.len() == layer.size) {
            Some(component) => component,
            None => repository.blob(layer).await?,
        };
        self.cache.put(&document);
        Ok((component, digest))
    }
}

/// Returns the trusted keys if signatures are required. If a key cannot be read, the list is empty, so that nothing
/// counts as signed.
fn keys(config: &Config) -> Option<Vec<PublicKey>> {
    config.signatures.as_ref().map(|signatures| signatures.keys().unwrap_or_default())
}
