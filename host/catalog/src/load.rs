//! From a configuration to plugins that can be called.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use celld_registry::{ManifestDigest, PublicKey};
use celld_sandbox::{CallError, Compiler, Failure, Limit, Limits, LoadError, Module, Plugin, Role, text};
use futures::future::{join, join_all};
use parking_lot::Mutex;
use tokio::{
    task::{JoinError, spawn_blocking},
    time::timeout,
};

use crate::{
    BUILTIN, Catalog, ComponentDigest, Loaded, Policy, builtin,
    config::{Config, PluginConfig, Signatures},
    modules::Modules,
    source::{self, Puller, SourceError},
};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Compile(#[from] LoadError),
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error("it does not accept its settings: {0}")]
    Settings(String),
    #[error(transparent)]
    Check(Failure),
    #[error("it is still being fetched or compiled")]
    Pending,
    #[error("loading was cut short: {0}")]
    Panicked(#[from] JoinError),
}

/// A manifest that has been pulled: its component, and the keys of which one has signed it.
type Pulled = (ComponentDigest, Option<Vec<PublicKey>>);

/// Loads one configuration after another. What they share is neither fetched nor compiled again.
///
/// It calls plugins on the runtime's blocking threads, which need the stack of `EngineLimits::THREAD_STACK`.
pub struct Loader {
    compiler: Compiler,
    puller: Puller,
    engines: Mutex<Vec<Arc<Modules>>>,
    manifests: Mutex<HashMap<ManifestDigest, Pulled>>,
}

/// How long to wait for one plugin. After that it counts as not loaded, and a compilation goes on for the next time.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// For its source.
    pub fetch: Duration,
    /// For all of it.
    pub total: Duration,
}

impl Patience {
    /// Only the limits of each step apply.
    pub const ENDLESS: Self = Self { fetch: Duration::MAX, total: Duration::MAX };
}

/// One load of one configuration.
struct Job<'a> {
    loader: &'a Loader,
    config: &'a Config,
    patience: Patience,
    modules: Arc<Modules>,
    /// Every component that it has tried to use.
    digests: Mutex<HashSet<ComponentDigest>>,
}

impl Loader {
    /// Loads nothing yet.
    pub fn new(compiler: Compiler, puller: Puller) -> Self {
        Self { compiler, puller, engines: Mutex::default(), manifests: Mutex::default() }
    }

    /// Loads the built-ins of these roles, and the plugins that are bound to them.
    pub async fn load(&self, config: Config, roles: &[Role], patience: Patience) -> Result<Catalog, LoadError> {
        let job =
            Job { loader: self, config: &config, patience, modules: self.engine(&config)?, digests: Mutex::default() };
        let builtins = join_all(roles.iter().map(async |role| {
            let loaded = job.embedded(BUILTIN, *role, builtin::limits()).await;
            (*role, Arc::new(Policy::plain(BUILTIN, loaded.map_err(|error| sentence(BUILTIN, &error)))))
        }));
        let mut outside = Vec::new();
        for (name, plugin) in &config.plugins {
            let bound: Vec<_> = roles.iter().copied().filter(|role| config.binds(name, *role)).collect();
            if !bound.is_empty() {
                outside.push(job.policy(name, plugin, bound));
            }
        }
        let (builtins, outside) = join(builtins, join_all(outside)).await;
        let outside: BTreeMap<_, _> =
            outside.into_iter().map(|policy| (policy.name.clone(), Arc::new(policy))).collect();
        let digests = job.digests.into_inner();
        Ok(Catalog::new(config, builtins.into_iter().collect(), outside, digests))
    }

    /// Forgets whatever these catalogs do not use.
    pub fn keep_only(&self, catalogs: &[&Catalog]) {
        let is_used = |digest: &ComponentDigest| catalogs.iter().any(|catalog| catalog.digests.contains(digest));
        let mut engines = self.engines.lock();
        engines.retain(|modules| catalogs.iter().any(|catalog| catalog.config.sandbox.limits() == modules.limits));
        engines.iter().for_each(|modules| modules.retain(is_used));
        self.manifests.lock().retain(|_, (digest, _)| is_used(digest));
    }

    fn engine(&self, config: &Config) -> Result<Arc<Modules>, LoadError> {
        let (limits, mut engines) = (config.sandbox.limits(), self.engines.lock());
        if let Some(modules) = engines.iter().find(|modules| modules.limits == limits) {
            return Ok(modules.clone());
        }
        let modules = Arc::new(Modules::new(limits, self.compiler.clone())?);
        engines.push(modules.clone());
        Ok(modules)
    }
}

impl Job<'_> {
    async fn policy(&self, name: &str, config: &PluginConfig, roles: Vec<Role>) -> Policy {
        let settings = config.settings_json();
        let load = async {
            let (loaded, settings) = (self.load(name, config).await?, settings.clone());
            let check =
                move || roles.iter().try_for_each(|role| check(&loaded.plugin, *role, &settings)).map(|()| loaded);
            spawn_blocking(check).await?
        };
        let loaded = timeout(self.patience.total, Box::pin(load)).await.unwrap_or(Err(Error::Pending));
        Policy {
            name: name.to_owned(),
            settings,
            allow: config.allow.clone(),
            signals: config.signals.clone(),
            refuses_settings: matches!(loaded, Err(Error::Settings(_))),
            loaded: loaded.map_err(|error| sentence(name, &error)),
        }
    }

    async fn embedded(&self, name: &str, role: Role, limits: Limits) -> Result<Loaded, Error> {
        let (bytes, modules) = (builtin::component(role), self.modules.clone());
        let digest = ComponentDigest::of(bytes);
        self.digests.lock().insert(digest);
        let module = spawn_blocking(move || modules.compile(digest, bytes, limits, true)).await??;
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    async fn load(&self, name: &str, config: &PluginConfig) -> Result<Loaded, Error> {
        if let Some(role) = config.builtin {
            return self.embedded(name, role.into(), config.limits.over(builtin::limits())).await;
        }
        let limits = config.limits.over(Limits::default());
        let (digest, module) = match self.in_memory(config, &limits) {
            Some(known) => known,
            None => {
                let bytes =
                    timeout(self.patience.fetch, self.fetch(config, &limits)).await.map_err(|_| Error::Pending)??;
                self.compile(bytes, config, limits).await?
            }
        };
        source::verify(config.digest, digest)?;
        self.digests.lock().insert(digest);
        self.loader.puller.cache.touch(digest.0);
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    /// So that an edit to one plugin does not depend on the sources of the others.
    fn in_memory(&self, config: &PluginConfig, limits: &Limits) -> Option<(ComponentDigest, Module)> {
        let digest = match &config.oci {
            None => config.digest?,
            Some(reference) => {
                let (digest, keys) = self.loader.manifests.lock().get(&reference.digest?)?.clone();
                (keys == self.keys()).then_some(digest)?
            }
        };
        Some((digest, self.modules.get(digest, limits)?))
    }

    async fn fetch(&self, config: &PluginConfig, limits: &Limits) -> Result<Vec<u8>, SourceError> {
        let Loader { puller, manifests, .. } = self.loader;
        if let Some(reference) = &config.oci {
            let (bytes, manifest) = puller.pull(self.config, reference, limits.module).await?;
            manifests.lock().insert(manifest, (ComponentDigest::of(&bytes), self.keys()));
            return Ok(bytes);
        }
        if let Some(bytes) = config.digest.and_then(|digest| puller.cache.get(digest.0)) {
            return source::unpack(bytes, limits.module);
        }
        let bytes = match &config.config_map {
            Some(source) => {
                let stored = puller.surroundings.config_map(source).await.map_err(SourceError::ConfigMap)?;
                source::unpack(stored, limits.module)?
            }
            None => source::read_file(config.file.as_deref().unwrap_or("".as_ref()), limits.module)?,
        };
        source::verify(config.digest, ComponentDigest::of(&bytes))?;
        puller.cache.put(&bytes);
        Ok(bytes)
    }

    async fn compile(
        &self,
        bytes: Vec<u8>,
        config: &PluginConfig,
        limits: Limits,
    ) -> Result<(ComponentDigest, Module), Error> {
        let (digest, modules) = (ComponentDigest::of(&bytes), self.modules.clone());
        source::verify(config.digest, digest)?;
        self.digests.lock().insert(digest);
        Ok((digest, spawn_blocking(move || modules.compile(digest, &bytes, limits, false)).await??))
    }

    fn keys(&self) -> Option<Vec<PublicKey>> {
        self.config.signatures.as_ref().and_then(Signatures::keys)
    }
}

fn check(plugin: &Plugin, role: Role, settings: &String) -> Result<(), Error> {
    plugin.check_settings(role, settings).answer.map_err(|CallError { failure, .. }| match failure {
        Failure::Declined(reason) => Error::Settings(reason),
        other => Error::Check(other),
    })
}

/// It may quote a registry.
fn sentence(name: &str, error: &Error) -> String {
    text::clean(&format!("plugin {name} is not loaded: {error}"), 2 * text::MESSAGE_BYTES)
}
