//! Fetches, compiles and checks the plugins of a configuration.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use celld_registry::{PublicKey, Sha256};
use celld_sandbox::{
    CallError, Compiler, EngineLimits, Failure, InstanceSlots, Limit, Limits, LoadError, Module, Plugin, ProcessMemory,
    Role,
};
use futures::future::{join, join_all};
use parking_lot::Mutex;
use tokio::{
    task::{JoinError, spawn_blocking},
    time::timeout,
};
use weak_table::WeakValueHashMap;

use crate::{
    BUILTIN, BuiltinCode, CallStats, Catalog, ComponentDigest, LoadFailure, Loaded, NamedBuiltin, Policy, builtin,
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
    /// A timeout ended the wait. A compilation continues, but a fetch is cancelled and starts again at the next load.
    #[error("it is still being fetched or compiled")]
    TimedOut,
    #[error("loading was cut short: {0}")]
    Panicked(#[from] JoinError),
}

/// The digest of the component that a source returned, and the keys that were trusted then. If the source is a
/// registry, one of those keys signed the component.
type Pulled = (ComponentDigest, Option<Vec<PublicKey>>);

/// Loads one configuration after another. A component that two configurations share is fetched and compiled once.
///
/// The loader calls plugins on the runtime's blocking threads, which need a stack of `EngineLimits::THREAD_STACK`.
pub struct Loader {
    compiler: Compiler,
    puller: Puller,
    memory: ProcessMemory,
    slots: InstanceSlots,
    engines: Mutex<Vec<Arc<Modules>>>,
    stats_by_name: Mutex<WeakValueHashMap<String, Weak<CallStats>>>,
    /// What each source returned. The key is the source's [`origin`].
    fetched: Mutex<HashMap<String, Pulled>>,
}

/// How long to wait for one plugin. After a timeout the plugin counts as not loaded, but a compilation that has started
/// continues, so that the next load can use the result.
#[derive(Clone, Copy, Debug)]
pub struct LoadTimeouts {
    /// The time allowed for fetching the component from its source.
    pub fetch: Duration,
    /// The time allowed for fetching and compiling the component and checking its settings.
    pub total: Duration,
}

impl LoadTimeouts {
    /// Sets no overall timeout, so that only the limits of each step apply.
    pub const NONE: Self = Self { fetch: Duration::MAX, total: Duration::MAX };
}

/// One load of one configuration.
struct Job<'a> {
    loader: &'a Loader,
    config: &'a Config,
    timeouts: LoadTimeouts,
    modules: Arc<Modules>,
    /// The digest of every component that this load has tried to use.
    digests: Mutex<HashSet<ComponentDigest>>,
}

impl Loader {
    /// Creates a loader. Nothing is loaded until [`Loader::load`] is called.
    pub fn new(compiler: Compiler, puller: Puller) -> Self {
        Self {
            compiler,
            puller,
            memory: ProcessMemory::unlimited(),
            slots: InstanceSlots::IfTheyFit,
            engines: Mutex::default(),
            stats_by_name: Mutex::default(),
            fetched: Mutex::default(),
        }
    }

    /// Makes the loader's engines share `memory` with the other engines of the process.
    #[must_use]
    pub fn within(self, memory: ProcessMemory, slots: InstanceSlots) -> Self {
        Self { memory, slots, ..self }
    }

    /// Returns a warning if the configuration asks for more memory than the container has for plugins.
    pub fn memory_warning(&self, config: &Config) -> Option<String> {
        let available = self.memory.budget()?;
        let asked = config.sandbox.memory_budget().filter(|asked| *asked > available)?;
        Some(format!(
            "sandbox.memoryBudget: the operator's memory limit leaves plugins {available}, so they do not get {asked}; \
            raise the limit, or lower the budget"
        ))
    }

    /// Loads the built-ins of these roles, and the plugins that are bound to these roles.
    pub async fn load(&self, config: Config, roles: &[Role], timeouts: LoadTimeouts) -> Result<Catalog, LoadError> {
        let job =
            Job { loader: self, config: &config, timeouts, modules: self.engine(&config)?, digests: Mutex::default() };
        let builtins = join_all(roles.iter().map(async |role| {
            let loaded = job.embedded(BUILTIN, *role, builtin::limits()).await;
            (
                *role,
                Arc::new(Policy {
                    call_stats: self.call_stats(BUILTIN),
                    ..Policy::without_settings(BUILTIN, loaded.map_err(|error| load_failure(BUILTIN, &error)))
                }),
            )
        }));
        let mut configured = Vec::new();
        for (name, plugin) in &config.plugins {
            let bound: Vec<_> = roles.iter().copied().filter(|role| config.binds(name, *role)).collect();
            if !bound.is_empty() {
                configured.push(job.policy(name, plugin, bound));
            }
        }
        let (builtins, configured) = join(builtins, join_all(configured)).await;
        let configured: BTreeMap<_, _> =
            configured.into_iter().map(|policy| (policy.name.clone(), Arc::new(policy))).collect();
        let digests = job.digests.into_inner();
        Ok(Catalog::new(config, builtins.into_iter().collect(), configured, digests))
    }

    /// Drops the engines, compiled code and fetch results that none of these catalogs uses.
    pub fn keep_only(&self, catalogs: &[&Catalog]) {
        let is_used = |digest: &ComponentDigest| catalogs.iter().any(|catalog| catalog.digests.contains(digest));
        let mut engines = self.engines.lock();
        engines.retain(|modules| catalogs.iter().any(|catalog| self.engine_limits(&catalog.config) == modules.limits));
        engines.iter().for_each(|modules| modules.retain(is_used));
        self.fetched.lock().retain(|_, (digest, _)| is_used(digest));
    }

    /// Returns the call statistics of a plugin name. They are kept for as long as any catalog has that name.
    fn call_stats(&self, name: &str) -> Arc<CallStats> {
        self.stats_by_name.lock().entry(name.to_owned()).or_insert_with(Arc::default)
    }

    /// A configuration that sets no budget may use all that the container has. In a small container the usual default
    /// stays, so that the default limits of a plugin still fit the budget. The container's share then bounds each call.
    fn engine_limits(&self, config: &Config) -> EngineLimits {
        let mut limits = config.sandbox.limits();
        if let (None, Some(available)) = (config.sandbox.memory_budget(), self.memory.budget()) {
            limits.memory_budget = limits.memory_budget.max(available);
        }
        limits
    }

    fn engine(&self, config: &Config) -> Result<Arc<Modules>, LoadError> {
        let limits = self.engine_limits(config);
        let mut engines = self.engines.lock();
        if let Some(modules) = engines.iter().find(|modules| modules.limits == limits) {
            return Ok(modules.clone());
        }
        let modules = Arc::new(Modules::new(&self.memory, self.slots, limits, self.compiler.clone())?);
        engines.push(modules.clone());
        Ok(modules)
    }
}

impl Job<'_> {
    async fn policy(&self, name: &str, config: &PluginConfig, roles: Vec<Role>) -> Policy {
        let settings = config.settings_json();
        let load = async {
            let loaded = self.load(name, config).await?;
            let settings = settings.clone();
            let check = move || {
                roles.iter().try_for_each(|role| check_settings(&loaded.plugin, *role, &settings)).map(|()| loaded)
            };
            spawn_blocking(check).await?
        };
        let loaded = timeout(self.timeouts.total, Box::pin(load)).await.unwrap_or(Err(Error::TimedOut));
        // A built-in's digest is left out, so that its identity stays the same across operator upgrades.
        let component = if config.builtin.is_some() {
            None
        } else {
            config.digest.or(loaded.as_ref().ok().map(|loaded| loaded.digest))
        };
        let manifest = config.oci.as_ref().and_then(|reference| Some(reference.digest?.0));
        let code = manifest.or(component.map(|digest| digest.0));
        Policy {
            identity: serde_json::json!([name, code, settings, self.config.document["plugins"][name]["signals"]])
                .to_string(),
            name: name.to_owned(),
            call_stats: self.loader.call_stats(name),
            settings,
            allow: config.allow.clone(),
            signals: config.signals.clone(),
            loaded: loaded.map_err(|error| load_failure(name, &error)),
        }
    }

    async fn embedded(&self, name: &str, role: Role, limits: Limits) -> Result<Loaded, Error> {
        let embedded = builtin::embedded(role);
        let modules = self.modules.clone();
        let digest = ComponentDigest::of(embedded.component);
        self.digests.lock().insert(digest);
        let module = spawn_blocking(move || modules.load(digest, embedded, limits)).await??;
        builtin::page_out(role);
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    async fn load(&self, name: &str, config: &PluginConfig) -> Result<Loaded, Error> {
        let limits = config.limits.over(Limits::default());
        match config.builtin.map(NamedBuiltin::code) {
            Some(BuiltinCode::DefaultOf(role)) => {
                return self.embedded(name, role, config.limits.over(builtin::limits())).await;
            }
            Some(BuiltinCode::Component(bytes)) => {
                let (digest, module) = self.compile(bytes.to_vec(), limits).await?;
                builtin::page_out_file(bytes);
                return Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest });
            }
            None => {}
        }
        let (digest, module) = if let Some(known) = self.in_memory(config, &limits) {
            known
        } else {
            let bytes =
                timeout(self.timeouts.fetch, self.fetch(config, &limits)).await.map_err(|_| Error::TimedOut)??;
            self.compile(bytes, limits).await?
        };
        source::verify(config.digest, digest)?;
        self.digests.lock().insert(digest);
        let manifest = config.oci.as_ref().and_then(|reference| Some(reference.digest?.0));
        // This cache entry records that the source has held the component. `fetch` uses the cache only if it exists.
        let origin_entry = origin(config, Some(digest)).map(|origin| Sha256::of(origin.as_bytes()));
        for entry in [Some(digest.0), manifest, origin_entry].into_iter().flatten() {
            self.loader.puller.cache.touch(entry);
        }
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    /// Returns the plugin's code if it is already fetched and compiled, so that an edit to one plugin does not depend
    /// on the sources of the other plugins.
    fn in_memory(&self, config: &PluginConfig, limits: &Limits) -> Option<(ComponentDigest, Module)> {
        let (digest, keys) = self.loader.fetched.lock().get(&origin(config, config.digest)?)?.clone();
        (config.oci.is_none() || keys == self.keys()).then_some((digest, self.modules.get(digest, limits)?))
    }

    /// Returns the plugin's component from the cache or from its source. The cache is used only if this source is known
    /// to have held the component. A wrong source must fail when it is configured, and not at a later start with an
    /// empty cache.
    async fn fetch(&self, config: &PluginConfig, limits: &Limits) -> Result<Vec<u8>, SourceError> {
        let Loader { puller, fetched, .. } = self.loader;
        let is_known = origin(config, config.digest)
            .is_some_and(|origin| puller.cache.get(Sha256::of(origin.as_bytes())).is_some());
        let cached = if is_known { config.digest.and_then(|digest| puller.cache.get(digest.0)) } else { None };
        let bytes = match (&config.oci, cached, &config.config_map) {
            (Some(reference), ..) => {
                let cached = if is_known { puller.cached(self.config, reference, limits.module) } else { None };
                match cached {
                    Some(bytes) => bytes,
                    None => puller.pull(self.config, reference, limits.module).await?.0,
                }
            }
            (None, Some(bytes), _) => source::unpack(bytes, limits.module)?,
            (None, None, Some(source)) => {
                source::unpack(puller.sources.config_map(source).await.map_err(SourceError::ConfigMap)?, limits.module)?
            }
            (None, None, None) => source::read_file(config.file.as_deref().unwrap_or("".as_ref()), limits.module)?,
        };
        let digest = ComponentDigest::of(&bytes);
        source::verify(config.digest, digest)?;
        if let Some(origin) = origin(config, Some(digest)) {
            puller.cache.put(&bytes);
            puller.cache.put(origin.as_bytes());
            fetched.lock().insert(origin, (digest, self.keys()));
        }
        Ok(bytes)
    }

    async fn compile(&self, bytes: Vec<u8>, limits: Limits) -> Result<(ComponentDigest, Module), Error> {
        let digest = ComponentDigest::of(&bytes);
        let modules = self.modules.clone();
        self.digests.lock().insert(digest);
        Ok((digest, spawn_blocking(move || modules.compile(digest, &bytes, limits)).await??))
    }

    fn keys(&self) -> Option<Vec<PublicKey>> {
        self.config.signatures.as_ref().and_then(Signatures::keys)
    }
}

/// Returns a key made of the plugin's source and the digest that pins it. Returns `None` if no digest pins the source.
fn origin(config: &PluginConfig, digest: Option<ComponentDigest>) -> Option<String> {
    match (&config.oci, &config.config_map) {
        (Some(reference), _) => Some(reference.to_string()),
        (None, Some(source)) => Some(format!("configmap {} {} {}", source.name, source.key, digest?)),
        (None, None) => Some(format!("file {} {}", config.file.as_ref()?.display(), digest?)),
    }
}

fn check_settings(plugin: &Plugin, role: Role, settings: &String) -> Result<(), Error> {
    plugin.check_settings(role, settings).answer.map_err(|CallError { failure, .. }| match failure {
        Failure::Declined(reason) => Error::Settings(reason),
        other => Error::Check(other),
    })
}

fn load_failure(name: &str, error: &Error) -> LoadFailure {
    // The error may quote text from a registry, which is not trusted.
    let message = celld_text::clean(&format!("plugin {name} is not loaded: {error}"), 2 * celld_text::MESSAGE_BYTES);
    match error {
        Error::Settings(_) => LoadFailure::Settings(message),
        _ => LoadFailure::Component(message),
    }
}
