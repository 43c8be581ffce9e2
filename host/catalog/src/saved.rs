//! The record of the configuration in force, by which it outlasts a restart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Catalog, ComponentDigest,
    config::{Config, ConfigError, ConfigText},
};

const TEXT_KEY: &str = "config.yaml";
const RECORD_KEY: &str = "record.json";
const VERSION: u32 = 1;

/// A configuration, and the components that it led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    /// As it was written.
    pub configuration: ConfigText,
    /// By the plugin's name. A file may have been overwritten since; the cache then still has these bytes.
    digests: BTreeMap<String, ComponentDigest>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    origin: String,
    folder: String,
    digests: BTreeMap<String, ComponentDigest>,
}

impl Saved {
    /// The ConfigMap that holds the record, in the operator's namespace.
    pub const CONFIG_MAP: &str = "celld-operator-in-force";

    /// The record of a loaded configuration.
    pub fn of(configuration: &ConfigText, catalog: &Catalog) -> Self {
        Self { configuration: configuration.clone(), digests: catalog.fetched() }
    }

    /// The configuration, held to the components that it had.
    pub fn config(&self) -> Result<Config, ConfigError> {
        self.configuration.parse().map(|config| config.pinned_to(&self.digests))
    }

    /// Tells one record from another, in a message.
    pub fn fingerprint(&self) -> String {
        ComponentDigest::of(format!("{:?}", self.encode()).as_bytes()).0.hex()[..12].to_owned()
    }

    /// The data of the ConfigMap.
    pub fn encode(&self) -> BTreeMap<String, String> {
        let ConfigText { origin, folder, text } = self.configuration.clone();
        let record =
            Record { version: VERSION, origin, folder: folder.display().to_string(), digests: self.digests.clone() };
        [(TEXT_KEY.to_owned(), text), (RECORD_KEY.to_owned(), serde_json::json!(record).to_string())].into()
    }

    /// Reads the data of the ConfigMap.
    pub fn decode(data: &BTreeMap<String, String>) -> Result<Self, String> {
        let entry = |key: &str| data.get(key).ok_or_else(|| format!("it has no key {key}"));
        let Record { version, origin, folder, digests } = serde_json::from_str(entry(RECORD_KEY)?)
            .map_err(|error| format!("{RECORD_KEY} cannot be read: {error}"))?;
        if version != VERSION {
            return Err(format!("it has version {version}, which a later operator wrote"));
        }
        Ok(Self {
            configuration: ConfigText { origin, folder: folder.into(), text: entry(TEXT_KEY)?.clone() },
            digests,
        })
    }
}
