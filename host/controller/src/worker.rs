//! Defines the two loops that fleets and previews share. [`run_worker`] reconciles one object whenever it changes, and
//! [`apply_plan`] carries out the actions of one reconcile.
//!
//! `kube::runtime::Controller` is not used, because it has one limit on concurrency and a fixed set of watches. Here
//! each set of plugins has its own queues, and a namespace is watched only while it has a fleet.

use std::{sync::Arc, time::Duration};

use celld_model::Step;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::{sync::Notify, time::timeout};

use crate::{backoff::Backoff, cluster};

/// Validation plugins see the time, so even a quiet object is reconciled this often. That costs no request.
const RESYNC: Duration = Duration::from_mins(5);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);
/// A reconcile may make this many actions, which is several times what a fleet of a hundred members needs.
const MAX_ACTIONS: usize = 1000;

/// Why a reconcile ended early. The reconcile is retried after a backoff.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    /// The thread that called the plugins panicked.
    #[error("the decision was cut short: {0}")]
    Panicked(#[from] tokio::task::JoinError),
    /// The planner asked for more actions than one reconcile may take.
    #[error("the plan did not settle within {MAX_ACTIONS} actions; something undoes the operator's writes")]
    NotConverged,
}

/// When an object is reconciled next. A change to the object triggers an earlier reconcile.
#[derive(Clone, Copy, Debug)]
pub enum Requeue {
    /// Reconcile at this time.
    At(Timestamp),
    /// Reconcile only when something triggers the object.
    OnChange,
    /// The object is gone, so its worker ends.
    Never,
}

impl From<Option<Timestamp>> for Requeue {
    fn from(time: Option<Timestamp>) -> Self {
        time.map_or(Self::OnChange, Self::At)
    }
}

/// A worker reconciles one object, in a task of its own.
pub trait Worker {
    /// Reconciles the object as the caches have it now.
    fn reconcile(&mut self) -> impl Future<Output = Result<Requeue, Error>> + Send;

    /// Returns when something other than a watch calls for a reconcile.
    fn wait_for_other_input(&mut self) -> impl Future<Output = ()> + Send;
}

/// Reconciles an object until it is gone. `trigger` is notified when a watch shows a change that concerns the object.
pub async fn run_worker(worker: &mut impl Worker, trigger: &Notify) {
    let mut backoff = Backoff::new(FIRST_RETRY_DELAY, MAX_RETRY_DELAY);
    loop {
        // The future is boxed because it is large, and a thousand idle workers should not each reserve memory for it.
        let result = Box::pin(worker.reconcile()).await;
        if result.is_ok() {
            backoff.reset();
        }
        let delay = match result {
            Ok(Requeue::Never) => return,
            Ok(Requeue::OnChange) => RESYNC,
            Ok(Requeue::At(time)) => {
                RESYNC.min(time.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO))
            }
            Err(error @ Error::Cluster(cluster::Error::Stale)) => {
                tracing::debug!("{error}");
                backoff.next_delay()
            }
            Err(error) => {
                let delay = backoff.next_delay();
                tracing::warn!("{error}; trying again in {delay:.1?}");
                delay
            }
        };
        tokio::select! {
            _ = timeout(delay, trigger.notified()) => {}
            () = worker.wait_for_other_input() => {}
        }
    }
}

/// Connects a planner to the code that carries out its actions.
pub trait Plan {
    /// An action is a request that the planner can ask for.
    type Action;
    /// The planner returns a report when it has no more actions.
    type Report;

    /// Asks the planner what comes next.
    fn next(&self) -> Step<Self::Action, Self::Report>;

    /// Carries out an action, and records its result in the state that [`Plan::next`] reads.
    fn perform(&mut self, action: Self::Action) -> impl Future<Output = Result<(), Error>> + Send;
}

/// Carries out one action after another, and returns the report. There is no report for an object that is gone.
///
/// The planner starts from its first step after each action. So it needs no record of where it was, and a crash at any
/// point loses nothing.
pub async fn apply_plan<P: Plan>(plan: &mut P) -> Result<Option<P::Report>, Error> {
    for _ in 0..MAX_ACTIONS {
        match plan.next() {
            Step::Act(action) => plan.perform(action).await?,
            Step::Report(report) => return Ok(Some(report)),
            Step::Gone => return Ok(None),
        }
    }
    Err(Error::NotConverged)
}

/// Replaces the cached copy of an object with the written copy, if that is newer. The resource versions of one object
/// are numbers that only rise. If a version is not a number, the cached copy is kept.
pub fn keep_newer<T>(cached: Option<&mut Arc<T>>, written: Option<&Arc<T>>, metadata: fn(&T) -> &ObjectMeta) {
    let version = |object: &T| metadata(object).resource_version.as_ref()?.parse::<u128>().ok();
    if let (Some(cached), Some(written)) = (cached, written)
        && metadata(cached).uid == metadata(written).uid
        && version(cached).zip(version(written)).is_some_and(|(cached, written)| written > cached)
    {
        *cached = written.clone();
    }
}
