//! Holds the loaded plugins, and selects the plugins that serve an object.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use celld_sandbox::Role;

use crate::{
    BUILTIN, ComponentDigest, LoadFailure, Policy,
    config::{Config, Consent, Subject},
};

/// One configuration with its plugins, some of which may have failed to load. The operator normally rejects a
/// configuration with a new failure. If this catalog is accepted, a failed plugin affects only the fleets bound to it.
pub struct Catalog {
    /// The configuration that the catalog was loaded from.
    pub config: Config,
    /// The digests of the components that the catalog uses or tried to load.
    pub(crate) digests: HashSet<ComponentDigest>,
    consent: Arc<Consent>,
    builtins: BTreeMap<Role, Arc<Policy>>,
    configured: BTreeMap<String, Arc<Policy>>,
    /// A policy that is never loaded. It is returned in place of any plugin that the catalog does not have.
    absent: Arc<Policy>,
}

/// The plugins that serve one object.
#[derive(Clone)]
pub struct Policies {
    /// The render pipeline, in order.
    pub render: Vec<Arc<Policy>>,
    /// The built-in renderer. The guard compares the pipeline's output with this renderer's output.
    pub baseline: Arc<Policy>,
    /// Every validation plugin, the built-in first.
    pub validation: Vec<Arc<Policy>>,
    /// The plugin that decides how many members the fleet has.
    pub capacity: Arc<Policy>,
    /// The plugin that decides how to repair members that are down.
    pub healing: Arc<Policy>,
    /// The binding's override of `--automatic-scale-in`, if a binding has one.
    pub automatic_scale_in: Option<bool>,
    /// True if the first matching binding that sets `replaceDisksWithoutEvidence` sets it to true.
    pub replace_disks_without_evidence: bool,
    /// The `namespaceLabels` of each matching binding that has any.
    pub matched_namespace_labels: Vec<BTreeMap<String, String>>,
    /// The administrator's consent, from the same configuration as the plugins.
    pub consent: Arc<Consent>,
}

impl Catalog {
    pub(crate) fn new(
        config: Config,
        builtins: BTreeMap<Role, Arc<Policy>>,
        configured: BTreeMap<String, Arc<Policy>>,
        digests: HashSet<ComponentDigest>,
    ) -> Self {
        let absent = Arc::new(Policy::without_settings(
            BUILTIN,
            Err(LoadFailure::NotAttempted("this command loads no plugin of that role".to_owned())),
        ));
        Self { consent: Arc::new(config.consent.clone()), config, digests, builtins, configured, absent }
    }

    /// Returns a catalog in which no plugin is loaded, so that no role changes anything. The built-ins must not be used
    /// as a fallback, because a different renderer would restart the fleets.
    pub fn unavailable(cause: &str) -> Self {
        let absent = Arc::new(Policy::without_settings(
            "configuration",
            Err(LoadFailure::NotAttempted(format!("no plugin is loaded: {cause}"))),
        ));
        Self { absent, ..Self::new(Config::default(), BTreeMap::new(), BTreeMap::new(), HashSet::new()) }
    }

    /// Returns the name of each plugin that did not load, with the cause.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &LoadFailure)> {
        self.policies().filter_map(|policy| Some((policy.name.as_str(), policy.loaded.as_ref().err()?)))
    }

    /// Returns the load failures that are new compared with `other`. A failure is not new if the plugin also failed in
    /// `other`, and the plugin's entry, its bindings and the registry and signature settings are unchanged.
    pub fn failures_new_since<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a LoadFailure> {
        let is_old = move |name: &str| {
            other.failures().any(|(old, _)| old == name)
                && self.config.plugin_inputs(name) == other.config.plugin_inputs(name)
        };
        self.failures().filter(move |(name, _)| !is_old(name)).map(|(_, failure)| failure)
    }

    /// Returns the digest of each loaded plugin by its name. Built-ins that are configured under a name are left out.
    pub(crate) fn fetched_digests(&self) -> BTreeMap<String, ComponentDigest> {
        let fetched = self.config.plugins.iter().filter(|(_, plugin)| plugin.builtin.is_none());
        fetched
            .filter_map(|(name, _)| Some((name.clone(), self.configured.get(name)?.loaded.as_ref().ok()?.digest)))
            .collect()
    }

    /// Returns every plugin that the loader tried to load, including the plugins that failed.
    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.builtins.values().chain(self.configured.values())
    }

    /// Returns the plugins that serve an object. If that depends on labels of its namespace that are not known, no
    /// plugin is available.
    pub fn select(&self, subject: Subject<'_>) -> Policies {
        if self.config.bindings.iter().any(|binding| binding.selector.is_undecided(subject)) {
            let cause = format!(
                "a binding has namespaceLabels, and the labels of the namespace {} are not known. The operator needs \
                the right to list and watch namespaces. A command needs that too, or the Namespace among its files",
                subject.namespace
            );
            return Self::unavailable(&cause).select(subject);
        }
        let matching = || self.config.bindings.iter().filter(|binding| binding.selector.matches(subject));
        let bound = |role| matching().map(move |binding| binding.names(role)).filter(|names| !names.is_empty());
        let baseline = self.get(Role::Render, BUILTIN);
        let render = match bound(Role::Render).next() {
            Some(names) => names.iter().map(|name| self.get(Role::Render, name)).collect(),
            None => vec![baseline.clone()],
        };
        let mut validation = vec![self.get(Role::Validation, BUILTIN)];
        for name in bound(Role::Validation).flatten() {
            if validation.iter().all(|policy| policy.name != *name) {
                validation.push(self.get(Role::Validation, name));
            }
        }
        let first_bound = |role| self.get(role, bound(role).flatten().next().map_or(BUILTIN, String::as_str));
        let automatic_scale_in = matching().find_map(|binding| binding.automatic_scale_in);
        let without_evidence = matching().find_map(|binding| binding.replace_disks_without_evidence);
        let namespace_labels = matching().map(|binding| &binding.selector.namespace_labels);
        Policies {
            render,
            baseline,
            validation,
            capacity: first_bound(Role::Capacity),
            healing: first_bound(Role::Healing),
            automatic_scale_in,
            replace_disks_without_evidence: without_evidence == Some(true),
            matched_namespace_labels: namespace_labels.filter(|labels| !labels.is_empty()).cloned().collect(),
            consent: self.consent.clone(),
        }
    }

    /// Returns the plugin of this name. The name `builtin` stands for another plugin in each role.
    pub fn get(&self, role: Role, name: &str) -> Arc<Policy> {
        let found = if name == BUILTIN { self.builtins.get(&role) } else { self.configured.get(name) };
        found.unwrap_or(&self.absent).clone()
    }
}

impl Policies {
    /// Returns each plugin with its role, in the order in which the plugins run.
    pub fn by_role(&self) -> impl Iterator<Item = (Role, &Arc<Policy>)> {
        let validation = self.validation.iter().map(|policy| (Role::Validation, policy));
        let render = self.render.iter().map(|policy| (Role::Render, policy));
        validation.chain(render).chain([(Role::Capacity, &self.capacity), (Role::Healing, &self.healing)])
    }
}
