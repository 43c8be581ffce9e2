//! Finds the entries of `spec.env` with which celld refuses to start.

use celld_sdk::{api::fleet::FleetSpec, validation::Severity};

use crate::{
    image::Image,
    report::{Report, Rule},
};

const RETIRED_VARIABLE: Rule = Rule(
    "env.retired",
    "current builds of celld refuse to start while {name} is set",
    "remove it, unless the fleet runs a build that still reads it",
);
const UNREADABLE_VALUE: Rule =
    Rule("env.unreadable", "celld refuses to start while {name} is \"{value}\"", "use {form}");

/// This version of celld, and every later one, refuses all the retired variables.
const RETIRED_SINCE: [u32; 3] = [0, 6, 1];

/// The variables that celld has removed, other than those that `spec.env` may not set anyway. Every `CELLD_VAR_*`
/// variable has been removed too.
const RETIRED: [&str; 18] = [
    "CELLD_AI_BINDING",
    "CELLD_AI_URL",
    "CELLD_CLOUD_RESTART_ON_DEPLOY",
    "CELLD_DRAIN_TOKEN_WAIT_MS",
    "CELLD_EVICTIONS",
    "CELLD_LOG_BUNDLE",
    "CELLD_LOG_CAPTURE_WORKERS",
    "CELLD_LOG_GROUP_COMMIT_MS",
    "CELLD_MAX_LOADED_WORKERS",
    "CELLD_OUTPUT_GATE",
    "CELLD_PACED_HANDOFF",
    "CELLD_PRESENCE_SHADOW",
    "CELLD_QUEUE_PRODUCER_GROUP_MS",
    "CELLD_REBALANCE_BATCH_CELLS",
    "CELLD_SHUTDOWN_DRAIN_MS",
    "CELLD_STORAGE_PROBE",
    "CELLD_VARS_FILE",
    "CELLD_WORKER_LOADER",
];

/// These variables take 0 or 1.
const SWITCHES: [&str; 4] = ["CELLD_CLOUD", "CELLD_LTX_COMPACTION", "CELLD_LTX_PAGED", "CELLD_TRUST_FORWARDED_HEADERS"];

/// These variables take a whole number above zero.
const POSITIVE_NUMBERS: [&str; 21] = [
    "CELLD_ACTIVATIONS",
    "CELLD_DEPLOY_POLL_S",
    "CELLD_FETCH_TIMEOUT_S",
    "CELLD_HANDLER_BUDGET_S",
    "CELLD_LOG_PIPELINE",
    "CELLD_LTX_COMPACTIONS",
    "CELLD_LTX_COMPACTION_MIN_TXIDS",
    "CELLD_LTX_DURABILITY_TIMEOUT_SECS",
    "CELLD_MAX_ASSET_FILE_BYTES",
    "CELLD_MAX_CELL_REQUESTS",
    "CELLD_MAX_OUTBOUND_WEBSOCKETS",
    "CELLD_MAX_REQUESTS",
    "CELLD_MAX_REQUEST_BODY_BYTES",
    "CELLD_MAX_STATELESS_ISOLATES",
    "CELLD_OPERATION_DEADLINE_MS",
    "CELLD_PLACEMENT_WEIGHT",
    "CELLD_RECOVERY_RETRIES",
    "CELLD_RECOVERY_RETRY_MS",
    "CELLD_RELEASES",
    "CELLD_V8_HEAP_LIMIT_MB",
    "CELLD_WAKER_TICK_MS",
];

/// These variables take a whole number, which may be zero.
const NUMBERS: [&str; 13] = [
    "CELLD_ADMISSION_WAIT_MS",
    "CELLD_ALARM_RESIDENT_MS",
    "CELLD_ASSET_CACHE_BYTES",
    "CELLD_DEPLOY_MAX_AGE_S",
    "CELLD_LOCAL_CACHE_MAX_BYTES",
    "CELLD_LOG_HEDGE_MS",
    "CELLD_LOG_WINDOW",
    "CELLD_LOG_WINDOW_BYTES",
    "CELLD_LTX_RETENTION_SECS",
    "CELLD_LTX_TRUNCATE_PAGES",
    "CELLD_MAX_RSS_MB",
    "CELLD_READY_FLEET_GATE_MS",
    "CELLD_REBALANCE_INTERVAL_MS",
];

pub fn check(report: &mut Report, spec: &FleetSpec) {
    let version = spec.runtime_image.as_deref().and_then(|image| Image::parse(image).version());
    let retired_severity = if version >= Some(RETIRED_SINCE) { Severity::Error } else { Severity::Warning };
    for (index, variable) in spec.env.iter().enumerate() {
        let name = variable.name.as_str();
        if RETIRED.contains(&name) || name.starts_with("CELLD_VAR_") {
            report.add(retired_severity, &format!("spec.env[{index}].name"), &RETIRED_VARIABLE, &[("name", name)]);
        }
        // Kubernetes replaces `$(NAME)`, so such a value is not the one that celld reads.
        if let Some(value) = variable.value.as_deref().filter(|value| !value.contains("$("))
            && let Some(form) = unmet_form(name, value)
        {
            let params = [("name", name), ("value", value), ("form", form)];
            report.error(&format!("spec.env[{index}].value"), &UNREADABLE_VALUE, &params);
        }
    }
}

/// Returns the form that the variable's value must have, if it does not have it.
fn unmet_form(name: &str, value: &str) -> Option<&'static str> {
    let number = value.parse::<u64>().ok();
    let (is_met, form) = match name {
        "CELLD_LOG_TRANSPORT" => (matches!(value, "http" | "stream"), "http or stream"),
        "CELLD_PRESSURE_OWNERSHIP" => (matches!(value, "release" | "sticky"), "release or sticky"),
        _ if SWITCHES.contains(&name) => (matches!(value, "0" | "1"), "0 or 1"),
        _ if POSITIVE_NUMBERS.contains(&name) => (number > Some(0), "a whole number above zero, with no unit"),
        _ if NUMBERS.contains(&name) => (number.is_some(), "a whole number, with no unit"),
        _ => return None,
    };
    if is_met { None } else { Some(form) }
}
