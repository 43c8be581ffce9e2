//! From a configured source to a plugin that can be called.

use std::{collections::HashMap, fs::File, io::Read, path::PathBuf};

use celld_sandbox::{CallError, Failure, Limit, Limits, LoadError, Module, Plugin, Role, Sandbox};

use crate::{BUILTIN, ComponentDigest, Loaded, Policy, builtin, config::PluginConfig};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot read {0}: {1}; `file` is relative to the configuration file")]
    Read(PathBuf, #[source] std::io::Error),
    #[error("this version loads plugins from files only; fetch the component and name it under `file`")]
    Source,
    #[error("its digest is {actual} and not {expected}; correct the file or the digest")]
    Digest { expected: ComponentDigest, actual: ComponentDigest },
    #[error(transparent)]
    Compile(#[from] LoadError),
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error("it does not accept its settings: {0}")]
    Settings(String),
    #[error(transparent)]
    Check(Failure),
}

/// Compiles each distinct component once.
pub struct Loader {
    sandbox: Sandbox,
    modules: HashMap<ComponentDigest, Module>,
}

impl Loader {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, modules: HashMap::new() }
    }

    pub fn builtin(&mut self, role: Role) -> Policy {
        Policy::plain(
            BUILTIN,
            self.embedded(BUILTIN, role, builtin::limits()).map_err(|error| sentence(BUILTIN, &error)),
        )
    }

    fn embedded(&mut self, name: &str, role: Role, limits: Limits) -> Result<Loaded, Error> {
        let bytes = builtin::component(role);
        let digest = ComponentDigest::of(bytes);
        let module = self.modules.get(&digest).cloned().map_or_else(|| self.sandbox.compile_builtin(bytes), Ok)?;
        self.modules.insert(digest, module.clone());
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    /// Loads a plugin for the roles that it is bound to.
    pub fn outside(&mut self, name: &str, config: &PluginConfig, roles: &[Role]) -> Policy {
        let settings = config.settings_json();
        let loaded = self.load(name, config).and_then(|loaded| {
            roles.iter().try_for_each(|role| check(&loaded.plugin, *role, &settings)).map(|()| loaded)
        });
        Policy {
            name: name.to_owned(),
            settings,
            allow: config.allow.clone(),
            signals: config.signals.clone(),
            loaded: loaded.map_err(|error| sentence(name, &error)),
        }
    }

    fn load(&mut self, name: &str, config: &PluginConfig) -> Result<Loaded, Error> {
        if let Some(role) = config.builtin {
            return self.embedded(name, role.into(), config.limits.over(builtin::limits()));
        }
        let limits = config.limits.over(Limits::default());
        let path = config.file.as_ref().ok_or(Error::Source)?;
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limits.module.0 as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::Read(path.clone(), error))?;
        if bytes.len() > limits.module.0 {
            return Err(Limit::Module(limits.module).into());
        }
        let digest = ComponentDigest::of(&bytes);
        if let Some(expected) = config.digest.filter(|expected| *expected != digest) {
            return Err(Error::Digest { expected, actual: digest });
        }
        let module = match self.modules.get(&digest) {
            Some(module) => module.clone(),
            None => self.sandbox.compile(&bytes, &limits)?,
        };
        self.modules.insert(digest, module.clone());
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }
}

fn check(plugin: &Plugin, role: Role, settings: &String) -> Result<(), Error> {
    plugin.check_settings(role, settings).answer.map_err(|CallError { failure, .. }| match failure {
        Failure::Declined(reason) => Error::Settings(reason),
        other => Error::Check(other),
    })
}

fn sentence(name: &str, error: &Error) -> String {
    format!("plugin {name} is not loaded: {error}")
}
