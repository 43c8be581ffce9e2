//! The operator's configuration document.

mod check;
mod limits;
mod read;
mod registries;
mod rollout;
mod signals;

use std::{collections::BTreeMap, path::PathBuf};

use celld_guard::Grant;
use celld_registry::Reference;
use celld_sandbox::Role;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::{
    check::is_object_name,
    limits::{InvalidValue, LimitsConfig, SandboxConfig, Size, Span},
    read::{ConfigError, ConfigText},
    registries::{Mirror, Pem, Registry, Signatures},
    rollout::{Rollout, Wave},
    signals::{Prometheus, Query},
};
use crate::ComponentDigest;

/// PEM text by the path of its file.
pub(crate) type Pems = BTreeMap<PathBuf, String>;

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
    pub rollout: Rollout,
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
    /// The text of those that hold certificates and keys.
    #[serde(skip)]
    pub(crate) pems: Pems,
    /// The document.
    #[serde(skip)]
    pub(crate) written: Value,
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
    /// Lets healing replace the disk of the one member that is down even if nothing points at that disk. This can
    /// delete a sound disk, for example when a node pool is full.
    pub replace_disks_without_evidence: Option<bool>,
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

    /// All that the document says of how a plugin is fetched, and of whom it serves.
    pub(crate) fn about(&self, plugin: &str) -> Value {
        let names_it =
            |binding: &Binding| Role::ALL.iter().any(|role| binding.names(*role).iter().any(|name| name == plugin));
        let own = self.bindings.iter().enumerate().filter(|(_, binding)| names_it(binding));
        let bindings: Vec<_> = own.map(|(index, _)| &self.written["bindings"][index]).collect();
        let access = ["registries", "pullSecrets", "signatures"].map(|key| &self.written[key]);
        serde_json::json!([self.written["plugins"][plugin], bindings, access, self.pems.values().collect::<Vec<_>>()])
    }

    /// Whether any binding gives a plugin a role.
    pub fn binds(&self, plugin: &str, role: Role) -> bool {
        self.bindings.iter().any(|binding| binding.names(role).iter().any(|name| name == plugin))
    }

    /// The roles for which a binding names a candidate for a fleet with this namespace and these labels.
    pub fn shadowed_roles(&self, namespace: &str, labels: Option<&BTreeMap<String, String>>) -> Vec<Role> {
        let matching = self.bindings.iter().filter(|binding| binding.selector.matches(namespace, labels));
        let candidates: Vec<_> = matching.map(Binding::candidates).collect();
        Role::ALL.into_iter().filter(|role| candidates.iter().any(|binding| !binding.names(*role).is_empty())).collect()
    }

    /// The configuration in which the candidates are bound in place of the plugins in force.
    #[must_use]
    pub fn of_candidates(&self) -> Self {
        Self { bindings: self.bindings.iter().map(Binding::candidates).collect(), ..self.clone() }
    }

    /// The roles that any binding names.
    pub fn bound_roles(&self) -> Vec<Role> {
        Role::ALL
            .into_iter()
            .filter(|role| self.bindings.iter().any(|binding| !binding.names(*role).is_empty()))
            .collect()
    }
}

impl PluginConfig {
    pub(crate) fn settings_json(&self) -> String {
        self.settings.as_ref().map_or_else(|| "{}".to_owned(), Value::to_string)
    }
}

impl Binding {
    fn candidates(&self) -> Self {
        let Shadow { render, capacity, healing, validation } = self.shadow.clone().unwrap_or_default();
        let render = Some(render).filter(|stages| !stages.is_empty());
        let (selector, automatic_scale_in) = (self.selector.clone(), self.automatic_scale_in);
        Self {
            selector,
            render,
            capacity,
            healing,
            validation,
            automatic_scale_in,
            replace_disks_without_evidence: self.replace_disks_without_evidence,
            shadow: None,
        }
    }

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
