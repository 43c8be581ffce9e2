//! What the operator made of the latest configuration that it has read. Commands read this report from the cluster.

use std::collections::BTreeMap;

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
    /// Which fleets the operator has reconciled, or `None` while many have yet to be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciled: Option<Reconciled>,
}

/// Says that fleets have been reconciled under a configuration. A fleet's own status does not show that at once, because
/// a configuration that changes nothing for a fleet causes no write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reconciled {
    /// The fingerprint of the configuration.
    pub configuration: String,
    /// The UIDs of the fleets that have a `status.rollout` from another configuration, and are yet to be reconciled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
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
        let covers_fleet = |reconciled: &Reconciled| {
            reconciled.configuration == self.in_force && !reconciled.except.iter().any(|uid| uid == fleet.uid())
        };
        rollout.is_for_configuration(&self.in_force) || self.reconciled.as_ref().is_some_and(covers_fleet)
    }

    /// Returns the value of `text_digest` for a configuration's text.
    pub fn digest_of(text: &str) -> ComponentDigest {
        ComponentDigest::of(text.as_bytes())
    }
}
