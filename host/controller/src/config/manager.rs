//! Runs the task that loads each configuration, saves it, and puts it in force.

use std::{sync::Arc, time::Duration};

use celld_catalog::{
    LoadTimeouts, Loader, Saved,
    config::{Config, ConfigText},
};
use celld_events::Event;
use celld_sandbox::Role;
use tokio::sync::{mpsc, oneshot, watch};

use super::{
    acceptance::{self, Acceptance, LoadedConfig, Rejection, SaveError},
    active::ActiveConfig,
    earlier::{self, EarlierInUse},
    events,
    source::{ConfigSource, DesiredConfig},
};
use crate::{
    backoff::Backoff,
    cluster::Cluster,
    metrics::Metrics,
    triggers::{FleetKey, Triggers},
};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);
/// No fleet is reconciled before the first load ends, so that a restart does not report plugins as missing. A slow
/// source or a large component must not hold up the other fleets for longer than this.
const STARTUP_TIMEOUTS: LoadTimeouts = LoadTimeouts { fetch: Duration::from_secs(3), total: Duration::from_secs(30) };

/// Holds what the task needs from the rest of the operator.
pub struct ConfigManager {
    pub loader: Loader,
    pub cluster: Arc<Cluster>,
    pub triggers: Arc<Triggers<FleetKey>>,
    pub metrics: Metrics,
    pub namespace: String,
    pub earlier_in_use: watch::Receiver<EarlierInUse>,
}

/// Tells the task of a standby that its process has become the leader.
pub struct Promotion(mpsc::Sender<oneshot::Sender<()>>);

struct Task {
    manager: ConfigManager,
    /// This is false if the operator was started with no configuration. There is then nothing to save.
    has_source: bool,
    active: watch::Sender<Arc<ActiveConfig>>,
    /// This is the configuration in force.
    current: Option<LoadedConfig>,
    /// This is the configuration in force, in the form that is saved. Before the first load, it is the configuration
    /// that an earlier process saved.
    current_record: Option<Saved>,
    /// This is the configuration that the operator's own ConfigMap holds.
    saved: Option<Saved>,
    /// The last Event is kept so that a retry does not publish it again.
    last_event: Option<Event>,
}

/// Holds the result of loading the source's configuration.
struct LoadResult {
    desired: DesiredConfig,
    candidate: Result<LoadedConfig, Rejection>,
    /// This configuration stays in force if the candidate is rejected.
    last_good: Option<LoadedConfig>,
}

impl ConfigManager {
    /// Loads the first configuration, and watches the source from then on.
    pub async fn start(
        self,
        client: &kube::Client,
        source: ConfigSource,
    ) -> (watch::Receiver<Arc<ActiveConfig>>, Promotion) {
        let has_source = !matches!(source, ConfigSource::BuiltIns);
        let mut desired = source.start_watching(client, &self.namespace).await;
        let (active, receiver) = watch::channel(Arc::new(ActiveConfig::unavailable("the operator is starting")));
        let mut task = Task {
            manager: self,
            has_source,
            active,
            current: None,
            current_record: None,
            saved: None,
            last_event: None,
        };
        let needs_retry = task.start_from_saved(&mut desired).await;
        let (promotion, promoted) = mpsc::channel(1);
        tokio::spawn(task.run(desired, needs_retry, promoted));
        (receiver, Promotion(promotion))
    }
}

impl Promotion {
    /// Notifies the task, and returns once it has reloaded from the configuration that the last leader saved.
    pub async fn announce(self) {
        let (sender, done) = oneshot::channel();
        // Neither of these fails, since the task never ends.
        let _ = self.0.send(sender).await;
        let _ = done.await;
    }
}

impl Task {
    async fn run(
        mut self,
        mut source: watch::Receiver<DesiredConfig>,
        mut needs_retry: bool,
        mut promoted: mpsc::Receiver<oneshot::Sender<()>>,
    ) {
        let mut backoff = Backoff::new(FIRST_RETRY_DELAY, MAX_RETRY_DELAY);
        let mut earlier_in_use = self.manager.earlier_in_use.clone();
        loop {
            let next_load = async {
                tokio::select! {
                    () = changed(&mut source) => backoff.reset(),
                    () = changed(&mut earlier_in_use) => {}
                    () = tokio::time::sleep(backoff.next_delay()), if needs_retry => {}
                }
                self.load_latest(&mut source).await
            };
            tokio::select! {
                load = next_load => needs_retry = self.finish(load).await,
                Some(done) = promoted.recv() => {
                    // The last leader may have accepted or rejected what this process did not.
                    needs_retry = self.start_from_saved(&mut source).await;
                    let _ = done.send(());
                }
            }
        }
    }

    /// Forgets what this process has accepted, and loads the source with the saved configuration as the last good one.
    async fn start_from_saved(&mut self, source: &mut watch::Receiver<DesiredConfig>) -> bool {
        self.saved = self.manager.cluster.read_saved(&self.manager.namespace).await;
        self.current_record.clone_from(&self.saved);
        self.current = None;
        self.last_event = None;
        let desired = source.borrow_and_update().clone();
        let load = self.load(desired, STARTUP_TIMEOUTS).await;
        self.finish(load).await
    }

    /// Loads the source's configuration. An edit during the load cancels that load, and starts a new one.
    async fn load_latest(&self, source: &mut watch::Receiver<DesiredConfig>) -> LoadResult {
        loop {
            let desired = source.borrow_and_update().clone();
            tokio::select! {
                load = self.load(desired, LoadTimeouts::NONE) => return load,
                () = changed(source) => {}
            }
        }
    }

    async fn load(&self, desired: DesiredConfig, timeouts: LoadTimeouts) -> LoadResult {
        let candidate = async {
            let text = desired.text.clone()?;
            let config = text.parse()?;
            self.load_plugins(text, config, timeouts).await
        };
        let candidate = candidate.await;
        let reloaded = self.reload_last_good(candidate.as_ref().ok(), timeouts).await;
        LoadResult { desired, candidate, last_good: reloaded.or_else(|| self.current.clone()) }
    }

    /// Loads the last good configuration from its record, unless the candidate or the current configuration has all of
    /// its plugins.
    async fn reload_last_good(&self, candidate: Option<&LoadedConfig>, timeouts: LoadTimeouts) -> Option<LoadedConfig> {
        if candidate.into_iter().chain(&self.current).any(LoadedConfig::has_all_plugins) {
            return None;
        }
        let record = self.current_record.as_ref()?;
        let config = record
            .config()
            .inspect_err(|error| tracing::warn!("the saved configuration is passed over: {error}"))
            .ok()?;
        // The same text has just been tried. It can load differently only if it names a file that has changed.
        if candidate.is_some_and(|new| new.text == record.configuration && new.catalog.config.files.is_empty()) {
            return None;
        }
        self.load_plugins(record.configuration.clone(), config, timeouts).await.ok()
    }

    async fn load_plugins(
        &self,
        text: ConfigText,
        config: Config,
        timeouts: LoadTimeouts,
    ) -> Result<LoadedConfig, Rejection> {
        let catalog = self.manager.loader.load(config, &Role::ALL, timeouts).await?;
        Ok(LoadedConfig { text, catalog: Arc::new(catalog) })
    }

    /// Puts the candidate or the last good configuration in force, and reports the result. Returns true if the load
    /// should be retried.
    async fn finish(&mut self, LoadResult { desired, candidate, last_good }: LoadResult) -> bool {
        let candidate_catalog = candidate.as_ref().ok().map(|candidate| candidate.catalog.clone());
        let acceptance = match candidate {
            Ok(candidate) => self.accept(candidate, last_good.as_ref()).await,
            Err(rejection) => Acceptance::Rejected(rejection),
        };

        let active = Arc::new(match (&acceptance, last_good) {
            (Acceptance::Accepted { config, .. } | Acceptance::Unsaved { config, .. }, _) => {
                self.make_current(config.clone()).await
            }
            (Acceptance::Rejected(_), Some(last_good)) => self.make_current(last_good).await,
            (Acceptance::Rejected(cause), None) => ActiveConfig::unavailable(&cause.to_string()),
        });
        self.put_in_force(&active);

        // The components of a rejected candidate are kept too, so that a retry does not compile them again.
        self.manager.loader.keep_only(&active.catalogs().chain(candidate_catalog.as_deref()).collect::<Vec<_>>());
        let is_rejected = matches!(acceptance, Acceptance::Rejected(_));
        self.manager.metrics.process.lock().set_configuration(
            &active.catalog,
            is_rejected,
            !acceptance.has_failed_to_save(),
        );
        self.publish_event(&desired, &acceptance, &active).await;

        let lacks_a_plugin = active.catalogs().any(|catalog| catalog.failures().next().is_some());
        lacks_a_plugin || !matches!(acceptance, Acceptance::Accepted { .. })
    }

    /// Applies the rules of `acceptance.rs`. A configuration is saved before it is put in force.
    async fn accept(&mut self, config: LoadedConfig, last_good: Option<&LoadedConfig>) -> Acceptance {
        if let Err(rejection) = acceptance::check_plugins(&config, last_good) {
            return Acceptance::Rejected(rejection);
        }
        let record = self.has_source.then(|| self.record_of(&config));
        if record == self.saved || !self.manager.cluster.leadership.leads() {
            return Acceptance::Accepted { config, is_newly_saved: false };
        }
        match self.manager.cluster.save(&self.manager.namespace, record.as_ref()).await {
            Ok(()) => {
                self.saved = record;
                Acceptance::Accepted { config, is_newly_saved: true }
            }
            Err(error) if acceptance::must_be_saved(record.as_ref(), self.saved.as_ref(), last_good) => {
                Acceptance::Rejected(Rejection::Unsaved(SaveError(error)))
            }
            Err(error) => Acceptance::Unsaved { config, error: SaveError(error) },
        }
    }

    fn record_of(&self, config: &LoadedConfig) -> Saved {
        let mut record = Saved::of(&config.text, &config.catalog, self.current_record.as_ref());
        // Without waves, every fleet takes new capacity and healing plugins at once, and needs no earlier ones.
        if !config.catalog.config.rollout.waves.is_empty() {
            record.earlier =
                earlier::to_keep(&record, self.current_record.as_ref(), &self.manager.earlier_in_use.borrow());
        }
        record
    }

    /// Makes `config` the current configuration, and loads the earlier configurations that fleets of later waves still
    /// need.
    async fn make_current(&mut self, config: LoadedConfig) -> ActiveConfig {
        let record = self.record_of(&config);
        let earlier = earlier::load(&self.manager.loader, &record.earlier, STARTUP_TIMEOUTS).await;
        let active = ActiveConfig::new(record.fingerprint(), config.catalog.clone(), earlier);
        self.current = Some(config);
        self.current_record = Some(record);
        active
    }

    /// Hands a configuration to the reconciles, and triggers every fleet.
    fn put_in_force(&self, new: &Arc<ActiveConfig>) {
        let old = self.active.borrow().clone();
        if Arc::ptr_eq(&old.catalog, &new.catalog) && old.earlier.is_empty() {
            return;
        }
        for policy in new.catalog.policies() {
            let Ok(loaded) = &policy.loaded else { continue };
            let was_loaded = old
                .catalog
                .policies()
                .any(|old| old.name == policy.name && old.loaded.as_ref().is_ok_and(|old| old.digest == loaded.digest));
            if !was_loaded {
                tracing::info!(plugin = policy.name, roles = ?loaded.plugin.roles(), digest = %loaded.digest, "loaded");
            }
        }
        self.active.send_replace(new.clone());
        self.manager.triggers.notify_where(|_| true);
    }

    async fn publish_event(&mut self, desired: &DesiredConfig, acceptance: &Acceptance, active: &ActiveConfig) {
        // A restart that finds the configuration as it was saved publishes no Event.
        let has_changed =
            matches!(acceptance, Acceptance::Accepted { is_newly_saved: true, .. }) || self.last_event.is_some();
        let event = match events::warning(acceptance, active) {
            Some(warning) => warning,
            None if self.has_source && has_changed => events::loaded(active),
            None => return,
        };
        if self.last_event.as_ref() != Some(&event) {
            self.last_event = Some(event.clone());
            self.manager.cluster.publish_event(desired.subject.clone(), event).await;
        }
    }
}

/// Waits for a new value. If the sender is gone there will be none, so this never returns.
async fn changed<T>(receiver: &mut watch::Receiver<T>) {
    if receiver.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}
