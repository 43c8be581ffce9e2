//! The operator's configuration document.

mod check;
mod limits;
mod read;
mod registries;
mod signals;

use std::{collections::BTreeMap, path::PathBuf};

use celld_registry::Reference;
use celld_sandbox::Role;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::{
    check::is_object_name,
    limits::{LimitsConfig, SandboxConfig, Size, Span},
    read::{ConfigError, ConfigText},
    registries::{Mirror, Pem, Registry, Signatures},
    signals::{Prometheus, Query},
};
use crate::{ComponentDigest, Grant};

/// Which plugins exist and which fleets they serve. The default gives every fleet the built-ins.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
#[schemars(title = "celld-operator configuration")]
pub struct Config {
    /// The plugins, by the names that bindings use.
    pub plugins: BTreeMap<String, PluginConfig>,
    /// Which fleets get which plugins.
    pub bindings: Vec<Binding>,
    /// How a change of policy reaches the fleets.
    pub rollout: Option<Rollout>,
    /// The server that evaluates signals.
    pub prometheus: Option<Prometheus>,
    /// The limits that all plugins share.
    pub sandbox: SandboxConfig,
    /// How registries are reached, by host and port.
    pub registries: BTreeMap<String, Registry>,
    /// Secrets of type kubernetes.io/dockerconfigjson in the operator's namespace. They are read for every pull.
    pub pull_secrets: Vec<String>,
    /// Makes every plugin from a registry need a signature.
    pub signatures: Option<Signatures>,
    /// The other files that this configuration depends on.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// One plugin. It has exactly one source.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct PluginConfig {
    /// A component on disk.
    pub file: Option<PathBuf>,
    /// The built-in of this role, so that it can be given settings or limits.
    pub builtin: Option<BuiltinRole>,
    /// A component in a registry, by manifest digest.
    #[schemars(with = "Option<String>", pattern("@sha256:[0-9a-fA-F]{64}$"))]
    pub oci: Option<Reference>,
    /// A component in a ConfigMap of the operator's namespace.
    pub config_map: Option<ConfigMapSource>,
    /// The digest that the component must have.
    #[schemars(with = "Option<String>", pattern("^sha256:[0-9a-fA-F]{64}$"))]
    pub digest: Option<ComponentDigest>,
    /// Handed to the plugin with every call.
    pub settings: Option<Value>,
    /// Further fields that the plugin may render as it likes.
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<Grant>,
    /// Queries whose values a capacity plugin is given, by name.
    #[schemars(with = "BTreeMap<String, String>")]
    pub signals: BTreeMap<String, Query>,
    /// Changes to the default limits.
    pub limits: LimitsConfig,
    /// The entry as the document has it.
    #[serde(skip)]
    pub written: Value,
}

/// A role whose built-in can be configured under a name.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BuiltinRole {
    /// The capacity policy.
    Capacity,
    /// The healing policy.
    Healing,
}

impl From<BuiltinRole> for Role {
    fn from(role: BuiltinRole) -> Self {
        match role {
            BuiltinRole::Capacity => Self::Capacity,
            BuiltinRole::Healing => Self::Healing,
        }
    }
}

/// One key of a ConfigMap.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
pub struct ConfigMapSource {
    /// The ConfigMap.
    pub name: String,
    /// The key that holds the component.
    pub key: String,
}

/// Gives plugins to the fleets that it matches.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Binding {
    /// The fleets; all of them if it is empty.
    #[serde(rename = "match")]
    pub selector: Selector,
    /// The render pipeline.
    pub render: Option<Vec<String>>,
    /// The capacity plugin.
    pub capacity: Option<String>,
    /// The healing plugin.
    pub healing: Option<String>,
    /// Validation plugins, in addition to those of other bindings.
    pub validation: Vec<String>,
    /// Overrides `--automatic-scale-in`.
    pub automatic_scale_in: Option<bool>,
    /// Candidates that are to be compared and never applied.
    pub shadow: Option<Shadow>,
}

/// A candidate for each role.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a mapping")]
pub struct Shadow {
    /// A render pipeline.
    pub render: Vec<String>,
    /// A capacity plugin.
    pub capacity: Option<String>,
    /// A healing plugin.
    pub healing: Option<String>,
    /// Validation plugins.
    pub validation: Vec<String>,
}

/// Picks fleets by namespace and label.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a mapping")]
pub struct Selector {
    /// The fleet is in one of these.
    pub namespaces: Option<Vec<String>>,
    /// The fleet has all of these.
    pub labels: BTreeMap<String, String>,
}

/// How a change of policy reaches the fleets.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Rollout {
    /// How many fleets change at once.
    pub max_concurrent: Option<std::num::NonZeroU32>,
    /// How long a fleet may go without progress.
    pub progress_deadline: Option<Span>,
}

impl Config {
    /// The JSON Schema of the document, for editors.
    pub fn schema() -> Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }

    pub(crate) fn pinned_to(mut self, digests: &BTreeMap<String, ComponentDigest>) -> Self {
        for (name, plugin) in &mut self.plugins {
            plugin.digest = plugin.digest.or(digests.get(name).copied());
        }
        self
    }

    /// Whether any binding gives a plugin a role.
    pub fn binds(&self, plugin: &str, role: Role) -> bool {
        self.bindings.iter().any(|binding| binding.names(role).iter().any(|name| name == plugin))
    }

    /// Keys that are set and well formed, but that this version of the operator does not act on.
    pub fn idle_keys(&self) -> Vec<&'static str> {
        let keys = [
            ("rollout", self.rollout.is_some()),
            ("shadow", self.bindings.iter().any(|binding| binding.shadow.is_some())),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect()
    }
}

impl PluginConfig {
    pub(crate) fn settings_json(&self) -> String {
        self.settings.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string)
    }
}

impl Binding {
    /// The plugins that the binding names for a role.
    pub fn names(&self, role: Role) -> &[String] {
        match role {
            Role::Render => self.render.as_deref().unwrap_or_default(),
            Role::Capacity => self.capacity.as_slice(),
            Role::Healing => self.healing.as_slice(),
            Role::Validation => &self.validation,
        }
    }
}

impl Selector {
    /// Whether an object with this namespace and these labels is picked.
    pub fn matches(&self, namespace: &str, labels: Option<&BTreeMap<String, String>>) -> bool {
        self.namespaces.as_ref().is_none_or(|namespaces| namespaces.iter().any(|name| name == namespace))
            && self.labels.iter().all(|(key, value)| labels.and_then(|labels| labels.get(key)) == Some(value))
    }
}
