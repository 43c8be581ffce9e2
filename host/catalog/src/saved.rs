//! The record of the configuration in force, by which it outlasts a restart.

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

/// A configuration, and the components that it led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    /// As it was written.
    pub configuration: ConfigText,
    /// By the plugin's name. A file may have been overwritten since; the cache then still has these bytes.
    digests: BTreeMap<String, ComponentDigest>,
    /// The certificates and keys that it names by path, as those files may be gone at the next start.
    pems: Pems,
    /// Earlier configurations, newest first, whose capacity and healing plugins still serve fleets of later waves.
    pub earlier: Vec<Self>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    origin: String,
    folder: String,
    digests: BTreeMap<String, ComponentDigest>,
    #[serde(default, skip_serializing_if = "Pems::is_empty")]
    pems: Pems,
}

/// Why the data of the ConfigMap is not a saved configuration.
#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    /// The data lacks this key.
    #[error("it has no key {0}")]
    MissingKey(&'static str),
    /// The record is not valid JSON of its format.
    #[error("{RECORD_KEY} cannot be read: {0}")]
    Unreadable(serde_json::Error),
    /// The record has a format that this program does not know.
    #[error("it has version {0}, which a later operator wrote")]
    LaterVersion(u32),
}

impl Saved {
    /// The ConfigMap that holds the record, in the operator's namespace.
    pub const CONFIG_MAP: &str = "celld-operator-in-force";

    /// The record of a loaded configuration. A plugin that is not loaded keeps the digest that it had before.
    pub fn of(configuration: &ConfigText, catalog: &Catalog, before: Option<&Self>) -> Self {
        let kept = catalog.failures().filter_map(|(name, _)| Some((name.to_owned(), *before?.digests.get(name)?)));
        let (digests, pems) = (kept.chain(catalog.fetched()).collect(), catalog.config.pems.clone());
        Self { configuration: configuration.clone(), digests, pems, earlier: Vec::new() }
    }

    /// What is in force where no configuration has been named.
    pub fn built_ins() -> Self {
        Self {
            configuration: ConfigText { text: "{}".to_owned(), ..Default::default() },
            digests: BTreeMap::new(),
            pems: Pems::new(),
            earlier: Vec::new(),
        }
    }

    /// The configuration, held to the components that it had.
    pub fn config(&self) -> Result<Config, ConfigError> {
        self.configuration.parse_with(self.pems.clone()).map(|config| config.pinned_to(&self.digests))
    }

    /// Tells one configuration from another, in messages and in status.
    pub fn fingerprint(&self) -> String {
        ComponentDigest::of(serde_json::json!([self.configuration.text, self.digests]).to_string().as_bytes()).0.hex()
            [..12]
            .to_owned()
    }

    /// The data of the ConfigMap.
    pub fn encode(&self) -> BTreeMap<String, String> {
        let ConfigText { origin, folder, text } = self.configuration.clone();
        let record = Record {
            version: VERSION,
            origin,
            folder: folder.display().to_string(),
            digests: self.digests.clone(),
            pems: self.pems.clone(),
        };
        let earlier: Vec<_> = self.earlier.iter().map(Self::encode).collect();
        let earlier = (!earlier.is_empty()).then(|| (EARLIER_KEY, serde_json::json!(earlier).to_string()));
        let entries =
            [(TEXT_KEY, text), (RECORD_KEY, serde_json::json!(record).to_string())].into_iter().chain(earlier);
        entries.map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// Reads the data of the ConfigMap.
    pub fn decode(data: &BTreeMap<String, String>) -> Result<Self, SavedError> {
        let entry = |key: &'static str| data.get(key).ok_or(SavedError::MissingKey(key));
        let Record { version, origin, folder, digests, pems } =
            serde_json::from_str(entry(RECORD_KEY)?).map_err(SavedError::Unreadable)?;
        if version != VERSION {
            return Err(SavedError::LaterVersion(version));
        }
        let earlier =
            data.get(EARLIER_KEY).and_then(|list| serde_json::from_str::<Vec<_>>(list).ok()).unwrap_or_default();
        Ok(Self {
            configuration: ConfigText { origin, folder: folder.into(), text: entry(TEXT_KEY)?.clone() },
            digests,
            pems,
            earlier: earlier.iter().filter_map(|data| Self::decode(data).ok()).collect(),
        })
    }
}
