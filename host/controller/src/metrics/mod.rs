//! Holds the latest values of the metrics, and encodes them for Prometheus.

mod encoder;
mod fleets;
mod process;

use std::{collections::BTreeMap, fmt, sync::Arc};

use celld_api::{CelldFleet, fleet::ShadowStatus};
use celld_model::RepairKind;
use celld_planner::status::{FleetLoad, Report};
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    registry::Registry,
};

use self::{encoder::Encoder, fleets::FleetMetrics, process::ProcessMetrics};

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// The metrics of each fleet, by the fleet's UID.
    fleets: Arc<Mutex<BTreeMap<String, FleetMetrics>>>,
    pub process: Arc<Mutex<ProcessMetrics>>,
}

impl Metrics {
    pub fn record(&self, fleet: &CelldFleet, report: &Report) {
        self.fleets.lock().entry(fleet.uid().to_owned()).or_default().update(fleet, report);
    }

    pub fn record_load(&self, uid: &str, load: Option<FleetLoad>) {
        if let Some(metrics) = self.fleets.lock().get_mut(uid) {
            metrics.update_load(load);
        }
    }

    pub fn record_repair(&self, uid: &str, repair: RepairKind) {
        self.fleets.lock().entry(uid.to_owned()).and_modify(|metrics| metrics.count_repair(repair));
    }

    pub fn record_shadow_results(&self, uid: &str, results: &[ShadowStatus]) {
        self.fleets.lock().entry(uid.to_owned()).and_modify(|metrics| metrics.count_shadow_results(results));
    }

    pub fn forget(&self, uid: &str) {
        self.fleets.lock().remove(uid);
    }

    pub fn encode(&self) -> String {
        let mut registry = Registry::with_prefix("celld");
        registry.register_collector(Box::new(self.clone()));
        let mut output = String::new();
        // Writing to a string does not fail.
        let _ = text::encode(&mut output, &registry);
        output
    }
}

/// Returns the name, the type and the help text of every metric, in the format that Prometheus scrapes.
pub fn describe_metrics() -> String {
    Metrics::default().encode()
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut encoder = Encoder(encoder);
        fleets::encode(&mut encoder, &self.fleets.lock().values().collect::<Vec<_>>())?;
        self.process.lock().encode(&mut encoder)
    }
}
