//! The loaded plugins, and which of them serve an object.

use std::{collections::BTreeMap, sync::Arc};

use celld_sandbox::{Compiler, LoadError, Role, Sandbox};

use crate::{
    BUILTIN, Policy,
    config::{Binding, Config, ConfigError},
    load::Loader,
};

/// One configuration with its plugins. A plugin that fails to load affects only the fleets bound to it.
pub struct Catalog {
    bindings: Vec<Binding>,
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
}

impl Catalog {
    /// Loads the built-ins of these roles, and the plugins that are bound to them. This compiles, and so blocks.
    pub fn load(config: Config, roles: &[Role], compiler: Compiler) -> Result<Self, LoadError> {
        let mut loader = Loader::new(Sandbox::new(config.sandbox.limits(), compiler)?);
        let builtins = roles.iter().map(|role| (*role, Arc::new(loader.builtin(*role)))).collect();
        let mut outside = BTreeMap::new();
        for (name, plugin) in &config.plugins {
            let is_bound = |role: &Role| config.bindings.iter().any(|binding| binding.names(*role).contains(name));
            let bound: Vec<_> = roles.iter().copied().filter(is_bound).collect();
            if !bound.is_empty() {
                outside.insert(name.clone(), Arc::new(loader.outside(name, plugin, &bound)));
            }
        }
        let absent = Arc::new(Policy::plain(BUILTIN, Err("this command loads no plugin of that role".to_owned())));
        Ok(Self { bindings: config.bindings, builtins, outside, absent })
    }

    /// A catalog in which every role holds. The built-ins must not step in: another renderer restarts the fleets.
    pub fn unavailable(error: &ConfigError) -> Self {
        let absent = Arc::new(Policy::plain("configuration", Err(format!("no plugin is loaded: {error}"))));
        Self { bindings: Vec::new(), builtins: BTreeMap::new(), outside: BTreeMap::new(), absent }
    }

    /// Every plugin that was to be loaded.
    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.builtins.values().chain(self.outside.values())
    }

    /// The plugins for an object with this namespace and these labels.
    pub fn select(&self, namespace: &str, labels: Option<&BTreeMap<String, String>>) -> Policies {
        let bound = |role| {
            let matching = self.bindings.iter().filter(move |binding| binding.selector.matches(namespace, labels));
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
        let mut matching = self.bindings.iter().filter(|binding| binding.selector.matches(namespace, labels));
        let automatic_scale_in = matching.find_map(|binding| binding.automatic_scale_in);
        Policies {
            render,
            baseline,
            validation,
            capacity: one(Role::Capacity),
            healing: one(Role::Healing),
            automatic_scale_in,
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
