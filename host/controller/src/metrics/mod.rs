//! The latest readings, and their page for Prometheus.

mod fleets;
mod process;

use std::{collections::BTreeMap, fmt, sync::Arc};

use celld_api::{CelldFleet, fleet::ShadowStatus};
use celld_decide::Report;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

use self::fleets::Reading;
use self::process::Process;

type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// By the fleet's UID.
    fleets: Arc<Mutex<BTreeMap<String, Reading>>>,
    pub process: Arc<Mutex<Process>>,
}

impl Metrics {
    pub fn record(&self, fleet: &CelldFleet, report: &Report) {
        self.fleets.lock().entry(fleet.uid().to_owned()).or_default().update(fleet, report);
    }

    pub fn record_repair(&self, uid: &str, repair: &'static str) {
        self.fleets.lock().entry(uid.to_owned()).and_modify(|reading| reading.count_repair(repair));
    }

    pub fn record_shadow_results(&self, uid: &str, results: &[ShadowStatus]) {
        self.fleets.lock().entry(uid.to_owned()).and_modify(|reading| reading.count_shadow_results(results));
    }

    pub fn forget(&self, uid: &str) {
        self.fleets.lock().remove(uid);
    }

    pub fn encode(&self) -> String {
        let mut registry = Registry::with_prefix("celld");
        registry.register_collector(Box::new(self.clone()));
        let mut page = String::new();
        // Writing to a string does not fail.
        let _ = text::encode(&mut page, &registry);
        page
    }
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut page = Page(encoder);
        fleets::encode(&mut page, &self.fleets.lock().values().collect::<Vec<_>>())?;
        self.process.lock().encode(&mut page)
    }
}

struct Page<'a>(DescriptorEncoder<'a>);

impl Page<'_> {
    fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, i64)>) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Gauge)?;
        series.into_iter().try_for_each(|(labels, value)| {
            if labels.is_empty() {
                family.encode_gauge(&value)
            } else {
                family.encode_family(&labels)?.encode_gauge(&value)
            }
        })
    }

    fn counter(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, u64)>) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        series.into_iter().try_for_each(|(labels, value)| {
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&value, None)
        })
    }
}
