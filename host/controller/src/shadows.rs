//! Runs the candidates of `shadow` bindings beside the passes.
//!
//! They have a loader, an engine and a memory budget of their own, and one call of theirs runs at a time, at the lowest
//! priority. A pass only leaves its inputs here, and picks up the last result.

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

/// A result starts a pass, which starts a trial. A candidate that keeps changing its mind must not keep both busy.
const GAP: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);

/// The candidates of a configuration, with its identity.
type Candidates = Option<(String, Arc<Catalog>)>;

pub struct Shadows {
    candidates: watch::Receiver<Candidates>,
    permit: Semaphore,
    options: Options,
    metrics: Metrics,
    triggers: Arc<Triggers<FleetKey>>,
}

/// The trials of one fleet. They stop when this is dropped.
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
        tokio::spawn(follow(loader, active_config, sender));
        Self { candidates, permit: Semaphore::new(1), options, metrics, triggers }
    }
}

async fn follow(
    loader: Loader,
    mut active_config: watch::Receiver<Arc<ActiveConfig>>,
    candidates: watch::Sender<Candidates>,
) {
    loop {
        let current = active_config.borrow_and_update().clone();
        let config = current.catalog.config.of_candidates();
        let roles = config.bound_roles();
        let load = async {
            let catalog =
                if roles.is_empty() { None } else { loader.load(config, &roles, LoadTimeouts::NONE).await.ok() };
            loader.keep_only(&catalog.iter().collect::<Vec<_>>());
            let is_whole = catalog.as_ref().map_or(roles.is_empty(), |catalog| catalog.failures().next().is_none());
            candidates.send_replace(catalog.map(|catalog| (current.id.clone(), Arc::new(catalog))));
            if is_whole { std::future::pending().await } else { tokio::time::sleep(RETRY).await }
        };
        tokio::select! {
            () = load => {}
            changed = active_config.changed() => if changed.is_err() { return },
        }
    }
}

impl ShadowTask {
    /// Leaves the inputs of a pass, in place of any that have not been tried yet.
    pub fn offer(
        slot: &mut Option<Self>,
        shadows: &Arc<Shadows>,
        input: ShadowInput,
        active_config: Arc<ActiveConfig>,
    ) {
        let next = (Arc::new(input), active_config);
        if let Some(running) = slot {
            running.inputs.send_replace(next);
            return;
        }
        let ((inputs, offered), (sender, results), mut task) =
            (watch::channel(next), watch::channel(None), JoinSet::new());
        task.spawn(compare_candidates(shadows.clone(), offered, sender).instrument(tracing::info_span!("shadow")));
        *slot = Some(Self { inputs, results, _task: task });
    }

    pub fn results(&self) -> Option<Vec<ShadowStatus>> {
        self.results.borrow().clone()
    }
}

async fn compare_candidates(
    shadows: Arc<Shadows>,
    mut offered: watch::Receiver<(Arc<ShadowInput>, Arc<ActiveConfig>)>,
    results: watch::Sender<Option<Vec<ShadowStatus>>>,
) {
    let (mut memory, mut loaded) = (ShadowMemory::default(), shadows.candidates.clone());
    loop {
        let (input, active_config) = offered.borrow_and_update().clone();
        let catalog = loaded.borrow_and_update().clone().filter(|(id, _)| *id == active_config.id);
        if let Some((_, catalog)) = catalog {
            let fleet = input.state.observed.fleet.clone();
            let candidates = catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
            let asked = Some(&*candidates.capacity).filter(|_| memory.has_new_samples(&input));
            let signals = sampler::signals(active_config.prometheus.as_ref(), asked, &fleet).await;
            let (options, mut lent) = (shadows.options.clone(), std::mem::take(&mut memory));
            let permit = shadows.permit.acquire().await;
            let found = spawn_low_priority(move || (input.run(&candidates, &signals, &options, &mut lent), lent)).await;
            drop(permit);
            if let Some((found, returned)) = found {
                memory = returned;
                shadows.metrics.record_shadow_results(fleet.uid(), &found);
                if results.send_if_modified(|old| old.replace(found) != *old) {
                    shadows.triggers.notify(fleet.uid());
                }
            }
            tokio::time::sleep(GAP).await;
        }
        tokio::select! {
            Ok(()) = offered.changed() => {}
            Ok(()) = loaded.changed() => {}
            else => return,
        }
    }
}

/// Runs on a thread that gets the processor only when no other wants it.
async fn spawn_low_priority<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let ((sender, result), span) = (oneshot::channel(), tracing::Span::current());
    let thread = std::thread::Builder::new().name("shadow".to_owned()).stack_size(EngineLimits::THREAD_STACK.0);
    let body = move || {
        // Elsewhere this would lower the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        let _ = sender.send(span.in_scope(work));
    };
    thread.spawn(body).ok()?;
    result.await.ok()
}
