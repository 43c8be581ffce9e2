//! What the operator made of the latest configuration that it has read. Commands read this report from the cluster.

use std::collections::{BTreeMap, BTreeSet};

use celld_api::CelldFleet;
use serde::{Deserialize, Serialize};

use crate::ComponentDigest;

/// The result of the operator's latest load. It is stored as an annotation of the ConfigMap that holds the saved
/// configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadReport {
    /// The name of the ConfigMap that the operator reads its configuration from, if it reads a ConfigMap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map: Option<String>,
    /// The path of the file that the operator reads its configuration from, if it reads a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The digest of the text that was read, or `None` if the source could not be read.
    pub text_digest: Option<ComponentDigest>,
    /// How far the load has come.
    pub state: LoadState,
    /// The fingerprint of the configuration in force. It is empty if none is.
    pub in_force: String,
    /// Why the configuration was rejected or, if it was accepted, why some of its plugins are not loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// The values of the configuration in force that have no effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The fleets that the operator has reconciled under the configuration in force without writing their status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchanged_fleets: Option<UnchangedFleets>,
}

/// Lists the fleets for which a configuration has changed nothing. The status of such a fleet still names an earlier
/// configuration, so only this list shows that the fleet has been reconciled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UnchangedFleets {
    configuration: String,
    /// The first eight digits of each fleet's UID. They are random, and keep the list short.
    uid_prefixes: BTreeSet<String>,
}

impl UnchangedFleets {
    /// This many fleets take 110 KB, of the 256 KiB that annotations may have. A further fleet counts as reconciled only
    /// after its next status write.
    const MAX_FLEETS: usize = 10_000;

    /// Adds a fleet, and drops the fleets of any other configuration. Returns true if the list has changed.
    pub fn add(&mut self, configuration: &str, fleet: &CelldFleet) -> bool {
        if self.configuration != configuration {
            *self = Self { configuration: configuration.to_owned(), uid_prefixes: BTreeSet::new() };
        }
        self.uid_prefixes.len() < Self::MAX_FLEETS && self.uid_prefixes.insert(uid_prefix(fleet))
    }

    fn has(&self, configuration: &str, fleet: &CelldFleet) -> bool {
        self.configuration == configuration && self.uid_prefixes.contains(&uid_prefix(fleet))
    }
}

fn uid_prefix(fleet: &CelldFleet) -> String {
    fleet.uid().chars().take(8).collect()
}

/// How far the load of a configuration has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoadState {
    /// The operator has not finished loading the configuration.
    #[default]
    Loading,
    /// The configuration is in force.
    Accepted,
    /// The configuration is not in force.
    Rejected,
}

impl LoadReport {
    /// The key of the annotation.
    pub const ANNOTATION: &str = "celld.eric.dev/last-load";

    /// Reads the report from a ConfigMap's annotations. Returns `None` if it is missing or not valid.
    pub fn read(annotations: &BTreeMap<String, String>) -> Option<Self> {
        serde_json::from_str(annotations.get(Self::ANNOTATION)?).ok()
    }

    /// Returns true if a fleet has been reconciled under the configuration in force.
    pub fn has_reconciled(&self, fleet: &CelldFleet) -> bool {
        let Some(rollout) = fleet.status.as_ref().and_then(|status| status.rollout.as_ref()) else { return false };
        rollout.is_for_configuration(&self.in_force)
            || self.unchanged_fleets.as_ref().is_some_and(|unchanged| unchanged.has(&self.in_force, fleet))
    }

    /// Returns the value of `text_digest` for a configuration's text.
    pub fn digest_of(text: &str) -> ComponentDigest {
        ComponentDigest::of(text.as_bytes())
    }
}
