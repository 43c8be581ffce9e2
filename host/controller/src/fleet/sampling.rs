//! Samples one fleet's members between its reconciles.

use std::sync::Arc;

use celld_catalog::Policy;
use celld_model::{
    FleetState, Observed,
    samples::{NextSampling, Samples},
};
use celld_planner::status::{self, Report};
use jiff::Timestamp;
use tokio::task::JoinSet;

use crate::{config::ActiveConfig, context::Context, sampler::SampleRequest};

/// Takes samples in a separate task, so that a slow member delays no reconcile.
#[derive(Default)]
pub struct Sampling {
    task: JoinSet<Samples>,
    /// When to take the next samples. It is set only while the fleet is idle, and no samples are being taken.
    due: Option<Timestamp>,
    /// True if the last reconcile left nothing to do or to wait for. Samples that show nothing new then cause no
    /// reconcile, which spares most of the processor time of an idle fleet.
    skips_reconciles: bool,
}

impl Sampling {
    /// Call this when a reconcile starts, so that a fleet whose reconcile fails does not count as idle.
    pub fn stop_skipping_reconciles(&mut self) {
        self.skips_reconciles = false;
        self.due = None;
    }

    /// Schedules the next samples after a reconcile. For a fleet that is not idle, a later reconcile starts them, and this
    /// returns the time of that reconcile.
    pub fn schedule(
        &mut self,
        context: &Arc<Context>,
        observed: &Observed,
        report: &Report,
        capacity: &Arc<Policy>,
        config: &Arc<ActiveConfig>,
    ) -> Option<Timestamp> {
        let NextSampling { at, with_load } = report.next_sampling?;
        self.skips_reconciles =
            report.wake_at.is_none() && observed.fleet.spec.capacity.is_none() && observed.is_idle();
        if !self.task.is_empty() {
            return None;
        }
        if at <= Timestamp::now() {
            self.start(context, SampleRequest::new(observed, with_load.then(|| capacity.clone())), config.clone());
        } else if self.skips_reconciles {
            self.due = Some(at);
        } else {
            return Some(at);
        }
        None
    }

    /// Keeps an idle fleet's samples current, and returns when there are samples that a reconcile must see. `state` is what
    /// the last reconcile left. The future can be dropped at any point.
    pub async fn wait_for_change(&mut self, context: &Arc<Context>, state: &mut FleetState) {
        loop {
            if let Some(due) = self.due {
                tokio::time::sleep(due.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
                self.due = None;
                let config = context.active_config.borrow().clone();
                self.start(context, SampleRequest::new(&state.observed, None), config);
            }
            let Some(result) = self.task.join_next().await else { return std::future::pending().await };
            let Ok(samples) = result else { return };
            let next = if self.skips_reconciles {
                status::next_sampling_if_unchanged(&state.observed, &samples)
            } else {
                None
            };
            let taken_at = samples.at;
            state.memory.samples = Some(Arc::new(samples));
            let Some(next) = next else { return };
            state.memory.reported_samples_at = Some(taken_at);
            context.metrics.record_load(state.observed.fleet.uid(), status::load(state));
            self.due = Some(next.at);
        }
    }

    fn start(&mut self, context: &Arc<Context>, request: SampleRequest, config: Arc<ActiveConfig>) {
        let context = context.clone();
        self.task.spawn(async move { context.sampler.sample(request, config.prometheus.as_ref()).await });
    }
}
