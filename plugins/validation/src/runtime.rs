//! Checks the resources, environment, annotations and shutdown of each member.

use celld_sdk::api::{
    env,
    fleet::{Execution, FleetSpec, Lifecycle},
    names,
};

use crate::{
    report::{Report, Rule},
    syntax,
};

pub const BELOW_REQUEST: Rule = Rule(
    "limit.belowRequest",
    "the limit {limit} is below the request {request}",
    "raise the limit or lower the request",
);
const ABOVE_DEFAULT_LIMIT: Rule = Rule(
    "request.aboveDefaultLimit",
    "the request {request} is above the default limit of {limit}",
    "set {resource}Limit to {request} or more",
);
const BELOW_DEFAULT_REQUEST: Rule = Rule(
    "limit.belowDefaultRequest",
    "the limit {limit} is below the default request of {request}",
    "set {resource}Request to {limit} or less",
);
const SHORT_GRACE: Rule = Rule(
    "lifecycle.shortGrace",
    "the grace period could cut the shutdown short",
    "set terminationGraceSeconds to {needed} or more",
);
const RESERVED_VARIABLE: Rule = Rule(
    "env.reserved",
    "the operator reserves {name}",
    "remove it, and use execution, lifecycle, telemetry or export where they cover it",
);
const ONE_SOURCE: Rule = Rule("env.source", "the variable needs one source", "set either value or secretKeyRef");
pub const RESERVED_ANNOTATION: Rule = Rule("annotation.reserved", "the annotation {key} is reserved", "remove it");

/// The kubelet needs this much time in addition to celld's own shutdown.
const GRACE_MARGIN_SECONDS: i64 = 5;

pub fn check(report: &mut Report, spec: &FleetSpec) {
    if let Some(execution) = &spec.execution {
        let Execution { cpu_request, cpu_limit, memory_request, memory_limit, .. } = execution;
        check_resource(report, "cpu", cpu_request.as_deref(), cpu_limit.as_deref(), Execution::CPU_REQUEST, None);
        check_resource(
            report,
            "memory",
            memory_request.as_deref(),
            memory_limit.as_deref(),
            Execution::MEMORY_REQUEST,
            Some(Execution::MEMORY_LIMIT),
        );
        report.range("spec.execution.maxResidentCells", execution.max_resident_cells, 1..=1_000_000);
        report.range("spec.execution.idleEvictSeconds", execution.idle_evict_seconds, 1..=86400);
    }
    if let Some(lifecycle) = &spec.lifecycle {
        check_lifecycle(report, lifecycle);
    }
    check_env(report, spec);
    check_pod_metadata(report, spec);
}

fn check_resource(
    report: &mut Report,
    resource: &str,
    given_request: Option<&str>,
    given_limit: Option<&str>,
    default_request: &str,
    default_limit: Option<&str>,
) {
    let [request_field, limit_field] = ["Request", "Limit"].map(|end| format!("spec.execution.{resource}{end}"));
    let request = given_request.unwrap_or(default_request);
    let requested = report.quantity(&request_field, request);
    let Some(limit) = given_limit.or(default_limit) else { return };
    if requested.zip(report.quantity(&limit_field, limit)).is_some_and(|(request, limit)| limit < request) {
        let (field, rule) = match (given_request, given_limit) {
            (Some(_), None) => (request_field, ABOVE_DEFAULT_LIMIT),
            (None, _) => (limit_field, BELOW_DEFAULT_REQUEST),
            (Some(_), Some(_)) => (limit_field, BELOW_REQUEST),
        };
        report.error(&field, &rule, &[("resource", resource), ("request", request), ("limit", limit)]);
    }
}

fn check_lifecycle(report: &mut Report, lifecycle: &Lifecycle) {
    let field = "spec.lifecycle.terminationGraceSeconds";
    report.range("spec.lifecycle.shutdownSeconds", lifecycle.shutdown_seconds, 1..=3600);
    report.range("spec.lifecycle.leaseSeconds", lifecycle.lease_seconds, 5..=60);
    report.range(field, lifecycle.termination_grace_seconds, 6..=3605);
    let needed = i64::from(lifecycle.shutdown_seconds.unwrap_or(Lifecycle::SHUTDOWN_SECONDS)) + GRACE_MARGIN_SECONDS;
    if needed > lifecycle.termination_grace_seconds.unwrap_or(Lifecycle::TERMINATION_GRACE_SECONDS).into() {
        report.error(field, &SHORT_GRACE, &[("needed", &needed.to_string())]);
    }
}

fn check_env(report: &mut Report, spec: &FleetSpec) {
    report.unique_list("spec.env", &spec.env.iter().map(|variable| &variable.name).collect::<Vec<_>>(), 0..=32);
    for (index, variable) in spec.env.iter().enumerate() {
        let field = format!("spec.env[{index}]");
        report.syntax(&format!("{field}.name"), &variable.name, &syntax::ENV_NAME);
        if env::is_reserved(&variable.name) {
            report.error(&format!("{field}.name"), &RESERVED_VARIABLE, &[("name", &variable.name)]);
        }
        match (&variable.value, &variable.secret_key_ref) {
            (Some(value), None) => report.length(&format!("{field}.value"), value, 4096),
            (None, Some(secret)) => report.secret(&format!("{field}.secretKeyRef"), &secret.name, &secret.key),
            _ => report.error(&field, &ONE_SOURCE, &[]),
        }
    }
}

fn check_pod_metadata(report: &mut Report, spec: &FleetSpec) {
    report.labels("spec.podLabels", &spec.pod_labels);
    for (index, secret) in spec.image_pull_secrets.iter().enumerate() {
        report.syntax(&format!("spec.imagePullSecrets[{index}].name"), &secret.name, &syntax::SUBDOMAIN);
    }
    report.count("spec.podAnnotations", spec.pod_annotations.len(), 0..=32);
    for (key, value) in &spec.pod_annotations {
        let field = format!("spec.podAnnotations[{key}]");
        report.syntax(&field, key, &syntax::QUALIFIED_NAME);
        report.length(&field, value, 4096);
        if key.starts_with(names::PREFIX) || key == names::ISTIO_NATIVE_SIDECAR || key == names::ISTIO_EXCLUDED_RANGES {
            report.error(&field, &RESERVED_ANNOTATION, &[("key", key)]);
        }
    }
    if let Some(token) = spec.maintenance.as_ref().and_then(|maintenance| maintenance.restart_token.as_ref()) {
        report.length("spec.maintenance.restartToken", token, 128);
    }
    let control_plane = spec.mesh.as_ref().and_then(|mesh| mesh.istio.control_plane_namespace.as_ref());
    report.optional("spec.mesh.istio.controlPlaneNamespace", control_plane, &syntax::DNS_LABEL);
}
