//! Makes a case from the record of a plugin call, and runs a case whose input was recorded.

use std::collections::BTreeMap;

use celld_api::CelldFleet;
use celld_catalog::{BUILTIN, Policies};
use celld_model::PolicyError;
use celld_policy::{
    call,
    capacity::CapacityRequest,
    record::{Exchange, Record, Recorder},
};
use celld_sandbox::{
    Role, render,
    validation::{self, Finding, Severity},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{capacity, file::Case, healing};

/// Returns the content of a file with one case, which has the record's input and expects the record's answer.
pub fn from_record(record: &Record) -> Value {
    let exchange = &record.exchange;
    let role = exchange.role();
    let answered = match exchange {
        Exchange::Capacity { answer: Some(decision), .. } => {
            let (verdict, count) = capacity::verdict_name_and_count(decision.verdict);
            json!({"verdict": verdict, "count": count, "reason": decision.reason})
        }
        Exchange::Healing { answer: Some(decision), .. } => {
            let described = healing::describe(decision);
            ["verdict", "member", "until", "reason"].into_iter().map(|key| (key, described[key].clone())).collect()
        }
        Exchange::Validation { answer: Some(findings), .. } => describe_findings(findings),
        Exchange::Render { input, answer: Some(documents) } => serde_json::from_str(&input.fleet)
            .map(|fleet| describe_objects(&fleet, documents, false))
            .unwrap_or_default(),
        _ => json!({"error": record.error}),
    };
    let expected = match &record.guard.refused {
        Some(broken_rule) if role != Role::Render => json!({"refused": broken_rule}),
        _ => answered,
    };
    let mut input = json!(exchange)["input"].take();
    let settings = serde_json::from_str::<Value>(exchange.settings()).ok();
    input["settings"] = "".into();
    let name = format!("{}/{} at {:.0}", record.namespace, record.name, record.time);
    let is_builtin = record.plugin == BUILTIN && matches!(role, Role::Capacity | Role::Healing);
    json!({
        "role": role.to_string(),
        "plugin": if is_builtin { json!({"builtin": role.to_string()}) } else { json!({}) },
        "cases": [{"name": name, "settings": settings, "input": input, "expect": expected}],
    })
}

pub fn run(case: &Case, exchange: &Exchange, policies: &Policies) -> Result<Value, PolicyError> {
    let bound = policies.by_role().filter(|(role, _)| *role == case.role).last();
    let policy = bound.map_or(&policies.baseline, |(_, policy)| policy);
    let settings = policy.settings.clone();
    match exchange.clone() {
        Exchange::Render { input, .. } => call(policy, &render::Input { settings, ..input }, &mut Recorder::disabled())
            .map(|documents| describe_objects(&case.fleet, &documents, true)),
        Exchange::Validation { input, .. } => {
            call(policy, &validation::Input { settings, ..input }, &mut Recorder::disabled())
                .map(|found| describe_findings(&found))
        }
        Exchange::Healing { input, .. } => {
            celld_policy::healing::call_healing(policy, &case.fleet, input, None, &mut Recorder::disabled())
                .map(|decision| healing::describe(&decision))
        }
        Exchange::Capacity { input, .. } => {
            let request = CapacityRequest {
                fleet: &case.fleet,
                now: Timestamp::from_millisecond(input.now).unwrap_or_default(),
                applied: input.applied.cast_signed(),
                samples: input.samples,
                signals: input.signals,
                state: input.state,
                last_action: input.last_action,
                interrupted: input.interrupted,
                scale_in: case.spec.automatic_scale_in,
                extra: input.extra,
            };
            celld_policy::capacity::call_capacity(policy, request, &mut Recorder::disabled()).map(capacity::describe)
        }
    }
}

fn describe_objects(fleet: &CelldFleet, documents: &[String], with_pod: bool) -> Value {
    match celld_guard::objects_of(fleet, documents) {
        Ok(objects) => {
            let objects: Value = objects.into_iter().map(|(part, object)| (part.key(), object)).collect();
            if with_pod {
                json!({"pod": objects["workload"]["spec"]["template"], "objects": objects})
            } else {
                json!({"objects": objects})
            }
        }
        Err(violation) => json!({"refused": violation.rule.to_string(), "error": violation.to_string()}),
    }
}

fn describe_findings(findings: &[Finding]) -> Value {
    let describe = |Finding { severity, field, key, params, message, remedy }: &Finding| {
        let severity = if *severity == Severity::Error { "error" } else { "warning" };
        let params: BTreeMap<_, _> = params.iter().cloned().collect();
        json!({"severity": severity, "field": field, "key": key, "params": params, "message": message, "remedy": remedy})
    };
    let valid = findings.iter().all(|finding| finding.severity != Severity::Error);
    json!({"valid": valid, "findings": findings.iter().map(describe).collect::<Vec<_>>()})
}
