//! Saves the active configuration in a ConfigMap, so that it survives a restart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Catalog, ComponentDigest,
    config::{Config, ConfigError, ConfigText, Pems},
};

const TEXT_KEY: &str = "config.yaml";
const RECORD_KEY: &str = "record.json";
const EARLIER_KEY: &str = "earlier.json";
const VERSION: u32 = 1;

/// A configuration, with the digests of the components that were loaded for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    /// The configuration as it was written.
    pub configuration: ConfigText,
    /// The digest of each plugin's component, by the plugin's name. If a component's file has since been overwritten,
    /// the cache still has the bytes with this digest.
    digests: BTreeMap<String, ComponentDigest>,
    /// The certificates and keys that the configuration names by path. Their files may be gone at the next start.
    pems: Pems,
    /// True if the configuration has namespaces with a `*`, and they were patterns when it was accepted. In a
    /// configuration that an earlier release accepted they match nothing, so an upgrade changes no fleet's plugins.
    has_namespace_patterns: bool,
    /// Earlier configurations, newest first, whose capacity and healing plugins still serve fleets of later waves.
    pub earlier: Vec<Self>,
}

/// The content of `record.json`, which is all that is saved about a configuration besides its text.
#[derive(Serialize, Deserialize)]
struct Metadata {
    version: u32,
    origin: String,
    folder: String,
    digests: BTreeMap<String, ComponentDigest>,
    #[serde(default, skip_serializing_if = "Pems::is_empty")]
    pems: Pems,
    #[serde(default, rename = "namespacePatterns", skip_serializing_if = "std::ops::Not::not")]
    has_namespace_patterns: bool,
}

/// Why the data of the ConfigMap is not a saved configuration.
#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    /// The data lacks this key.
    #[error("it has no key {0}")]
    MissingKey(&'static str),
    /// `record.json` or `earlier.json` is not valid JSON of its format.
    #[error("its JSON cannot be read: {0}")]
    Unreadable(serde_json::Error),
    /// `record.json` has a format that this program does not know.
    #[error("it has version {0}, which a later operator wrote")]
    LaterVersion(u32),
}

impl Saved {
    /// The ConfigMap that holds the saved configuration, in the operator's namespace.
    pub const CONFIG_MAP: &str = "celld-operator-in-force";

    /// Returns the saved form of a loaded configuration. A plugin that failed to load keeps its digest from `before`.
    pub fn of(configuration: &ConfigText, catalog: &Catalog, before: Option<&Self>) -> Self {
        let kept = catalog.failures().filter_map(|(name, _)| Some((name.to_owned(), *before?.digests.get(name)?)));
        let digests = kept.chain(catalog.fetched_digests()).collect();
        let pems = catalog.config.pems.clone();
        let has_namespace_patterns = catalog.config.has_namespace_patterns();
        Self { configuration: configuration.clone(), digests, pems, has_namespace_patterns, earlier: Vec::new() }
    }

    /// Returns the saved form of an empty configuration, which is active when the operator is given no configuration.
    pub fn built_ins() -> Self {
        Self {
            configuration: ConfigText { text: "{}".to_owned(), ..Default::default() },
            digests: BTreeMap::new(),
            pems: Pems::new(),
            has_namespace_patterns: false,
            earlier: Vec::new(),
        }
    }

    /// Parses the configuration, and pins each plugin to its saved digest.
    pub fn config(&self) -> Result<Config, ConfigError> {
        let config = self.configuration.parse_with(self.pems.clone(), None)?.pinned_to(&self.digests);
        Ok(if self.has_namespace_patterns { config } else { config.without_namespace_patterns() })
    }

    /// Parses the configuration that is to replace this one. It may be the same text.
    pub fn parse_successor(&self, successor: &ConfigText) -> Result<Config, ConfigError> {
        let config = match self.config() {
            Ok(in_force) => successor.parse_as_successor_of(&in_force)?,
            Err(_) => successor.parse()?,
        };
        let keeps_old_meaning = successor.text == self.configuration.text && !self.has_namespace_patterns;
        Ok(if keeps_old_meaning { config.without_namespace_patterns() } else { config })
    }

    /// Returns a short hash that identifies the configuration in messages and in status.
    pub fn fingerprint(&self) -> String {
        let content = serde_json::json!([self.configuration.text, self.digests]).to_string();
        ComponentDigest::of(content.as_bytes()).0.hex()[..12].to_owned()
    }

    /// Returns the data of the ConfigMap.
    pub fn encode(&self) -> BTreeMap<String, String> {
        let ConfigText { origin, folder, text } = self.configuration.clone();
        let metadata = Metadata {
            version: VERSION,
            origin,
            folder: folder.display().to_string(),
            digests: self.digests.clone(),
            pems: self.pems.clone(),
            has_namespace_patterns: self.has_namespace_patterns,
        };
        let mut data = BTreeMap::from([
            (TEXT_KEY.to_owned(), text),
            (RECORD_KEY.to_owned(), serde_json::json!(metadata).to_string()),
        ]);
        if !self.earlier.is_empty() {
            let earlier: Vec<_> = self.earlier.iter().map(Self::encode).collect();
            data.insert(EARLIER_KEY.to_owned(), serde_json::json!(earlier).to_string());
        }
        data
    }

    /// Reads the data of the ConfigMap.
    pub fn decode(data: &BTreeMap<String, String>) -> Result<Self, SavedError> {
        let entry = |key: &'static str| data.get(key).ok_or(SavedError::MissingKey(key));
        let Metadata { version, origin, folder, digests, pems, has_namespace_patterns } =
            serde_json::from_str(entry(RECORD_KEY)?).map_err(SavedError::Unreadable)?;
        if version != VERSION {
            return Err(SavedError::LaterVersion(version));
        }
        let earlier = match data.get(EARLIER_KEY).map(|list| Self::decode_list(list)) {
            Some(Ok(earlier)) => earlier,
            Some(Err(error)) => {
                tracing::warn!(
                    "{EARLIER_KEY} is ignored, so every fleet gets the newest capacity and healing plugins: {error}"
                );
                Vec::new()
            }
            None => Vec::new(),
        };
        Ok(Self {
            configuration: ConfigText { origin, folder: folder.into(), text: entry(TEXT_KEY)?.clone() },
            digests,
            pems,
            has_namespace_patterns,
            earlier,
        })
    }

    fn decode_list(json: &str) -> Result<Vec<Self>, SavedError> {
        serde_json::from_str::<Vec<_>>(json).map_err(SavedError::Unreadable)?.iter().map(Self::decode).collect()
    }
}
