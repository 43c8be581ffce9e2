//! From a configuration to plugins that can be called.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use celld_registry::{PublicKey, Sha256};
use celld_sandbox::{CallError, Compiler, Failure, Limit, Limits, LoadError, Module, Plugin, Role};
use futures::future::{join, join_all};
use parking_lot::Mutex;
use tokio::{
    task::{JoinError, spawn_blocking},
    time::timeout,
};
use weak_table::WeakValueHashMap;

use crate::{
    BUILTIN, Catalog, ComponentDigest, LoadFailure, Loaded, Meter, Policy, builtin,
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

/// What a source has given: the component, and the keys of which one has signed it.
type Pulled = (ComponentDigest, Option<Vec<PublicKey>>);

/// Loads one configuration after another. What they share is neither fetched nor compiled again.
///
/// It calls plugins on the runtime's blocking threads, which need the stack of `EngineLimits::THREAD_STACK`.
pub struct Loader {
    compiler: Compiler,
    puller: Puller,
    engines: Mutex<Vec<Arc<Modules>>>,
    meters: Mutex<WeakValueHashMap<String, Weak<Meter>>>,
    /// By [`origin`].
    fetched: Mutex<HashMap<String, Pulled>>,
}

/// How long to wait for one plugin. After that it counts as not loaded, and a compilation goes on for the next time.
#[derive(Clone, Copy, Debug)]
pub struct LoadTimeouts {
    /// For its source.
    pub fetch: Duration,
    /// For all of it.
    pub total: Duration,
}

impl LoadTimeouts {
    /// Only the limits of each step apply.
    pub const NONE: Self = Self { fetch: Duration::MAX, total: Duration::MAX };
}

/// One load of one configuration.
struct Job<'a> {
    loader: &'a Loader,
    config: &'a Config,
    timeouts: LoadTimeouts,
    modules: Arc<Modules>,
    /// Every component that it has tried to use.
    digests: Mutex<HashSet<ComponentDigest>>,
}

impl Loader {
    /// Loads nothing yet.
    pub fn new(compiler: Compiler, puller: Puller) -> Self {
        Self { compiler, puller, engines: Mutex::default(), meters: Mutex::default(), fetched: Mutex::default() }
    }

    /// Loads the built-ins of these roles, and the plugins that are bound to them.
    pub async fn load(&self, config: Config, roles: &[Role], timeouts: LoadTimeouts) -> Result<Catalog, LoadError> {
        let job =
            Job { loader: self, config: &config, timeouts, modules: self.engine(&config)?, digests: Mutex::default() };
        let builtins = join_all(roles.iter().map(async |role| {
            let loaded = job.embedded(BUILTIN, *role, builtin::limits()).await;
            (
                *role,
                Arc::new(Policy {
                    meter: self.meter(BUILTIN),
                    ..Policy::plain(BUILTIN, loaded.map_err(|error| load_failure(BUILTIN, &error)))
                }),
            )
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
        self.fetched.lock().retain(|_, (digest, _)| is_used(digest));
    }

    /// A name keeps its totals for as long as any configuration has it.
    fn meter(&self, name: &str) -> Arc<Meter> {
        self.meters.lock().entry(name.to_owned()).or_insert_with(Arc::default)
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
        let loaded = timeout(self.timeouts.total, Box::pin(load)).await.unwrap_or(Err(Error::Pending));
        let component =
            config.digest.or(loaded.as_ref().ok().map(|loaded| loaded.digest)).filter(|_| config.builtin.is_none());
        let code =
            config.oci.as_ref().and_then(|reference| Some(reference.digest?.0)).or(component.map(|digest| digest.0));
        Policy {
            identity: serde_json::json!([name, code, settings, self.config.written["plugins"][name]["signals"]])
                .to_string(),
            name: name.to_owned(),
            meter: self.loader.meter(name),
            settings,
            allow: config.allow.clone(),
            signals: config.signals.clone(),

            loaded: loaded.map_err(|error| load_failure(name, &error)),
        }
    }

    async fn embedded(&self, name: &str, role: Role, limits: Limits) -> Result<Loaded, Error> {
        let (embedded, modules) = (builtin::embedded(role), self.modules.clone());
        let digest = ComponentDigest::of(embedded.component);
        self.digests.lock().insert(digest);
        let module = spawn_blocking(move || modules.load(digest, embedded, limits)).await??;
        builtin::page_out(role);
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    async fn load(&self, name: &str, config: &PluginConfig) -> Result<Loaded, Error> {
        if let Some(role) = config.builtin {
            return self.embedded(name, role.into(), config.limits.over(builtin::limits())).await;
        }
        let limits = config.limits.over(Limits::default());
        let (digest, module) = if let Some(known) = self.in_memory(config, &limits) {
            known
        } else {
            let bytes =
                timeout(self.timeouts.fetch, self.fetch(config, &limits)).await.map_err(|_| Error::Pending)??;
            self.compile(bytes, limits).await?
        };
        source::verify(config.digest, digest)?;
        self.digests.lock().insert(digest);
        let manifest = config.oci.as_ref().and_then(|reference| Some(reference.digest?.0));
        let marker = origin(config, Some(digest)).map(|origin| Sha256::of(origin.as_bytes()));
        [Some(digest.0), manifest, marker]
            .into_iter()
            .flatten()
            .for_each(|entry| self.loader.puller.cache.touch(entry));
        Ok(Loaded { plugin: Plugin::new(name, module, limits)?, digest })
    }

    /// So that an edit to one plugin does not depend on the sources of the others.
    fn in_memory(&self, config: &PluginConfig, limits: &Limits) -> Option<(ComponentDigest, Module)> {
        let (digest, keys) = self.loader.fetched.lock().get(&origin(config, config.digest)?)?.clone();
        (config.oci.is_none() || keys == self.keys()).then_some((digest, self.modules.get(digest, limits)?))
    }

    /// The cache serves only a source that has been seen to hold the component. A wrong name must fail when it is
    /// written, and not at some later start with an empty cache.
    async fn fetch(&self, config: &PluginConfig, limits: &Limits) -> Result<Vec<u8>, SourceError> {
        let Loader { puller, fetched, .. } = self.loader;
        let is_known = origin(config, config.digest)
            .is_some_and(|origin| puller.cache.get(Sha256::of(origin.as_bytes())).is_some());
        let cached = config.digest.filter(|_| is_known).and_then(|digest| puller.cache.get(digest.0));
        let bytes = match (&config.oci, cached, &config.config_map) {
            (Some(reference), ..) => {
                match is_known.then(|| puller.cached(self.config, reference, limits.module)).flatten() {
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
        let (digest, modules) = (ComponentDigest::of(&bytes), self.modules.clone());
        self.digests.lock().insert(digest);
        Ok((digest, spawn_blocking(move || modules.compile(digest, &bytes, limits)).await??))
    }

    fn keys(&self) -> Option<Vec<PublicKey>> {
        self.config.signatures.as_ref().and_then(Signatures::keys)
    }
}

/// Names a source together with what pins it; none for a file that may hold anything.
fn origin(config: &PluginConfig, digest: Option<ComponentDigest>) -> Option<String> {
    match (&config.oci, &config.config_map) {
        (Some(reference), _) => Some(reference.to_string()),
        (None, Some(source)) => Some(format!("configmap {} {} {}", source.name, source.key, digest?)),
        (None, None) => Some(format!("file {} {}", config.file.as_ref()?.display(), digest?)),
    }
}

fn check(plugin: &Plugin, role: Role, settings: &String) -> Result<(), Error> {
    plugin.check_settings(role, settings).answer.map_err(|CallError { failure, .. }| match failure {
        Failure::Declined(reason) => Error::Settings(reason),
        other => Error::Check(other),
    })
}

fn load_failure(name: &str, error: &Error) -> LoadFailure {
    // The error may quote a registry.
    let sentence = celld_text::clean(&format!("plugin {name} is not loaded: {error}"), 2 * celld_text::MESSAGE_BYTES);
    match error {
        Error::Settings(_) => LoadFailure::Settings(sentence),
        _ => LoadFailure::Component(sentence),
    }
}
