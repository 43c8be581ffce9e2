//! Runs the candidates of `shadow` bindings beside the passes.
//!
//! They have a loader, an engine and a memory budget of their own, and one call of theirs runs at a time, at the lowest
//! priority. A pass only leaves its inputs here, and picks up the last result.

use std::{sync::Arc, time::Duration};

use celld_api::fleet::ShadowStatus;
use celld_catalog::{Catalog, Loader, Patience};
use celld_decide::shadow::{Memory, Trial};
use celld_sandbox::EngineLimits;
use tokio::{
    sync::{Semaphore, oneshot, watch},
    task::JoinSet,
};
use tracing::Instrument;

use crate::{Operator, policies::InForce, sampler};

/// A result starts a pass, which starts a trial. A candidate that keeps changing its mind must not keep both busy.
const GAP: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);

/// The candidates of a configuration, with its identity.
type Candidates = Option<(String, Arc<Catalog>)>;

pub struct Shadows {
    candidates: watch::Receiver<Candidates>,
    turn: Semaphore,
}

/// The trials of one fleet. They stop when this is dropped.
pub struct Understudy {
    trials: watch::Sender<(Arc<Trial>, Arc<InForce>)>,
    results: watch::Receiver<Option<Vec<ShadowStatus>>>,
    _task: JoinSet<()>,
}

impl Shadows {
    pub fn start(loader: Loader, in_force: watch::Receiver<Arc<InForce>>) -> Self {
        let (sender, candidates) = watch::channel(None);
        tokio::spawn(follow(loader, in_force, sender));
        Self { candidates, turn: Semaphore::new(1) }
    }
}

async fn follow(loader: Loader, mut in_force: watch::Receiver<Arc<InForce>>, candidates: watch::Sender<Candidates>) {
    loop {
        let current = in_force.borrow_and_update().clone();
        let config = current.catalog.config.of_candidates();
        let roles = config.bound_roles();
        let load = async {
            let catalog =
                if roles.is_empty() { None } else { loader.load(config, &roles, Patience::ENDLESS).await.ok() };
            loader.keep_only(&catalog.iter().collect::<Vec<_>>());
            let is_whole = catalog.as_ref().map_or(roles.is_empty(), |catalog| catalog.failures().next().is_none());
            candidates.send_replace(catalog.map(|catalog| (current.id.clone(), Arc::new(catalog))));
            if is_whole { std::future::pending().await } else { tokio::time::sleep(RETRY).await }
        };
        tokio::select! {
            () = load => {}
            changed = in_force.changed() => if changed.is_err() { return },
        }
    }
}

impl Understudy {
    /// Leaves the inputs of a pass, in place of any that have not been tried yet.
    pub fn offer(slot: &mut Option<Self>, operator: &Arc<Operator>, trial: Trial, in_force: Arc<InForce>) {
        let next = (Arc::new(trial), in_force);
        if let Some(running) = slot {
            running.trials.send_replace(next);
            return;
        }
        let ((trials, offered), (sender, results), mut task) =
            (watch::channel(next), watch::channel(None), JoinSet::new());
        task.spawn(rehearse(operator.clone(), offered, sender).instrument(tracing::info_span!("shadow")));
        *slot = Some(Self { trials, results, _task: task });
    }

    pub fn results(&self) -> Option<Vec<ShadowStatus>> {
        self.results.borrow().clone()
    }
}

async fn rehearse(
    operator: Arc<Operator>,
    mut offered: watch::Receiver<(Arc<Trial>, Arc<InForce>)>,
    results: watch::Sender<Option<Vec<ShadowStatus>>>,
) {
    let (mut memory, mut loaded) = (Memory::default(), operator.shadows.candidates.clone());
    loop {
        let (trial, in_force) = offered.borrow_and_update().clone();
        let catalog = loaded.borrow_and_update().clone().filter(|(id, _)| *id == in_force.id);
        if let Some((_, catalog)) = catalog {
            let fleet = trial.snapshot.fleet.clone();
            let candidates = catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
            let asked = Some(&*candidates.capacity).filter(|_| memory.has_news(&trial));
            let signals = sampler::signals(in_force.prometheus.as_ref(), asked, &fleet).await;
            let (options, mut lent) = (operator.options.clone(), std::mem::take(&mut memory));
            let turn = operator.shadows.turn.acquire().await;
            let found = meekly(move || (trial.run(&candidates, &signals, &options, &mut lent), lent)).await;
            drop(turn);
            if let Some((found, returned)) = found {
                memory = returned;
                operator.metrics.record_trial(fleet.uid(), &found);
                if results.send_if_modified(|old| old.replace(found) != *old) {
                    operator.bells.ring(fleet.uid());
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
async fn meekly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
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
