//! Keeps a configuration in force: follows its source, swaps in each one that loads, and holds on to the last.

mod source;

use std::{sync::Arc, time::Duration};

use celld_catalog::{
    Catalog, Loader, Patience, Saved,
    config::{Config, ConfigText},
};
use celld_decide::Event;
use celld_sandbox::Role;
use tokio::sync::watch;

pub use self::source::ConfigSource;
use self::source::Wanted;
use crate::{bells::Bells, cluster::Cluster, metrics::Metrics, sampler::Prometheus};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_mins(1);
/// No fleet is looked at before the first load ends, so that a restart does not report plugins as missing. A slow
/// source or a large component must not hold up the other fleets for longer than this.
const AT_START: Patience = Patience { fetch: Duration::from_secs(3), total: Duration::from_secs(30) };

/// What one pass works with from start to end, whatever is swapped in meanwhile.
pub struct InForce {
    pub catalog: Arc<Catalog>,
    pub prometheus: Option<Prometheus>,
}

/// A configuration with its plugins, some of which may not have loaded.
#[derive(Clone)]
struct Version {
    text: ConfigText,
    catalog: Arc<Catalog>,
}

pub struct Keeper {
    pub loader: Loader,
    pub cluster: Arc<Cluster>,
    pub bells: Arc<Bells>,
    pub metrics: Metrics,
    pub namespace: String,
}

struct State {
    keeper: Keeper,
    is_named: bool,
    in_force: watch::Sender<Arc<InForce>>,
    current: Option<Version>,
    /// What the operator's own ConfigMap holds.
    saved: Option<Saved>,
    /// The last Event, so that a retry does not repeat it.
    told: Option<Event>,
}

impl Keeper {
    /// Loads the first configuration, and follows the source from then on.
    pub async fn start(self, client: &kube::Client, source: ConfigSource) -> watch::Receiver<Arc<InForce>> {
        let is_named = !matches!(source, ConfigSource::BuiltIns);
        let mut wanted = source.follow(client, &self.namespace).await;
        let saved = self.cluster.read_saved(&self.namespace).await;
        let (in_force, receiver) =
            watch::channel(InForce::new(Catalog::unavailable("the operator is starting").into()));
        let mut state = State { keeper: self, is_named, in_force, current: None, saved, told: None };
        let first = wanted.borrow_and_update().clone();
        let loaded = state.load(&first, AT_START).await;
        let is_settled = state.settle(&first, loaded).await;
        tokio::spawn(state.follow(wanted, is_settled));
        receiver
    }
}

impl InForce {
    fn new(catalog: Arc<Catalog>) -> Arc<Self> {
        Arc::new(Self { prometheus: catalog.config.prometheus.as_ref().map(Prometheus::new), catalog })
    }
}

/// The wanted configuration or why it is none, and the last good one if that had to be loaded as well.
type Attempt = (Result<Version, String>, Option<Version>);

impl State {
    async fn follow(mut self, mut source: watch::Receiver<Wanted>, mut is_settled: bool) {
        let mut retry = FIRST_RETRY;
        loop {
            let is_edited =
                tokio::time::timeout(if is_settled { Duration::MAX } else { retry }, edit(&mut source)).await.is_ok();
            retry = if is_edited { FIRST_RETRY } else { LAST_RETRY.min(retry * 2) };
            // An edit does not wait for the load that it makes pointless.
            let (wanted, attempt) = loop {
                let wanted = source.borrow_and_update().clone();
                let attempt = tokio::select! {
                    attempt = self.load(&wanted, Patience::ENDLESS) => attempt,
                    () = edit(&mut source) => continue,
                };
                break (wanted, attempt);
            };
            is_settled = self.settle(&wanted, attempt).await;
        }
    }

    async fn load(&self, wanted: &Wanted, patience: Patience) -> Attempt {
        let load = async |text: ConfigText, config: Config| {
            let catalog = self.keeper.loader.load(config, &Role::ALL, patience).await;
            catalog.map(|catalog| Version { text, catalog: catalog.into() }).map_err(|error| error.to_string())
        };
        let parsed = wanted.text.clone().and_then(|text| text.parse().map(|config| (text, config)));
        let candidate = match parsed {
            Ok((text, config)) => load(text, config).await,
            Err(error) => Err(error.to_string()),
        };
        let last_good = match (&self.current, &self.saved) {
            _ if candidate.as_ref().is_ok_and(Version::is_whole) => None,
            (Some(current), _) => (!current.is_whole()).then(|| (current.text.clone(), current.catalog.pinned())),
            (None, saved) => saved.as_ref().and_then(|saved| Some((saved.configuration.clone(), saved.config().ok()?))),
        };
        // The same text has just been tried. Only a file can have been another one before.
        let is_repeat =
            |text: &ConfigText| candidate.as_ref().is_ok_and(|new| new.text == *text && !new.catalog.lacks_a_file());
        match last_good.filter(|(text, _)| !is_repeat(text)) {
            Some((text, config)) => (candidate, load(text, config).await.ok()),
            None => (candidate, None),
        }
    }

    /// Puts the right version in force, and reports. True if there is nothing to try again.
    async fn settle(&mut self, wanted: &Wanted, (candidate, last_good): Attempt) -> bool {
        let last_good = last_good.or_else(|| self.current.clone());
        let verdict = candidate.clone().and_then(|new| {
            let faults = last_good.iter().flat_map(|old| new.catalog.failures_beyond(&old.catalog));
            Some(faults.collect::<Vec<_>>().join(". ")).filter(|faults| !faults.is_empty()).map_or(Ok(new), Err)
        });
        let chosen = verdict.clone().ok().or(last_good);
        let record =
            chosen.as_ref().filter(|_| self.is_named).map(|version| Saved::of(&version.text, &version.catalog));
        let is_new = verdict.is_ok() && record != self.saved;
        // Saved first: after a crash, the operator must not go back to a renderer that fleets have left.
        let is_saved = !is_new || self.save(record).await;
        let catalog = chosen.as_ref().map_or_else(
            || Catalog::unavailable(verdict.as_ref().err().map_or("", String::as_str)).into(),
            |version| version.catalog.clone(),
        );
        self.swap(chosen, &catalog);
        let tried = candidate.as_ref().map(|version| &*version.catalog);
        self.keeper.loader.keep_only(&tried.into_iter().chain([&*catalog]).collect::<Vec<_>>());
        self.keeper.metrics.record_configuration(&catalog, verdict.is_err(), is_saved);
        self.tell(wanted, verdict.as_ref().err(), &catalog, is_new).await;
        is_saved && verdict.is_ok_and(|version| version.is_whole())
    }

    async fn save(&mut self, record: Option<Saved>) -> bool {
        let result = self.keeper.cluster.save(&self.keeper.namespace, record.as_ref()).await;
        if let Err(error) = &result {
            tracing::warn!(
                "the configuration is not saved, and would not outlast a restart; check the operator's Role in its namespace: {error}"
            );
        } else {
            self.saved = record;
        }
        result.is_ok()
    }

    fn swap(&mut self, chosen: Option<Version>, catalog: &Arc<Catalog>) {
        let old = self.in_force.borrow().catalog.clone();
        self.current = chosen;
        if Arc::ptr_eq(&old, catalog) {
            return;
        }
        for (name, loaded) in catalog.policies().filter_map(|policy| Some((&policy.name, policy.loaded.as_ref().ok()?)))
        {
            let mut earlier = old.policies().filter(|old| old.name == *name).filter_map(|old| old.loaded.as_ref().ok());
            if earlier.all(|old| old.digest != loaded.digest) {
                tracing::info!(plugin = name, roles = ?loaded.plugin.roles(), digest = %loaded.digest, "loaded");
            }
        }
        self.in_force.send_replace(InForce::new(catalog.clone()));
        self.keeper.bells.ring_where(|_| true);
    }

    async fn tell(&mut self, wanted: &Wanted, rejection: Option<&String>, catalog: &Catalog, is_new: bool) {
        let failures: Vec<_> = catalog.failures().map(|(_, sentence)| sentence).collect();
        let event = match rejection {
            Some(cause) => {
                let result = if self.current.is_some() {
                    "The last good configuration stays in force"
                } else {
                    "Every role holds"
                };
                Event::warning("ConfigurationRejected", &format!("{result}, because {cause}"))
            }
            None if !failures.is_empty() => {
                Event::warning("PluginUnavailable", &format!("Some fleets hold, because {}", failures.join(". ")))
            }
            None if self.is_named && (is_new || self.told.is_some()) => {
                let digest = self.saved.as_ref().map(Saved::fingerprint).unwrap_or_default();
                Event::normal("ConfigurationLoaded", &format!("The configuration {digest} is in force"))
            }
            None => return,
        };
        if self.told.replace(event.clone()).as_ref() != Some(&event) {
            for key in catalog.config.idle_keys() {
                tracing::warn!("this version does not act on the configuration key {key}");
            }
            self.keeper.cluster.record_about(wanted.subject.clone(), event).await;
        }
    }
}

impl Version {
    fn is_whole(&self) -> bool {
        self.catalog.failures().next().is_none()
    }
}

/// Waits for the source to change, which one that has ended never does.
async fn edit(source: &mut watch::Receiver<Wanted>) {
    if source.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}
