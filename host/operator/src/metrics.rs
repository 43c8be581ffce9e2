//! The Prometheus gauges of each fleet, and of the configuration.

use std::{collections::BTreeMap, fmt, sync::Arc};

use celld_api::{
    CelldFleet,
    fleet::{FleetStatus, RolloutState, ShadowState, ShadowStatus},
};
use celld_catalog::Catalog;
use celld_decide::Report;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, text},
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
    is_halted: bool,
    /// Whether each plugin is loaded.
    plugins: BTreeMap<String, bool>,
}

#[derive(Debug)]
struct Reading {
    labels: [(&'static str, String); 2],
    status: FleetStatus,
    operation_bytes: usize,
    /// How many trials of each role's candidate have differed or failed.
    dissents: BTreeMap<String, u64>,
}

type Gauge = (&'static str, &'static str, fn(&Reading) -> i64);

const GAUGES: [Gauge; 12] = [
    ("rollout_pending", "1 if the fleet has a change of policy to take or finish.", |r| {
        (r.rollout() != RolloutState::Current).into()
    }),
    ("rollout_stalled", "1 if the fleet has missed the progress deadline.", |r| {
        (r.rollout() == RolloutState::Stalled).into()
    }),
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

impl Reading {
    fn rollout(&self) -> RolloutState {
        self.status.rollout.as_ref().map(|rollout| rollout.state).unwrap_or_default()
    }

    fn shadows(&self) -> impl Iterator<Item = (Vec<(&'static str, String)>, &ShadowStatus)> {
        let labels = |shadow: &ShadowStatus| {
            [self.labels.clone(), [("role", shadow.role.clone()), ("plugin", shadow.name.clone())]].concat()
        };
        self.status.shadows.iter().map(move |shadow| (labels(shadow), shadow))
    }
}

fn dissents(shadow: &ShadowStatus) -> bool {
    matches!(shadow.state, ShadowState::Disagrees | ShadowState::Failed)
}

fn blocked_age(reading: &Reading) -> i64 {
    let since = reading.status.blocked_since.as_ref().and_then(|since| since.parse::<Timestamp>().ok());
    since.map_or(0, |since| Timestamp::now().duration_since(since).as_secs().max(0))
}

impl Metrics {
    pub fn record(&self, fleet: &CelldFleet, report: &Report) {
        let labels = [("namespace", fleet.namespace().to_owned()), ("fleet", fleet.name().to_owned())];
        let status =
            FleetStatus { conditions: Vec::new(), policies: Vec::new(), application: None, ..report.status.clone() };
        let mut fleets = self.fleets.lock();
        let dissents = fleets.remove(fleet.uid()).map(|old| old.dissents).unwrap_or_default();
        fleets.insert(
            fleet.uid().to_owned(),
            Reading { labels, status, operation_bytes: report.operation_bytes, dissents },
        );
    }

    pub fn record_trial(&self, uid: &str, results: &[ShadowStatus]) {
        if let Some(reading) = self.fleets.lock().get_mut(uid) {
            for shadow in results {
                *reading.dissents.entry(shadow.role.clone()).or_default() += u64::from(dissents(shadow));
            }
        }
    }

    pub fn record_halt(&self, is_halted: bool) {
        self.configuration.lock().is_halted = is_halted;
    }

    pub fn record_configuration(&self, catalog: &Catalog, is_rejected: bool, is_saved: bool) {
        let named = catalog.policies().map(|policy| (policy.name.clone(), true));
        let plugins = named.chain(catalog.failures().map(|(name, _)| (name.to_owned(), false))).collect();
        let mut configuration = self.configuration.lock();
        *configuration = Configuration { is_rejected, is_unsaved: !is_saved, plugins, ..*configuration };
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
        let shadows = || {
            readings
                .values()
                .flat_map(|reading| reading.shadows().map(move |(labels, shadow)| (labels, shadow, reading)))
        };
        let help = "1 if a candidate's latest trial differed from the plugins in force, or failed.";
        let mut family = encoder.encode_descriptor("fleet_shadow_disagreeing", help, None, MetricType::Gauge)?;
        for (labels, shadow, _) in shadows() {
            family.encode_family(&labels)?.encode_gauge(&i64::from(dissents(shadow)))?;
        }
        let mut family =
            encoder.encode_descriptor("fleet_shadow_disagreements", "Trials that did.", None, MetricType::Counter)?;
        for (labels, shadow, reading) in shadows() {
            let count = reading.dissents.get(&shadow.role).copied().unwrap_or_default();
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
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
            ("operator_rollout_halted", "1 if a fleet that has stalled halts the rollout.", self.is_halted),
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
