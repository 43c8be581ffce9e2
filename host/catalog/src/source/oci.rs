//! Pulls a component: from each mirror, and then from the registry itself.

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

/// The way to registries, as a configuration describes them.
pub struct Puller {
    pub(crate) cache: Cache,
    pub(crate) sources: Arc<dyn SourceProvider>,
    /// The hosts that have asked for a pause: until when, and their words.
    pauses: Mutex<HashMap<String, (Instant, Error)>>,
}

impl Puller {
    /// Makes no request yet.
    pub fn new(cache: Cache, sources: Arc<dyn SourceProvider>) -> Self {
        Self { cache, sources, pauses: Mutex::default() }
    }

    /// A repository with its credentials as they are now, and a sentence on any that could not be read.
    pub async fn connect(&self, config: &Config, place: &Reference) -> (Result<Repository, Error>, Option<String>) {
        let registry = config.registries.get(&place.host).cloned().unwrap_or_default();
        let (credentials, trouble) = self.sources.credentials(place, &config.pull_secrets).await;
        let connection = Connection {
            authority: registry.ca.map(|pem| pem.0),
            plain_http: registry.plain_http,
            timeout: registry.timeout.map_or(TIMEOUT, |span| span.0),
            credentials,
        };
        (Repository::new(&place.host, &place.repository, connection), trouble)
    }

    /// The component and its manifest's digest. A reference with no digest is looked up by its tag.
    pub async fn pull(
        &self,
        config: &Config,
        reference: &Reference,
        limit: Bytes,
    ) -> Result<(Vec<u8>, ManifestDigest), SourceError> {
        let keys = keys(config);
        let mirrors = config.registries.get(&reference.host).into_iter().flat_map(|registry| &registry.mirrors);
        let mut failures = Vec::new();
        for place in mirrors.map(|mirror| mirror.redirect(reference)).chain([reference.clone()]).collect::<Vec<_>>() {
            let pause = self.pauses.lock().get(&place.host).filter(|(until, _)| Instant::now() < *until).cloned();
            if let Some((_, error)) = pause {
                failures.push(format!("{}: {error}", place.host));
                continue;
            }
            let (repository, trouble) = self.connect(config, &place).await;
            let error = match async { self.fetch(&mut repository?, &place, keys.as_deref(), limit).await }.await {
                Ok(pulled) => return Ok(pulled),
                Err(Error::TooLarge { what: "component", .. }) => return Err(Limit::Module(limit).into()),
                Err(error) => error,
            };
            if let Error::Busy { pause, .. } = error {
                self.pauses.lock().insert(place.host.clone(), (Instant::now() + pause, error.clone()));
            }
            failures.push(format!("{}: {}", place.host, error.explained(trouble)));
        }
        Err(SourceError::Pull(failures.join("; nor from ")))
    }

    /// The component, if the cache has all of it with any signature that it needs.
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
        place: &Reference,
        keys: Option<&[PublicKey]>,
        limit: Bytes,
    ) -> Result<(Vec<u8>, ManifestDigest), Error> {
        let document = match place.digest {
            Some(digest) => repository.manifest(digest).await?,
            None => repository.tagged(place.tag.as_deref().unwrap_or("latest")).await?,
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

/// With keys that cannot be read, nothing counts as signed.
fn keys(config: &Config) -> Option<Vec<PublicKey>> {
    config.signatures.as_ref().map(|signatures| signatures.keys().unwrap_or_default())
}
