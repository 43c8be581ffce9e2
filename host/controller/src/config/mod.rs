//! Keeps a configuration in force: follows its source, swaps in each one that loads, and holds on to the last.

mod earlier;
mod events;
mod source;

use std::{sync::Arc, time::Duration};

use celld_catalog::{
    Catalog, LoadTimeouts, Loader, Saved,
    config::{Config, ConfigText},
};
use celld_events::Event;
use celld_sandbox::Role;
use tokio::sync::{mpsc, oneshot, watch};

use self::source::DesiredConfig;
use crate::{
    backoff::Backoff,
    cluster::Cluster,
    metrics::Metrics,
    sampler::Prometheus,
    triggers::{FleetKey, Triggers},
};

pub use self::{earlier::EarlierInUse, source::ConfigSource};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_mins(1);
/// No fleet is looked at before the first load ends, so that a restart does not report plugins as missing. A slow
/// source or a large component must not hold up the other fleets for longer than this.
const AT_START: LoadTimeouts = LoadTimeouts { fetch: Duration::from_secs(3), total: Duration::from_secs(30) };

/// What one pass works with from start to end, whatever is swapped in meanwhile.
pub struct ActiveConfig {
    /// Identifies the configuration. It is empty if there is none, and every role holds.
    pub id: String,
    pub catalog: Arc<Catalog>,
    /// Earlier configurations that may still size and heal fleets, each with its identity.
    pub earlier: Vec<(String, Arc<Catalog>)>,
    pub prometheus: Option<Prometheus>,
}

/// A configuration with its plugins, some of which may not have loaded.
#[derive(Clone)]
struct Version {
    text: ConfigText,
    catalog: Arc<Catalog>,
}

pub struct ConfigManager {
    pub loader: Loader,
    pub cluster: Arc<Cluster>,
    pub triggers: Arc<Triggers<FleetKey>>,
    pub metrics: Metrics,
    pub namespace: String,
    pub needed: watch::Receiver<EarlierInUse>,
}

struct State {
    manager: ConfigManager,
    is_named: bool,
    active_config: watch::Sender<Arc<ActiveConfig>>,
    current: Option<Version>,
    /// The record of the configuration in force, or before the first load of the one that was.
    record: Option<Saved>,
    /// What the operator's own ConfigMap holds.
    saved: Option<Saved>,
    /// The last Event, so that a retry does not repeat it.
    last_event: Option<Event>,
}

impl ConfigManager {
    /// Loads the first configuration, and follows the source from then on.
    pub async fn start(
        self,
        client: &kube::Client,
        source: ConfigSource,
    ) -> (watch::Receiver<Arc<ActiveConfig>>, Promotion) {
        let is_named = !matches!(source, ConfigSource::BuiltIns);
        let mut desired = source.follow(client, &self.namespace).await;
        let saved = self.cluster.read_saved(&self.namespace).await;
        let (active_config, receiver) = watch::channel(ActiveConfig::new(
            String::new(),
            Catalog::unavailable("the operator is starting").into(),
            Vec::new(),
        ));
        let mut state = State {
            manager: self,
            is_named,
            active_config,
            current: None,
            record: saved.clone(),
            saved,
            last_event: None,
        };
        let first = desired.borrow_and_update().clone();
        let loaded = state.load(&first, AT_START).await;
        let is_settled = state.activate(&first, loaded).await;
        let (promotion, promoted) = mpsc::channel(1);
        tokio::spawn(state.follow(desired, is_settled, promoted));
        (receiver, Promotion(promotion))
    }
}

/// Tells the keeper of a standby that its process now leads.
pub struct Promotion(mpsc::Sender<oneshot::Sender<()>>);

impl Promotion {
    /// Returns once the keeper has taken up what the last leader saved.
    pub async fn announce(self) {
        let (sender, done) = oneshot::channel();
        // The keeper never ends.
        let _ = self.0.send(sender).await;
        let _ = done.await;
    }
}

impl ActiveConfig {
    fn new(id: String, catalog: Arc<Catalog>, earlier: Vec<(String, Arc<Catalog>)>) -> Arc<Self> {
        Arc::new(Self { id, prometheus: catalog.config.prometheus.as_ref().map(Prometheus::new), catalog, earlier })
    }
}

/// The wanted configuration or why it is none, and the last good one if that had to be loaded as well.
type Attempt = (Result<Version, String>, Option<Version>);

impl State {
    async fn follow(
        mut self,
        mut source: watch::Receiver<DesiredConfig>,
        mut is_settled: bool,
        mut promoted: mpsc::Receiver<oneshot::Sender<()>>,
    ) {
        let mut backoff = Backoff::new(FIRST_RETRY, LAST_RETRY);
        let mut needed = self.manager.needed.clone();
        loop {
            let next = async {
                let is_edited = tokio::select! {
                    () = edit(&mut source) => true,
                    () = edit(&mut needed) => false,
                    () = tokio::time::sleep(backoff.next_delay()), if !is_settled => false,
                };
                if is_edited {
                    backoff.reset();
                }
                // An edit does not wait for the load that it makes pointless.
                loop {
                    let desired = source.borrow_and_update().clone();
                    tokio::select! {
                        attempt = self.load(&desired, LoadTimeouts::NONE) => break (desired, attempt),
                        () = edit(&mut source) => {}
                    }
                }
            };
            is_settled = tokio::select! {
                (desired, attempt) = next => self.activate(&desired, attempt).await,
                Some(done) = promoted.recv() => {
                    // The last leader may have accepted or rejected what this process did not.
                    self.saved = self.manager.cluster.read_saved(&self.manager.namespace).await;
                    (self.record, self.current, self.last_event) = (self.saved.clone(), None, None);
                    let desired = source.borrow_and_update().clone();
                    let attempt = self.load(&desired, AT_START).await;
                    let is_settled = self.activate(&desired, attempt).await;
                    let _ = done.send(());
                    is_settled
                }
            };
        }
    }

    async fn load(&self, desired: &DesiredConfig, timeouts: LoadTimeouts) -> Attempt {
        let load = async |text: ConfigText, config: Config| {
            let catalog = self.manager.loader.load(config, &Role::ALL, timeouts).await;
            catalog.map(|catalog| Version { text, catalog: catalog.into() }).map_err(|error| error.to_string())
        };
        let parsed = desired.text.clone().and_then(|text| text.parse().map(|config| (text, config)));
        let candidate = match parsed {
            Ok((text, config)) => load(text, config).await,
            Err(error) => Err(error.to_string()),
        };
        let has_whole = candidate.iter().chain(&self.current).any(Version::is_whole);
        let last_good = self.record.as_ref().filter(|_| !has_whole).and_then(|record| {
            let config =
                record.config().inspect_err(|error| tracing::warn!("the saved configuration is passed over: {error}"));
            Some((record.configuration.clone(), config.ok()?))
        });
        // The same text has just been tried. Only a file can have been another one before.
        let is_repeat = |text: &ConfigText| {
            candidate.as_ref().is_ok_and(|new| new.text == *text && new.catalog.config.files.is_empty())
        };
        match last_good.filter(|(text, _)| !is_repeat(text)) {
            Some((text, config)) => (candidate, load(text, config).await.ok()),
            None => (candidate, None),
        }
    }

    /// Puts the right version in force, and reports. True if there is nothing to try again.
    async fn activate(&mut self, desired: &DesiredConfig, (candidate, last_good): Attempt) -> bool {
        let last_good = last_good.or_else(|| self.current.clone());
        let verdict = candidate.clone().and_then(|new| {
            let faults = last_good.iter().flat_map(|old| new.catalog.failures_beyond(&old.catalog));
            Some(faults.map(ToString::to_string).collect::<Vec<_>>().join(". "))
                .filter(|faults| !faults.is_empty())
                .map_or(Ok(new), Err)
        });
        // Saved first: after a crash, the operator must not go back to a renderer that fleets have left.
        let to_save = verdict.as_ref().ok().map(|new| Some(self.record_of(new)).filter(|_| self.is_named));
        let to_save = to_save.filter(|record| *record != self.saved && self.manager.cluster.leadership.leads());
        let id = |record: &Option<Saved>| record.as_ref().map(Saved::fingerprint);
        let replaces = last_good.is_some()
            && self.saved.is_some()
            && to_save.as_ref().is_some_and(|new| id(new) != id(&self.saved));
        let is_new = to_save.is_some();
        let unsaved = if let Some(record) = to_save { self.save(record).await.err() } else { None };
        let verdict = unsaved.clone().filter(|_| replaces).map_or(verdict, Err);

        let chosen = verdict.clone().ok().or(last_good);
        let record = chosen.as_ref().map(|version| self.record_of(version));
        let earlier =
            earlier::load(&self.manager.loader, record.as_ref().map_or(&[], |record| &record.earlier), AT_START).await;
        let catalog = chosen.as_ref().map_or_else(
            || Catalog::unavailable(verdict.as_ref().err().map_or("", String::as_str)).into(),
            |version| version.catalog.clone(),
        );
        let active_config =
            ActiveConfig::new(record.as_ref().map(Saved::fingerprint).unwrap_or_default(), catalog, earlier);
        (self.current, self.record) = (chosen, record.or(self.record.take()));
        self.swap(&active_config);

        let ActiveConfig { catalog, earlier, .. } = &*active_config;
        let kept: Vec<_> = earlier.iter().map(|(_, catalog)| &**catalog).chain([&**catalog]).collect();
        let is_whole = kept.iter().all(|catalog| catalog.failures().next().is_none());
        let tried = candidate.as_ref().map(|version| &*version.catalog);
        self.manager.loader.keep_only(&tried.into_iter().chain(kept).collect::<Vec<_>>());
        self.manager.metrics.process.lock().set_configuration(catalog, verdict.is_err(), unsaved.is_none());
        self.publish_event(desired, verdict.as_ref().err(), unsaved.as_ref(), catalog, is_new).await;
        unsaved.is_none() && is_whole && verdict.is_ok()
    }

    fn record_of(&self, version: &Version) -> Saved {
        let mut record = Saved::of(&version.text, &version.catalog, self.record.as_ref());
        if !version.catalog.config.rollout.waves.is_empty() {
            record.earlier = earlier::to_keep(&record, self.record.as_ref(), &self.manager.needed.borrow());
        }
        record
    }

    async fn save(&mut self, record: Option<Saved>) -> Result<(), String> {
        let result = self.manager.cluster.save(&self.manager.namespace, record.as_ref()).await;
        result.map(|()| self.saved = record).map_err(|error| {
            format!(
                "it cannot be saved in the ConfigMap {}; check that, and the operator's Role in its namespace: {error}",
                Saved::CONFIG_MAP
            )
        })
    }

    fn swap(&self, new: &Arc<ActiveConfig>) {
        let (before, catalog) = (self.active_config.borrow().clone(), &new.catalog);
        let old = &before.catalog;
        if Arc::ptr_eq(old, catalog) && before.earlier.is_empty() {
            return;
        }
        for (name, loaded) in catalog.policies().filter_map(|policy| Some((&policy.name, policy.loaded.as_ref().ok()?)))
        {
            let mut earlier = old.policies().filter(|old| old.name == *name).filter_map(|old| old.loaded.as_ref().ok());
            if earlier.all(|old| old.digest != loaded.digest) {
                tracing::info!(plugin = name, roles = ?loaded.plugin.roles(), digest = %loaded.digest, "loaded");
            }
        }
        self.active_config.send_replace(new.clone());
        self.manager.triggers.notify_where(|_| true);
    }
}

impl Version {
    fn is_whole(&self) -> bool {
        self.catalog.failures().next().is_none()
    }
}

/// Waits for the source to change, which one that has ended never does.
async fn edit<T>(source: &mut watch::Receiver<T>) {
    if source.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}
