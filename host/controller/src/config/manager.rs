//! Runs the task that loads each configuration, saves it, and activates it.

use std::{sync::Arc, time::Duration};

use celld_catalog::{
    LoadReport, LoadState, LoadTimeouts, Loader, Saved, UnchangedFleets,
    config::{Config, ConfigText},
};
use celld_events::Event;
use celld_sandbox::Role;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::{
    acceptance::{self, Acceptance, LoadedConfig, Rejection, SaveError},
    active::ActiveConfig,
    earlier::{self, EarlierInUse},
    events, report,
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
/// Changes to the list of unchanged fleets are collected for this long, so that they cost few writes.
const REPORT_DELAY: Duration = Duration::from_millis(500);

/// Starts the task that keeps a configuration active. The fields are what the task needs from the rest of the operator.
pub struct ConfigManager {
    pub loader: Loader,
    pub cluster: Arc<Cluster>,
    pub triggers: Arc<Triggers<FleetKey>>,
    pub metrics: Metrics,
    pub namespace: String,
    pub earlier_in_use: watch::Receiver<EarlierInUse>,
    pub unchanged_fleets: watch::Receiver<Option<UnchangedFleets>>,
}

/// Tells the task of a standby that its process has become the leader.
pub struct Promotion(mpsc::Sender<oneshot::Sender<()>>);

struct Task {
    manager: ConfigManager,
    /// False if the operator was started with no configuration. There is then nothing to save.
    has_source: bool,
    active_sender: watch::Sender<Arc<ActiveConfig>>,
    /// Reconciles use this configuration. It is `None` until one is accepted.
    active: Option<LoadedConfig>,
    /// The active configuration, as it would be saved. Before the first load, it is what an earlier process saved.
    active_in_saved_form: Option<Saved>,
    /// What this process last read from or wrote to the operator's own ConfigMap. It differs from
    /// `active_in_saved_form` after a failed save, and on a standby.
    stored_in_config_map: Option<Saved>,
    /// The last Event is kept so that a retry does not publish it again.
    last_event: Option<Event>,
    /// The result of the latest load, as the operator's own ConfigMap should have it.
    report: LoadReport,
    /// This is notified when that ConfigMap changes.
    config_map_changed: Arc<Notify>,
}

/// A load produces a candidate to accept or reject, and a configuration to fall back on.
struct LoadResult {
    desired: DesiredConfig,
    candidate: Result<LoadedConfig, Rejection>,
    /// This configuration stays active if the candidate is rejected.
    last_accepted: Option<LoadedConfig>,
}

impl ConfigManager {
    /// Loads the first configuration, and watches the source from then on.
    pub async fn start(
        self,
        client: &kube::Client,
        source: ConfigSource,
    ) -> (watch::Receiver<Arc<ActiveConfig>>, Promotion) {
        let has_source = !matches!(source, ConfigSource::BuiltIns);
        let report = report::initial(&source);
        let config_map_changed = report::watch_saved(client, &self.namespace);
        let mut desired = source.start_watching(client, &self.namespace).await;
        let (active_sender, receiver) = watch::channel(Arc::new(ActiveConfig::unavailable("the operator is starting")));
        let mut task = Task {
            manager: self,
            has_source,
            active_sender,
            active: None,
            active_in_saved_form: None,
            stored_in_config_map: None,
            last_event: None,
            report,
            config_map_changed,
        };
        let needs_retry = task.initial_load(&mut desired).await;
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
                    () = changed(&mut source) => {
                        backoff.reset();
                        self.report_loading().await;
                    }
                    () = self.keep_config_map_current(!needs_retry) => {}
                    () = changed(&mut earlier_in_use) => {}
                    () = tokio::time::sleep(backoff.next_delay()), if needs_retry => {}
                }
                self.load_latest(&mut source).await
            };
            tokio::select! {
                load = next_load => needs_retry = self.finish(load).await,
                Some(done) = promoted.recv() => {
                    // The last leader may have accepted or rejected what this process did not.
                    needs_retry = self.initial_load(&mut source).await;
                    let _ = done.send(());
                }
            }
        }
    }

    /// Writes the operator's own ConfigMap whenever someone changes or deletes it, and when more fleets have been
    /// reconciled. If `returns_on_failure` is true, this returns after a failed write, so that a new load tries again.
    async fn keep_config_map_current(&self, returns_on_failure: bool) {
        let mut unchanged_fleets = self.manager.unchanged_fleets.clone();
        loop {
            tokio::select! {
                () = self.config_map_changed.notified() => {}
                () = changed(&mut unchanged_fleets) => tokio::time::sleep(REPORT_DELAY).await,
            }
            if !self.store_report(&self.report).await && returns_on_failure {
                return;
            }
        }
    }

    /// Reports that a load has begun. A command can see for itself that a ConfigMap was edited, but not that a file was.
    async fn report_loading(&self) {
        if self.report.file.is_some() {
            self.store_report(&LoadReport { state: LoadState::Loading, ..self.report.clone() }).await;
        }
    }

    /// Stores a report, and with it the saved configuration if that is gone. Returns false if the write has failed.
    async fn store_report(&self, report: &LoadReport) -> bool {
        let ConfigManager { cluster, namespace, .. } = &self.manager;
        if !cluster.leadership.leads() {
            return true;
        }
        let report = LoadReport { unchanged_fleets: self.manager.unchanged_fleets.borrow().clone(), ..report.clone() };
        let result = cluster.store_report(namespace, &report, self.stored_in_config_map.as_ref()).await;
        result.inspect_err(|error| tracing::warn!("cannot write the ConfigMap {}: {error}", Saved::CONFIG_MAP)).is_ok()
    }

    /// Forgets what this process has accepted, and loads the source with the saved configuration as the last accepted
    /// one. Returns true if the load should be retried.
    async fn initial_load(&mut self, source: &mut watch::Receiver<DesiredConfig>) -> bool {
        self.stored_in_config_map = self.manager.cluster.read_saved(&self.manager.namespace).await;
        // If the ConfigMap has been deleted, a standby's own last configuration is the best that is left.
        if self.stored_in_config_map.is_some() {
            self.active_in_saved_form.clone_from(&self.stored_in_config_map);
        }
        self.active = None;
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
            let config = match &self.active_in_saved_form {
                Some(in_force) => in_force.parse_successor(&text)?,
                None => text.parse()?,
            };
            self.load_plugins(text, config, timeouts).await
        };
        let candidate = candidate.await;
        let reloaded = self.reload_last_accepted(candidate.as_ref().ok(), timeouts).await;
        LoadResult { desired, candidate, last_accepted: reloaded.or_else(|| self.active.clone()) }
    }

    /// Loads the last accepted configuration again from its saved form, as a fallback for the candidate. Returns `None`
    /// if no reload is needed: either every plugin of the candidate has loaded, or every plugin of the active
    /// configuration has.
    async fn reload_last_accepted(
        &self,
        candidate: Option<&LoadedConfig>,
        timeouts: LoadTimeouts,
    ) -> Option<LoadedConfig> {
        if candidate.into_iter().chain(&self.active).any(LoadedConfig::has_all_plugins) {
            return None;
        }
        let saved_form = self.active_in_saved_form.as_ref()?;
        let config = saved_form
            .config()
            .inspect_err(|error| tracing::warn!("the saved configuration is ignored: {error}"))
            .ok()?;
        // The same text has just been tried. It can load differently only if it names a file that has changed.
        if candidate.is_some_and(|new| new.text == saved_form.configuration && new.catalog.config.files.is_empty()) {
            return None;
        }
        self.load_plugins(saved_form.configuration.clone(), config, timeouts).await.ok()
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

    /// Activates the candidate or the last accepted configuration, and reports the result. Returns true if the load
    /// should be retried.
    async fn finish(&mut self, LoadResult { desired, candidate, last_accepted }: LoadResult) -> bool {
        let candidate_catalog = candidate.as_ref().ok().map(|candidate| candidate.catalog.clone());
        let acceptance = match candidate {
            Ok(candidate) => self.accept(candidate, last_accepted.as_ref()).await,
            Err(rejection) => Acceptance::Rejected(rejection),
        };

        let active = Arc::new(match (&acceptance, last_accepted) {
            (Acceptance::Accepted { config, .. } | Acceptance::AcceptedUnsaved { config, .. }, _) => {
                self.remember_as_active(config.clone()).await
            }
            (Acceptance::Rejected(_), Some(last_accepted)) => self.remember_as_active(last_accepted).await,
            (Acceptance::Rejected(cause), None) => ActiveConfig::unavailable(&cause.to_string()),
        });
        self.activate(&active);

        // The components of a rejected candidate are kept too, so that a retry does not compile them again.
        self.manager.loader.keep_only(&active.catalogs().chain(candidate_catalog.as_deref()).collect::<Vec<_>>());
        let is_rejected = matches!(acceptance, Acceptance::Rejected(_));
        // A rejection saves nothing new, but the configuration that stays in force must be in the ConfigMap.
        if is_rejected
            && self.has_source
            && self.stored_in_config_map.is_none()
            && self.manager.cluster.leadership.leads()
        {
            self.stored_in_config_map.clone_from(&self.active_in_saved_form);
        }
        report::update(&mut self.report, &desired, &acceptance, &active);
        let is_stored = self.store_report(&self.report).await && !acceptance.has_failed_to_save();
        self.manager.metrics.process.lock().set_configuration(&active.catalog, is_rejected, is_stored);
        self.publish_event(&desired, &acceptance, &active).await;

        let lacks_a_plugin = active.catalogs().any(|catalog| catalog.failures().next().is_some());
        lacks_a_plugin || !is_stored || !matches!(acceptance, Acceptance::Accepted { .. })
    }

    /// Applies the rules of `acceptance.rs`. A configuration is saved before it is activated.
    async fn accept(&mut self, config: LoadedConfig, last_accepted: Option<&LoadedConfig>) -> Acceptance {
        if let Err(rejection) = acceptance::check_plugins(&config, last_accepted) {
            return Acceptance::Rejected(rejection);
        }
        let saved_form = self.has_source.then(|| self.saved_form_of(&config));
        if saved_form == self.stored_in_config_map || !self.manager.cluster.leadership.leads() {
            return Acceptance::Accepted { config, is_newly_saved: false };
        }
        match self.manager.cluster.save(&self.manager.namespace, saved_form.as_ref()).await {
            Ok(()) => {
                self.stored_in_config_map = saved_form;
                Acceptance::Accepted { config, is_newly_saved: true }
            }
            Err(error)
                if acceptance::must_be_saved(
                    saved_form.as_ref(),
                    self.stored_in_config_map.as_ref(),
                    last_accepted,
                ) =>
            {
                Acceptance::Rejected(Rejection::SaveFailed(SaveError(error)))
            }
            Err(error) => Acceptance::AcceptedUnsaved { config, error: SaveError(error) },
        }
    }

    fn saved_form_of(&self, config: &LoadedConfig) -> Saved {
        let mut saved_form = Saved::of(&config.text, &config.catalog, self.active_in_saved_form.as_ref());
        // Without waves, every fleet takes new capacity and healing plugins at once, and needs no earlier ones.
        if !config.catalog.config.rollout.waves.is_empty() {
            saved_form.earlier = earlier::to_keep(
                &saved_form,
                self.active_in_saved_form.as_ref(),
                &self.manager.earlier_in_use.borrow(),
            );
        }
        saved_form
    }

    /// Remembers `config` as the active configuration, and loads the earlier configurations that fleets of later waves
    /// still need. Reconciles see the result only after `activate`.
    async fn remember_as_active(&mut self, config: LoadedConfig) -> ActiveConfig {
        let saved_form = self.saved_form_of(&config);
        let earlier = earlier::load(&self.manager.loader, &saved_form.earlier, STARTUP_TIMEOUTS).await;
        let mut active = ActiveConfig::new(saved_form.fingerprint(), config.catalog.clone(), earlier);
        let document = &config.catalog.config;
        active.warnings.extend(document.ineffective.iter().map(|value| value.error.to_string()));
        active.warnings.extend(self.manager.loader.memory_warning(document));
        self.active = Some(config);
        self.active_in_saved_form = Some(saved_form);
        active
    }

    /// Hands a configuration to the reconciles, and triggers every fleet.
    fn activate(&self, new: &Arc<ActiveConfig>) {
        let old = self.active_sender.borrow().clone();
        // A rejected edit or a retry can leave the same catalog active, and then no fleet needs a reconcile. If there
        // were earlier configurations, some may have been dropped, so the new value is still sent.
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
        self.active_sender.send_replace(new.clone());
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
