//! Runs one task for each fleet, which reconciles the fleet whenever the fleet or one of its objects changes.

use std::sync::Arc;

use celld_api::CelldFleet;
use celld_model::Observed;
use jiff::Timestamp;
use tokio::sync::Notify;
use tracing::Instrument;

use super::{queue, reconcile::Reconciler};
use crate::{
    context::Context,
    limiter::Queue,
    worker::{Error, Requeue, Worker, run_worker},
};

/// Starts a worker for each fleet, now and whenever one is created.
pub fn start_reconciling(context: &Arc<Context>) {
    let shared = context.clone();
    context.caches.on_fleet_change(move |fleet| trigger_or_start(&shared, fleet));
    for fleet in context.caches.all_fleets() {
        trigger_or_start(context, &fleet);
    }
}

fn trigger_or_start(context: &Arc<Context>, fleet: &CelldFleet) {
    let Some(trigger) = context.triggers.register(fleet.uid(), fleet) else {
        context.triggers.notify(fleet.uid());
        return;
    };
    let worker = FleetWorker {
        namespace: fleet.namespace().to_owned(),
        name: fleet.name().to_owned(),
        uid: fleet.uid().to_owned(),
        trigger,
        reconciler: Reconciler::new(context.clone(), fleet),
    };
    let span = tracing::info_span!("fleet", namespace = fleet.namespace(), fleet = fleet.name());
    tokio::spawn(Box::new(worker).run().instrument(span));
}

struct FleetWorker {
    namespace: String,
    name: String,
    uid: String,
    trigger: Arc<Notify>,
    reconciler: Reconciler,
}

impl FleetWorker {
    /// The worker is boxed, because the future of an `async fn` has room for two copies of each argument.
    async fn run(mut self: Box<Self>) {
        let trigger = self.trigger.clone();
        run_worker(&mut *self, &trigger).await;

        let context = &self.reconciler.context;
        context.triggers.unregister(&self.uid);
        context.metrics.forget(&self.uid);
        context.coordinator.forget(&self.uid);
        self.reconciler.namespace_cache.forget(&self.namespace, &self.uid);
        // A fleet that does not fit the CRD leaves the cache. If it was corrected while this worker was ending, no
        // other worker was started for it.
        if let Some(fleet) = context.caches.fleet(&self.namespace, &self.name) {
            trigger_or_start(context, &fleet);
        }
    }

    /// Returns the fleet as it is now, with the queue that its next reconcile belongs in.
    fn fleet_and_queue(&self) -> Option<(Arc<CelldFleet>, Queue)> {
        let reconciler = &self.reconciler;
        let fleet =
            reconciler.context.caches.fleet(&self.namespace, &self.name).filter(|fleet| fleet.uid() == self.uid)?;
        if fleet.metadata.deletion_timestamp.is_some() {
            return Some((fleet, Queue::Deletions));
        }
        let mut observed = Observed::new(Timestamp::now(), fleet.clone());
        let can_wait = reconciler.is_first() && reconciler.namespace_cache.fill(&mut observed) && observed.is_idle();
        Some((fleet, if can_wait { Queue::InitialSync } else { Queue::Reconciles }))
    }
}

impl Worker for FleetWorker {
    async fn reconcile(&mut self) -> Result<Requeue, Error> {
        let acquired = queue::acquire(&self.reconciler.context, &self.trigger, || self.fleet_and_queue()).await;
        let Some((fleet, ticket)) = acquired else { return Ok(Requeue::Never) };
        ticket.run(Box::pin(self.reconciler.reconcile(fleet))).await
    }

    async fn wait_for_other_input(&mut self) {
        self.reconciler.wait_for_samples().await;
    }
}
