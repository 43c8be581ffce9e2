//! The loaded plugins, and which of them serve an object.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use celld_sandbox::Role;

use crate::{BUILTIN, ComponentDigest, LoadFailure, Policy, config::Config};

/// One configuration with its plugins. A plugin that fails to load affects only the fleets bound to it.
pub struct Catalog {
    /// What it was loaded from.
    pub config: Config,
    /// The components that it uses, or tried to.
    pub(crate) digests: HashSet<ComponentDigest>,
    builtins: BTreeMap<Role, Arc<Policy>>,
    outside: BTreeMap<String, Arc<Policy>>,
    /// Stands in for every plugin that is not there.
    absent: Arc<Policy>,
}

/// The plugins that serve one object.
#[derive(Clone)]
pub struct Policies {
    /// The render pipeline, in order.
    pub render: Vec<Arc<Policy>>,
    /// The built-in renderer, whose output the guard compares with.
    pub baseline: Arc<Policy>,
    /// Every validation plugin, the built-in first.
    pub validation: Vec<Arc<Policy>>,
    /// The capacity plugin.
    pub capacity: Arc<Policy>,
    /// The healing plugin.
    pub healing: Arc<Policy>,
    /// What a binding says in place of `--automatic-scale-in`.
    pub automatic_scale_in: Option<bool>,
    /// Whether a binding sets `replaceDisksWithoutEvidence`.
    pub replace_disks_without_evidence: bool,
}

impl Catalog {
    pub(crate) fn new(
        config: Config,
        builtins: BTreeMap<Role, Arc<Policy>>,
        outside: BTreeMap<String, Arc<Policy>>,
        digests: HashSet<ComponentDigest>,
    ) -> Self {
        let absent = Arc::new(Policy::plain(
            BUILTIN,
            Err(LoadFailure::NotRequested("this command loads no plugin of that role".to_owned())),
        ));
        Self { config, digests, builtins, outside, absent }
    }

    /// A catalog in which every role holds. The built-ins must not step in: another renderer restarts the fleets.
    pub fn unavailable(cause: &str) -> Self {
        let absent = Arc::new(Policy::plain(
            "configuration",
            Err(LoadFailure::NotRequested(format!("no plugin is loaded: {cause}"))),
        ));
        Self { absent, ..Self::new(Config::default(), BTreeMap::new(), BTreeMap::new(), HashSet::new()) }
    }

    /// The name of each plugin that did not load, with the sentence on why.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &LoadFailure)> {
        self.policies().filter_map(|policy| Some((policy.name.as_str(), policy.loaded.as_ref().err()?)))
    }

    /// The sentences on the plugins that did not load, less those that failed in the other too and are fetched and
    /// bound just as there.
    pub fn failures_beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a LoadFailure> {
        let is_old = move |name: &str| {
            other.failures().any(|(old, _)| old == name) && self.config.about(name) == other.config.about(name)
        };
        self.failures().filter(move |(name, _)| !is_old(name)).map(|(_, failure)| failure)
    }

    /// The digest of each loaded plugin that is not a built-in under a name.
    pub(crate) fn fetched(&self) -> BTreeMap<String, ComponentDigest> {
        let fetched = self.config.plugins.iter().filter(|(_, plugin)| plugin.builtin.is_none());
        fetched
            .filter_map(|(name, _)| Some((name.clone(), self.outside.get(name)?.loaded.as_ref().ok()?.digest)))
            .collect()
    }

    /// Every plugin that was to be loaded.
    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.builtins.values().chain(self.outside.values())
    }

    /// The plugins for an object with this namespace and these labels.
    pub fn select(&self, namespace: &str, labels: Option<&BTreeMap<String, String>>) -> Policies {
        let bound = |role| {
            let matching =
                self.config.bindings.iter().filter(move |binding| binding.selector.matches(namespace, labels));
            matching.map(move |binding| binding.names(role)).filter(|names| !names.is_empty())
        };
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
        let one = |role| self.get(role, bound(role).flatten().next().map_or(BUILTIN, String::as_str));
        let matching = || self.config.bindings.iter().filter(|binding| binding.selector.matches(namespace, labels));
        let automatic_scale_in = matching().find_map(|binding| binding.automatic_scale_in);
        let without_evidence = matching().find_map(|binding| binding.replace_disks_without_evidence);
        Policies {
            render,
            baseline,
            validation,
            capacity: one(Role::Capacity),
            healing: one(Role::Healing),
            automatic_scale_in,
            replace_disks_without_evidence: without_evidence == Some(true),
        }
    }

    fn get(&self, role: Role, name: &str) -> Arc<Policy> {
        let found = if name == BUILTIN { self.builtins.get(&role) } else { self.outside.get(name) };
        found.unwrap_or(&self.absent).clone()
    }
}

impl Policies {
    /// Each plugin with its role, in the order in which they run.
    pub fn by_role(&self) -> impl Iterator<Item = (Role, &Arc<Policy>)> {
        let validation = self.validation.iter().map(|policy| (Role::Validation, policy));
        let render = self.render.iter().map(|policy| (Role::Render, policy));
        validation.chain(render).chain([(Role::Capacity, &self.capacity), (Role::Healing, &self.healing)])
    }
}
