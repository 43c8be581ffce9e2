//! Checks the quotas on the number of previews and on their resource requests. The oldest previews are admitted first.

use celld_sdk::api::{
    Quantity,
    preview::{Amounts, CensusWithTotals, PolicySpec, Totals, Usage},
};

use super::INVALID;
use crate::report::{Report, Rule};

const PER_USER: Rule =
    Rule("quota.perUser", "the user {owner} has reached the limit of {max} previews", "delete one of them");
const PER_WORKSPACE: Rule = Rule(
    "quota.perWorkspace",
    "the workspace {workspace} has reached the limit of {max} previews",
    "delete one of them",
);
const TOTAL: Rule = Rule(
    "quota.total",
    "with this one, the previews would request more {resource} than the quota of {max}",
    "delete another preview",
);

pub fn check(report: &mut Report, policy: &PolicySpec, census: CensusWithTotals) {
    let mut used = census.totals;
    for other in &census.others {
        // A waiting preview that is over a limit itself does not count against the others.
        let mut faults = Report::new("");
        if !other.has_fleet {
            check_limits(&mut faults, policy, &used, other);
        }
        if faults.findings.is_empty() {
            used.add(other, policy);
        }
    }
    check_limits(report, policy, &used, &census.own);
}

pub fn check_policy(report: &mut Report, policy: &PolicySpec) {
    for (name, amounts) in [
        ("quota", &policy.quota),
        ("defaultRequests", &policy.default_requests),
        ("defaultLimits", &policy.default_limits),
    ] {
        for (resource, text) in amounts.iter().flat_map(by_resource) {
            if text.is_some_and(|text| text.parse::<Quantity>().is_err()) {
                let field = format!("spec.{name}.{resource}");
                report.error(&field, &INVALID, &[("field", &field)]);
            }
        }
    }
    let [requests, limits] =
        [&policy.default_requests, &policy.default_limits].map(|amounts| amounts.iter().flat_map(by_resource));
    for ((resource, request), (_, limit)) in requests.zip(limits) {
        if request.and_then(millis).zip(limit.and_then(millis)).is_some_and(|(request, limit)| request > limit) {
            let field = format!("spec.defaultRequests.{resource}");
            report.error(&field, &INVALID, &[("field", &field)]);
        }
    }
}

fn check_limits(report: &mut Report, policy: &PolicySpec, used: &Totals, usage: &Usage) {
    let owner = usage.counted_owner();
    let workspace = usage.counted_workspace(policy);
    let reached = |max: Option<i32>, count: Option<&usize>| {
        let count = count.copied().unwrap_or_default();
        max.filter(|max| count >= usize::try_from(*max).unwrap_or_default()).map(|max| max.to_string())
    };
    if let Some(max) = reached(policy.max_previews_per_user, used.by_owner.get(owner)) {
        report.error("spec.owner", &PER_USER, &[("owner", owner), ("max", &max)]);
    }
    if let Some(max) = reached(policy.max_previews_per_workspace, used.by_workspace.get(workspace)) {
        report.error("spec.workspace", &PER_WORKSPACE, &[("workspace", workspace), ("max", &max)]);
    }
    for ((resource, max), total) in policy.quota.iter().flat_map(by_resource).zip(used.requests_with(usage)) {
        if let Some(max) = max.filter(|max| millis(max).is_some_and(|max| total > max)) {
            report.error("spec", &TOTAL, &[("resource", resource), ("max", max)]);
        }
    }
}

fn by_resource(amounts: &Amounts) -> [(&'static str, Option<&str>); 2] {
    [("cpu", amounts.cpu.as_deref()), ("memory", amounts.memory.as_deref())]
}

fn millis(text: &str) -> Option<i128> {
    text.parse().ok().map(Quantity::millis)
}
