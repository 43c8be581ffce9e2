//! Defines the metrics of the operator itself and of its plugins, which every replica exports.

use std::{collections::BTreeMap, fmt, sync::Arc};

use celld_catalog::{CallStats, Catalog, Totals};
use jiff::Timestamp;
use prometheus_client::{encoding::NoLabelSet, metrics::MetricType};

use super::encoder::{Encoder, Labels};

#[derive(Debug, Default)]
#[allow(clippy::struct_excessive_bools)]
pub struct ProcessMetrics {
    pub is_leader: bool,
    pub is_halted: bool,
    /// Maps each CRD to true if it is installed and current.
    pub crds: BTreeMap<String, bool>,
    /// Counts the webhook's reviews by their result.
    pub reviews: BTreeMap<&'static str, u64>,
    pub certificate_expiry: Option<Timestamp>,
    is_rejected: bool,
    is_unsaved: bool,
    /// Each plugin's meter, and a flag that is true if the plugin is loaded.
    plugins: BTreeMap<String, (Arc<CallStats>, bool)>,
}

type Counter = (&'static str, &'static str, fn(&Totals) -> u64);

const COUNTERS: [Counter; 4] = [
    ("plugin_calls", "Calls, by plugin and role.", |totals| totals.calls),
    ("plugin_failures", "Calls that gave no answer, by plugin and role.", |totals| totals.failures),
    ("plugin_guard_refusals", "Answers that the guard refused, by plugin and role.", |totals| totals.refusals),
    ("plugin_fuel", "WebAssembly instructions that calls ran, roughly, by plugin and role.", |totals| totals.fuel),
];

impl ProcessMetrics {
    pub fn set_configuration(&mut self, catalog: &Catalog, is_rejected: bool, is_saved: bool) {
        let has_failed = |name: &str| catalog.failures().any(|(failed, _)| failed == name);
        self.plugins = catalog
            .policies()
            .map(|policy| (policy.name.clone(), (policy.call_stats.clone(), !has_failed(&policy.name))))
            .collect();
        self.is_rejected = is_rejected;
        self.is_unsaved = !is_saved;
    }

    pub(super) fn encode(&self, encoder: &mut Encoder<'_>) -> fmt::Result {
        for (name, help, value) in [
            ("leader", "1 if this replica leads.", self.is_leader),
            ("configuration_rejected", "1 if the latest configuration was rejected.", self.is_rejected),
            ("configuration_unsaved", "1 if the active configuration could not be saved.", self.is_unsaved),
            ("rollout_halted", "1 if a fleet that has stalled halts the rollout.", self.is_halted),
        ] {
            encoder.gauge(&format!("operator_{name}"), help, [(Labels::new(), value.into())])?;
        }
        let label = |name, value: &str| vec![(name, value.to_owned())];
        encoder.gauge(
            "operator_crd_current",
            "1 for each crd that is installed and has every field.",
            self.crds.iter().map(|(name, is_current)| (label("crd", name), (*is_current).into())),
        )?;
        encoder.counter(
            "webhook_reviews",
            "Admission reviews, by result: allowed or refused.",
            self.reviews.iter().map(|(result, count)| (label("result", result), *count)),
        )?;
        let expiry = self.certificate_expiry.map(|time| (Labels::new(), time.as_second()));
        encoder.gauge(
            "webhook_certificate_expiry_timestamp_seconds",
            "When the self-managed certificate expires.",
            expiry,
        )?;

        encoder.gauge(
            "plugin_loaded",
            "1 for each plugin of the active configuration that is loaded.",
            self.plugins.iter().map(|(name, (_, is_loaded))| (label("plugin", name), (*is_loaded).into())),
        )?;
        let by_role = self.plugins.iter().flat_map(|(name, (call_stats, _))| {
            call_stats
                .read()
                .into_iter()
                .map(|(role, totals)| (vec![("plugin", name.clone()), ("role", role.to_string())], totals))
        });
        let by_role: Vec<_> = by_role.collect();
        for (name, help, value) in COUNTERS {
            encoder.counter(name, help, by_role.iter().map(|(labels, totals)| (labels.clone(), value(totals))))?;
        }
        let mut family = encoder.0.encode_descriptor(
            "plugin_call_duration_seconds",
            "The time of a call, by plugin and role.",
            None,
            MetricType::Histogram,
        )?;
        by_role.iter().try_for_each(|(labels, totals)| {
            let buckets: Vec<_> = CallStats::BUCKETS.into_iter().zip(totals.buckets).collect();
            family.encode_family(labels)?.encode_histogram::<NoLabelSet>(
                totals.time.as_secs_f64(),
                totals.calls,
                &buckets,
                None,
            )
        })
    }
}
