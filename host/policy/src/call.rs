//! Calls one plugin, and turns each kind of failure into a `PolicyError`.

use celld_api::CelldFleet;
use celld_catalog::{LoadFailure, Policy};
use celld_model::{PolicyError, Violation};
use celld_sandbox::{Call, Level, Role};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::record::{Input, Recorder};

/// Calls a plugin once, and logs what the plugin logged. The guard has not yet checked the answer. This blocks.
pub fn call<I: Input>(policy: &Policy, input: &I, recorder: &mut Recorder) -> Result<I::Answer, PolicyError> {
    let plugin = policy.name.as_str();
    let role = I::ROLE;
    let unavailable =
        |failure: &LoadFailure| PolicyError::Unavailable { plugin: plugin.to_owned(), reason: failure.to_string() };
    let loaded = policy.loaded.as_ref().map_err(unavailable)?;
    let start = std::time::Instant::now();
    let Call { answer, log, fuel, .. } = input.call_plugin(&loaded.plugin);
    policy.call_stats.called(role, start.elapsed(), fuel, answer.is_err());
    for (level, line) in &log.lines {
        match level {
            Level::Debug => tracing::debug!(plugin, "{line}"),
            Level::Info => tracing::info!(plugin, "{line}"),
            Level::Warn => tracing::warn!(plugin, "{line}"),
            Level::Error => tracing::error!(plugin, "{line}"),
        }
    }
    if log.dropped > 0 {
        let limit = loaded.plugin.limits().log;
        tracing::warn!(
            plugin,
            "dropped {} lines past the log limit of {limit}; log less, or raise limits.log",
            log.dropped
        );
    }
    tracing::debug!(plugin, %role, fuel, "called");
    recorder.record_call(plugin, loaded.digest, input, &answer, log);
    Ok(answer?)
}

/// Records that the guard has refused an answer, and returns the error.
pub fn refusal(policy: &Policy, role: Role, violation: Violation, recorder: &mut Recorder) -> PolicyError {
    let error = PolicyError::Refused { plugin: policy.name.clone(), violation };
    recorder.record_refusal(role, &error);
    error
}

/// Returns the fleet as render, capacity and healing plugins see it. It has only the fields that change when a person
/// changes them.
pub fn fleet_json(fleet: &CelldFleet) -> String {
    let ObjectMeta { name, namespace, uid, labels, mut annotations, .. } = fleet.metadata.clone();
    // This annotation is a copy of the whole spec, so it would make every edit look like a change of annotations.
    if let Some(annotations) = &mut annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    let annotations = annotations.filter(|annotations| !annotations.is_empty());
    let metadata = ObjectMeta { name, namespace, uid, labels, annotations, ..Default::default() };
    serde_json::to_string(&CelldFleet { metadata, spec: fleet.spec.clone(), status: None }).unwrap_or_default()
}

/// Returns when to call a plugin that asks to be called at `asked`, in Unix milliseconds. The result is at least five
/// seconds from now, so that a plugin cannot keep the operator busy.
pub fn wake_time(now: jiff::Timestamp, asked: i64) -> jiff::Timestamp {
    let soonest = now + jiff::SignedDuration::from_secs(5);
    jiff::Timestamp::from_millisecond(asked.max(soonest.as_millisecond())).unwrap_or(jiff::Timestamp::MAX)
}
