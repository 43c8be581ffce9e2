//! The operator's configuration document.

mod check;
mod consent;
mod ineffective;
mod limits;
mod read;
mod registries;
mod rollout;
mod selector;
mod signals;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use celld_guard::Grant;
use celld_registry::Reference;
use celld_sandbox::Role;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::{
    check::is_object_name,
    consent::{Consent, SharedBucket},
    ineffective::Ineffective,
    limits::{InvalidValue, LimitsConfig, SandboxConfig, Size, Span},
    read::{ConfigError, ConfigText},
    registries::{Mirror, Pem, Registry, Signatures},
    rollout::{Rollout, Wave},
    selector::{Labels, Namespaces, Selector, Subject},
    signals::Query,
};
use crate::{ComponentDigest, NamedBuiltin};

/// The text of PEM files, by the path of each file.
pub(crate) type Pems = BTreeMap<PathBuf, String>;

/// Which plugins exist and which fleets they serve. The default gives every fleet the built-ins.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
#[schemars(title = "celld-operator configuration")]
pub struct Config {
    /// The plugins, by the names that bindings use.
    pub plugins: BTreeMap<String, PluginConfig>,
    /// The bindings, which say which plugins serve which fleets.
    pub bindings: Vec<Binding>,
    /// How a change of policy reaches the fleets.
    pub rollout: Rollout,
    /// An administrator's consent to risky requests of the fleets in some namespaces. Withdrawing consent takes nothing
    /// from a fleet that already has the egress or the reservation.
    pub consent: Consent,
    /// The Prometheus server that evaluates the plugins' signals.
    pub prometheus: Option<celld_prometheus::Server>,
    /// The limits that all plugins share.
    pub sandbox: SandboxConfig,
    /// The connection settings of each registry, by host and port.
    pub registries: BTreeMap<String, Registry>,
    /// The names of Secrets of type kubernetes.io/dockerconfigjson in the operator's namespace. The Secrets are read
    /// for every pull.
    pub pull_secrets: Vec<String>,
    /// If this is set, every plugin from a registry must be signed.
    pub signatures: Option<Signatures>,
    /// The other files that this configuration depends on.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    /// The values that have no effect, and are accepted only because the configuration in force has them too.
    #[serde(skip)]
    pub ineffective: Vec<Ineffective>,
    /// The text of the files that hold certificates and keys.
    #[serde(skip)]
    pub(crate) pems: Pems,
    /// The configuration document as JSON, without defaults.
    #[serde(skip)]
    pub(crate) document: Value,
}

/// The configuration of one plugin. A plugin has exactly one source: file, builtin, oci or configMap.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct PluginConfig {
    /// The path of a component on disk, plain or gzip, relative to the configuration. Without a digest, a changed file
    /// is loaded again.
    pub file: Option<PathBuf>,
    /// The name of a plugin that the operator includes.
    pub builtin: Option<NamedBuiltin>,
    /// The reference of a component in a registry, with its manifest digest.
    #[schemars(with = "Option<String>", pattern("@sha256:[0-9a-fA-F]{64}$"))]
    pub oci: Option<Reference>,
    /// A component in a ConfigMap of the operator's namespace.
    pub config_map: Option<ConfigMapSource>,
    /// The digest that the uncompressed component must have, as sha256sum prints it. A configMap needs a digest.
    #[schemars(with = "Option<String>", pattern("^sha256:[0-9a-fA-F]{64}$"))]
    pub digest: Option<ComponentDigest>,
    /// The settings that are passed to the plugin with every call.
    pub settings: Option<Value>,
    /// Grants for a render plugin: the additional fields that the plugin may set to any value.
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<Grant>,
    /// Up to 16 PromQL queries by name, whose values are passed to a capacity plugin. Inside a string, a query may use
    /// $namespace and $fleet.
    #[schemars(with = "BTreeMap<String, String>")]
    pub signals: BTreeMap<String, Query>,
    /// The plugin's limits, where they differ from the defaults.
    pub limits: LimitsConfig,
}

/// One key of a ConfigMap.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
pub struct ConfigMapSource {
    /// The name of the ConfigMap.
    pub name: String,
    /// The key that holds the component.
    pub key: String,
}

/// A binding assigns plugins to the fleets that it matches.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Binding {
    /// Selects the fleets that the binding applies to. An empty selector matches every fleet.
    #[serde(rename = "match")]
    pub selector: Selector,
    /// The names of the render plugins, in the order in which they run.
    pub render: Option<Vec<String>>,
    /// The name of the capacity plugin.
    pub capacity: Option<String>,
    /// The name of the healing plugin.
    pub healing: Option<String>,
    /// The names of validation plugins, which run in addition to the validation plugins of other bindings.
    pub validation: Vec<String>,
    /// If true, the matched fleets remove members in Automatic mode. This overrides `--automatic-scale-in`.
    pub automatic_scale_in: Option<bool>,
    /// Lets healing replace the disk of the one member that is down even if nothing points at that disk. This can
    /// delete a healthy disk, for example when a node pool is full.
    pub replace_disks_without_evidence: Option<bool>,
    /// Shadow plugins, whose answers are compared with those of the active plugins and are never applied.
    pub shadow: Option<Shadow>,
}

/// The candidate plugins of a binding, by role.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a mapping")]
pub struct Shadow {
    /// The names of the shadow render plugins, in the order in which they run.
    pub render: Vec<String>,
    /// The name of the shadow capacity plugin.
    pub capacity: Option<String>,
    /// The name of the shadow healing plugin.
    pub healing: Option<String>,
    /// The names of the shadow validation plugins.
    pub validation: Vec<String>,
}

impl Config {
    /// Returns the JSON Schema of the configuration document, for editors.
    pub fn schema() -> Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }

    /// Returns true if no configuration was given, so that these are the defaults.
    pub fn is_absent(&self) -> bool {
        self.document.is_null()
    }

    /// Sets the digest of each plugin that has none to the entry for its name in `digests`.
    pub(crate) fn pinned_to(mut self, digests: &BTreeMap<String, ComponentDigest>) -> Self {
        for (name, plugin) in &mut self.plugins {
            plugin.digest = plugin.digest.or(digests.get(name).copied());
        }
        self
    }

    /// Returns a plugin's entry, the bindings that name it, and the registry and signature settings, so that two
    /// configurations can be compared for one plugin.
    pub(crate) fn plugin_inputs(&self, plugin: &str) -> Value {
        let names_plugin =
            |binding: &Binding| Role::ALL.iter().any(|role| binding.names(*role).iter().any(|name| name == plugin));
        let matching = self.bindings.iter().enumerate().filter(|(_, binding)| names_plugin(binding));
        let bindings: Vec<_> = matching.map(|(index, _)| &self.document["bindings"][index]).collect();
        let access = ["registries", "pullSecrets", "signatures"].map(|key| &self.document[key]);
        serde_json::json!([self.document["plugins"][plugin], bindings, access, self.pems.values().collect::<Vec<_>>()])
    }

    /// Returns true if any binding names the plugin for the role.
    pub fn binds(&self, plugin: &str, role: Role) -> bool {
        self.bindings.iter().any(|binding| binding.names(role).iter().any(|name| name == plugin))
    }

    /// Returns the selector of each binding and each wave, with its path.
    fn selectors(&self) -> impl Iterator<Item = (String, &Selector)> {
        let bindings = self.bindings.iter().enumerate();
        let waves = self.rollout.waves.iter().enumerate();
        bindings
            .map(|(index, binding)| (format!("bindings[{index}].match"), &binding.selector))
            .chain(waves.map(|(index, wave)| (format!("rollout.waves[{index}].match"), &wave.selector)))
    }

    /// Returns true if any binding or wave matches by the labels of namespaces.
    pub fn reads_namespace_labels(&self) -> bool {
        self.selectors().any(|(_, selector)| !selector.namespace_labels.is_empty())
    }

    /// Returns the key of each label by which a binding or a wave selects objects.
    pub fn selector_keys(&self) -> BTreeSet<String> {
        self.selectors().flat_map(|(_, selector)| selector.labels.keys().cloned()).collect()
    }

    /// Returns true if any binding or wave has a namespace with a `*`.
    pub(crate) fn has_namespace_patterns(&self) -> bool {
        self.selectors().flat_map(|(_, selector)| selector.namespaces.iter().flatten()).any(|name| name.contains('*'))
    }

    /// Makes each namespace with a `*` match nothing, and adds a warning if there is one.
    pub(crate) fn without_namespace_patterns(mut self) -> Self {
        if self.has_namespace_patterns() {
            let message = "a namespace with * has matched nothing so far, and begins to match with the next edit of the \
                configuration; run `celld-operator plan` before that edit";
            self.ineffective.push(Ineffective::new("match.namespaces".to_owned(), message, Value::Null));
        }
        let bindings = self.bindings.iter_mut().map(|binding| &mut binding.selector);
        for selector in bindings.chain(self.rollout.waves.iter_mut().map(|wave| &mut wave.selector)) {
            selector.namespaces.iter_mut().for_each(|names| names.retain(|name| !name.contains('*')));
        }
        self
    }

    /// Returns the roles that have a shadow candidate for a fleet.
    pub fn shadowed_roles(&self, fleet: Subject<'_>) -> Vec<Role> {
        let matching = self.bindings.iter().filter(|binding| binding.selector.matches(fleet));
        let candidates: Vec<_> = matching.map(Binding::candidates).collect();
        Role::ALL.into_iter().filter(|role| candidates.iter().any(|binding| !binding.names(*role).is_empty())).collect()
    }

    /// Returns a copy of the configuration in which the shadow candidates are bound in place of the active plugins.
    #[must_use]
    pub fn with_candidates_bound(&self) -> Self {
        Self { bindings: self.bindings.iter().map(Binding::candidates).collect(), ..self.clone() }
    }

    /// Returns the roles for which any binding names a plugin.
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
        Self {
            selector: self.selector.clone(),
            render: if render.is_empty() { None } else { Some(render) },
            capacity,
            healing,
            validation,
            automatic_scale_in: self.automatic_scale_in,
            replace_disks_without_evidence: self.replace_disks_without_evidence,
            shadow: None,
        }
    }

    /// Returns the names of the plugins that the binding has for a role.
    pub fn names(&self, role: Role) -> &[String] {
        match role {
            Role::Render => self.render.as_deref().unwrap_or_default(),
            Role::Capacity => self.capacity.as_slice(),
            Role::Healing => self.healing.as_slice(),
            Role::Validation => &self.validation,
        }
    }
}
