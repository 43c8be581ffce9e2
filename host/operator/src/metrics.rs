//! The Prometheus gauges of each fleet, and of the configuration.

use std::{collections::BTreeMap, fmt, sync::Arc};

use celld_api::{CelldFleet, fleet::FleetStatus};
use celld_catalog::Catalog;
use celld_decide::Report;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    metrics::MetricType,
    registry::Registry,
};

/// The latest readings.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// By the fleet's UID.
    fleets: Arc<Mutex<BTreeMap<String, Reading>>>,
    configuration: Arc<Mutex<Configuration>>,
}

#[derive(Debug, Default)]
struct Configuration {
    is_rejected: bool,
    is_unsaved: bool,
    /// Whether each plugin is loaded.
    plugins: BTreeMap<String, bool>,
}

#[derive(Debug)]
struct Reading {
    labels: [(&'static str, String); 2],
    status: FleetStatus,
    operation_bytes: usize,
}

type Gauge = (&'static str, &'static str, fn(&Reading) -> i64);

const GAUGES: [Gauge; 10] = [
    ("desired_replicas", "Members that the fleet is moving toward.", |r| r.status.desired_replicas.into()),
    ("applied_replicas", "The count on the workload.", |r| r.status.applied_replicas.into()),
    ("observed_replicas", "Pods that have not finished.", |r| r.status.observed_replicas.into()),
    ("ready_replicas", "Members that are Ready.", |r| r.status.ready_replicas.into()),
    ("joining_replicas", "Pods that are neither Ready nor terminating.", |r| r.status.joining_replicas.into()),
    ("terminating_replicas", "Pods that are being deleted.", |r| r.status.terminating_replicas.into()),
    ("replica_observation_valid", "1 if all Pods were seen.", |r| r.status.replica_observation_valid.into()),
    ("blocked", "1 if the fleet is blocked.", |r| r.status.blocked_since.is_some().into()),
    ("blocked_age_seconds", "How long the fleet has been blocked.", blocked_age),
    ("operation_bytes", "The size of the stored capacity history.", |r| {
        r.operation_bytes.try_into().unwrap_or(i64::MAX)
    }),
];

fn blocked_age(reading: &Reading) -> i64 {
    let since = reading.status.blocked_since.as_ref().and_then(|since| since.parse::<Timestamp>().ok());
    since.map_or(0, |since| Timestamp::now().duration_since(since).as_secs().max(0))
}

impl Metrics {
    pub fn record(&self, fleet: &CelldFleet, report: &Report) {
        let labels = [("namespace", fleet.namespace().to_owned()), ("fleet", fleet.name().to_owned())];
        let status =
            FleetStatus { conditions: Vec::new(), policies: Vec::new(), application: None, ..report.status.clone() };
        self.fleets
            .lock()
            .insert(fleet.uid().to_owned(), Reading { labels, status, operation_bytes: report.operation_bytes });
    }

    pub fn record_configuration(&self, catalog: &Catalog, is_rejected: bool, is_saved: bool) {
        let named = catalog.policies().map(|policy| (policy.name.clone(), true));
        let plugins = named.chain(catalog.failures().map(|(name, _)| (name.to_owned(), false))).collect();
        *self.configuration.lock() = Configuration { is_rejected, is_unsaved: !is_saved, plugins };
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
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let readings = self.fleets.lock();
        for (name, help, value) in GAUGES {
            let name = format!("fleet_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?;
            for reading in readings.values() {
                family.encode_family(&reading.labels)?.encode_gauge(&value(reading))?;
            }
        }
        self.configuration.lock().encode(&mut encoder)
    }
}

impl Configuration {
    fn encode(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        for (name, help, value) in [
            (
                "operator_configuration_rejected",
                "1 if the named configuration is not the one in force.",
                self.is_rejected,
            ),
            ("operator_configuration_unsaved", "1 if the one in force could not be saved.", self.is_unsaved),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&i64::from(value))?;
        }
        let mut family =
            encoder.encode_descriptor("plugin_loaded", "1 if a plugin in force is loaded.", None, MetricType::Gauge)?;
        self.plugins.iter().try_for_each(|(name, is_loaded)| {
            family.encode_family(&[("plugin", name.as_str())])?.encode_gauge(&i64::from(*is_loaded))
        })
    }
}
