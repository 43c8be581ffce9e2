//! Checks the parameters in `spec.capacity`.

use celld_sdk::api::fleet::FleetSpec;

use crate::{
    placement::EMPTY_ZONE,
    report::{Report, Rule},
};

const BOUNDS: Rule = Rule("capacity.bounds", "minReplicas is above maxReplicas", "lower the one or raise the other");
const THRESHOLDS: Rule = Rule(
    "capacity.thresholds",
    "a low threshold reaches its high threshold",
    "keep cpuLowMillicores under cpuHighMillicores and memoryLowMiB under memoryHighMiB",
);
const WINDOWS: Rule = Rule(
    "capacity.windows",
    "every sample would be ignored",
    "keep minWindowSeconds within maxWindowSeconds and sampleIntervalSeconds within maxAgeSeconds",
);

pub fn check(report: &mut Report, spec: &FleetSpec) {
    let Some(policy) = &spec.capacity else { return };
    for (name, value, range) in [
        ("minReplicas", policy.min_replicas, 1..=100),
        ("maxReplicas", policy.max_replicas, 1..=100),
        ("scaleOutStep", policy.scale_out_step, 1..=10),
        ("sampleIntervalSeconds", policy.sample_interval_seconds, 5..=300),
        ("maxAgeSeconds", policy.max_age_seconds, 10..=600),
        ("minWindowSeconds", policy.min_window_seconds, 1..=60),
        ("maxWindowSeconds", policy.max_window_seconds, 5..=300),
        ("minSamples", policy.min_samples, 2..=100),
        ("scaleOutStabilizationSeconds", policy.scale_out_stabilization_seconds, 10..=3600),
        ("scaleInStabilizationSeconds", policy.scale_in_stabilization_seconds, 60..=86400),
        ("scaleOutCooldownSeconds", policy.scale_out_cooldown_seconds, 30..=86400),
        ("scaleInCooldownSeconds", policy.scale_in_cooldown_seconds, 60..=86400),
        ("provisioningTimeoutSeconds", policy.provisioning_timeout_seconds, 60..=86400),
        ("redistributionObservationSeconds", policy.redistribution_observation_seconds, 30..=3600),
        ("cpuHighMillicores", policy.cpu_high_millicores, 1..=1_000_000),
        ("cpuLowMillicores", policy.cpu_low_millicores, 1..=1_000_000),
        ("memoryHighMiB", policy.memory_high_mib, 1..=1_048_576),
        ("memoryLowMiB", policy.memory_low_mib, 1..=1_048_576),
    ] {
        report.range(&format!("spec.capacity.{name}"), Some(value), range);
    }
    report.require(policy.min_replicas <= policy.max_replicas, "spec.capacity.minReplicas", &BOUNDS);
    report.require(policy.min_replicas >= spec.placement.az_count, "spec.capacity.minReplicas", &EMPTY_ZONE);
    let ordered =
        policy.cpu_low_millicores < policy.cpu_high_millicores && policy.memory_low_mib < policy.memory_high_mib;
    report.require(ordered, "spec.capacity", &THRESHOLDS);
    let reachable = policy.min_window_seconds <= policy.max_window_seconds
        && policy.sample_interval_seconds <= policy.max_age_seconds;
    report.require(reachable, "spec.capacity", &WINDOWS);
}
