//! Runs the candidate plugins of `shadow` bindings, separately from the reconciles.
//!
//! The candidates have their own loader and engine, which share the process's memory with the other plugins. Only one of their calls runs at a time, at the
//! lowest priority. A reconcile only submits its input, and reads the latest result.

use std::{sync::Arc, time::Duration};

use celld_api::fleet::ShadowStatus;
use celld_catalog::{Catalog, LoadTimeouts, Loader};
use celld_model::Options;
use celld_policy::shadow::{ShadowInput, ShadowMemory};
use celld_sandbox::EngineLimits;
use tokio::{
    sync::{Semaphore, oneshot, watch},
    task::JoinSet,
};
use tracing::Instrument;

use crate::{
    config::ActiveConfig,
    metrics::Metrics,
    sampler,
    triggers::{FleetKey, Triggers},
};

/// A new result triggers a reconcile, which starts another shadow run. This pause keeps a candidate whose results keep
/// changing from causing a busy loop.
const PAUSE_BETWEEN_RUNS: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);

/// The fingerprint of a configuration and its loaded candidates.
type Candidates = Option<(String, Arc<Catalog>)>;

pub struct Shadows {
    candidates: watch::Receiver<Candidates>,
    permit: Semaphore,
    options: Options,
    metrics: Metrics,
    triggers: Arc<Triggers<FleetKey>>,
}

/// Runs the candidates for one fleet, until it is dropped.
pub struct ShadowTask {
    inputs: watch::Sender<(Arc<ShadowInput>, Arc<ActiveConfig>)>,
    results: watch::Receiver<Option<Vec<ShadowStatus>>>,
    _task: JoinSet<()>,
}

impl Shadows {
    pub fn start(
        loader: Loader,
        active_config: watch::Receiver<Arc<ActiveConfig>>,
        options: Options,
        metrics: Metrics,
        triggers: Arc<Triggers<FleetKey>>,
    ) -> Self {
        let (sender, candidates) = watch::channel(None);
        tokio::spawn(load_candidates(loader, active_config, sender));
        Self { candidates, permit: Semaphore::new(1), options, metrics, triggers }
    }
}

async fn load_candidates(
    loader: Loader,
    mut active_config: watch::Receiver<Arc<ActiveConfig>>,
    candidates: watch::Sender<Candidates>,
) {
    loop {
        let current = active_config.borrow_and_update().clone();
        let config = current.catalog.config.with_candidates_bound();
        let roles = config.bound_roles();
        let load = async {
            let catalog =
                if roles.is_empty() { None } else { loader.load(config, &roles, LoadTimeouts::NONE).await.ok() };
            loader.keep_only(&catalog.iter().collect::<Vec<_>>());
            let is_complete = catalog.as_ref().map_or(roles.is_empty(), |catalog| catalog.failures().next().is_none());
            candidates.send_replace(catalog.map(|catalog| (current.id.clone(), Arc::new(catalog))));
            if is_complete { std::future::pending().await } else { tokio::time::sleep(RETRY).await }
        };
        tokio::select! {
            () = load => {}
            changed = active_config.changed() => if changed.is_err() { return },
        }
    }
}

impl ShadowTask {
    /// Submits the input of a reconcile, and starts the task if needed. The input replaces any that has not been run
    /// yet.
    pub fn offer(
        task: &mut Option<Self>,
        shadows: &Arc<Shadows>,
        input: ShadowInput,
        active_config: Arc<ActiveConfig>,
    ) {
        let next = (Arc::new(input), active_config);
        if let Some(running) = task {
            running.inputs.send_replace(next);
            return;
        }
        let (inputs, receiver) = watch::channel(next);
        let (sender, results) = watch::channel(None);
        let mut join_set = JoinSet::new();
        join_set.spawn(compare_candidates(shadows.clone(), receiver, sender).instrument(tracing::info_span!("shadow")));
        *task = Some(Self { inputs, results, _task: join_set });
    }

    pub fn results(&self) -> Option<Vec<ShadowStatus>> {
        self.results.borrow().clone()
    }
}

async fn compare_candidates(
    shadows: Arc<Shadows>,
    mut receiver: watch::Receiver<(Arc<ShadowInput>, Arc<ActiveConfig>)>,
    results: watch::Sender<Option<Vec<ShadowStatus>>>,
) {
    let mut memory = ShadowMemory::default();
    let mut loaded = shadows.candidates.clone();
    loop {
        let (input, active_config) = receiver.borrow_and_update().clone();
        let catalog = loaded.borrow_and_update().clone().filter(|(id, _)| *id == active_config.id);
        if let Some((_, catalog)) = catalog {
            let fleet = input.state.observed.fleet.clone();
            let candidates = catalog.select(input.namespaces.subject(&fleet.metadata));
            let capacity = if memory.has_new_samples(&input) { Some(&*candidates.capacity) } else { None };
            let signals = sampler::signals(active_config.prometheus.as_ref(), capacity, &fleet).await;
            let options = shadows.options.clone();
            let mut thread_memory = std::mem::take(&mut memory);
            let permit = shadows.permit.acquire().await;
            let outcome = spawn_low_priority(move || {
                let statuses = input.run(&candidates, &signals, &options, &mut thread_memory);
                (statuses, thread_memory)
            })
            .await;
            drop(permit);
            if let Some((statuses, updated_memory)) = outcome {
                memory = updated_memory;
                shadows.metrics.record_shadow_results(fleet.uid(), &statuses);
                if results.send_if_modified(|old| old.replace(statuses) != *old) {
                    shadows.triggers.notify(fleet.uid());
                }
            }
            tokio::time::sleep(PAUSE_BETWEEN_RUNS).await;
        }
        tokio::select! {
            Ok(()) = receiver.changed() => {}
            Ok(()) = loaded.changed() => {}
            else => return,
        }
    }
}

/// Runs `work` on a thread with the lowest scheduling priority.
async fn spawn_low_priority<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, result) = oneshot::channel();
    let span = tracing::Span::current();
    let thread = std::thread::Builder::new().name("shadow".to_owned()).stack_size(EngineLimits::THREAD_STACK.0);
    let body = move || {
        // On other systems, `nice` would lower the priority of the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        let _ = sender.send(span.in_scope(work));
    };
    thread.spawn(body).ok()?;
    result.await.ok()
}
