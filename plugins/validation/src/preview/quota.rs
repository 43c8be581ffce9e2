//! Checks the quotas on the number of previews and on their resource requests. The oldest previews are admitted first.

use celld_sdk::api::{
    Quantity,
    preview::{Amounts, Census, PolicySpec, Usage},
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

/// Stands for an owner or a workspace that is not named.
const UNNAMED: &str = "-";

/// The part of the quotas that the admitted previews use.
struct QuotaUsage<'a> {
    policy: &'a PolicySpec,
    /// The owner and the workspace of each admitted preview.
    admitted: Vec<(&'a str, &'a str)>,
    /// The total CPU and memory requests, in thousandths of a unit.
    requested: [i128; 2],
}

pub fn check(report: &mut Report, policy: &PolicySpec, census: &Census) {
    let mut used = QuotaUsage { policy, admitted: Vec::new(), requested: [0; 2] };
    for other in &census.others {
        // A waiting preview that is over a limit itself does not count against the others.
        let mut faults = Report::new("");
        if !other.has_fleet {
            used.check_limits(&mut faults, other);
        }
        if faults.findings.is_empty() {
            used.admitted.push(used.owner_and_workspace(other));
            used.requested = used.requested_with(other);
        }
    }
    used.check_limits(report, &census.own);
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

impl<'a> QuotaUsage<'a> {
    /// Returns the owner and the workspace that a preview counts against.
    fn owner_and_workspace(&self, usage: &'a Usage) -> (&'a str, &'a str) {
        let workspace = usage.workspace.as_ref().or(self.policy.workspaces.first());
        (usage.owner.as_deref().unwrap_or(UNNAMED), workspace.map_or(UNNAMED, String::as_str))
    }

    /// Returns the total CPU and memory requests if this preview were admitted too.
    fn requested_with(&self, usage: &Usage) -> [i128; 2] {
        let own = by_resource(&usage.requests).map(|(_, text)| text.and_then(millis).unwrap_or_default());
        [0, 1].map(|index| self.requested[index].saturating_add(own[index]))
    }

    fn check_limits(&self, report: &mut Report, usage: &'a Usage) {
        let (owner, workspace) = self.owner_and_workspace(usage);
        let reached = |max: Option<i32>, count: usize| {
            max.filter(|max| count >= usize::try_from(*max).unwrap_or_default()).map(|max| max.to_string())
        };
        let admitted = || self.admitted.iter();
        if let Some(max) = reached(self.policy.max_previews_per_user, admitted().filter(|it| it.0 == owner).count()) {
            report.error("spec.owner", &PER_USER, &[("owner", owner), ("max", &max)]);
        }
        if let Some(max) =
            reached(self.policy.max_previews_per_workspace, admitted().filter(|it| it.1 == workspace).count())
        {
            report.error("spec.workspace", &PER_WORKSPACE, &[("workspace", workspace), ("max", &max)]);
        }
        for ((resource, max), total) in self.policy.quota.iter().flat_map(by_resource).zip(self.requested_with(usage)) {
            if let Some(max) = max.filter(|max| millis(max).is_some_and(|max| total > max)) {
                report.error("spec", &TOTAL, &[("resource", resource), ("max", max)]);
            }
        }
    }
}

fn by_resource(amounts: &Amounts) -> [(&'static str, Option<&str>); 2] {
    [("cpu", amounts.cpu.as_deref()), ("memory", amounts.memory.as_deref())]
}

fn millis(text: &str) -> Option<i128> {
    text.parse().ok().map(Quantity::millis)
}
