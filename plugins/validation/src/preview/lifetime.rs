//! Checks how long a preview lives, and when it sleeps.

use celld_sdk::{
    api::{
        CelldPreview,
        preview::{PolicySpec, PreviewPhase, PreviewSpec, seconds},
    },
    validation::Operation,
};

use crate::report::{Report, Rule};

const BAD_TTL: Rule = Rule("ttl.invalid", "a lifetime of {ttl} seconds is out of range", "use from {min} to {max}");
const LONG_TTL: Rule =
    Rule("ttl.exceedsMax", "a lifetime of {ttl} seconds is longer than the policy allows", "use at most {max}");
const EXPIRED: Rule = Rule("ttl.expired", "the preview has expired", "create another preview");
const BAD_IDLE: Rule = Rule(
    "sleepAfterIdle.invalid",
    "{value} is not an idle time",
    "write it like 30m, with at least {min} seconds, or 0s for never",
);

const TTL: &str = "spec.ttlSeconds";

pub fn check(
    report: &mut Report,
    operation: Operation,
    spec: &PreviewSpec,
    old: Option<&CelldPreview>,
    policy: Option<&PolicySpec>,
) {
    check_idle(report, spec.sleep_after_idle.as_ref());
    let Some(ttl) = spec.ttl_seconds.map(i64::from) else { return };
    check_range(report, TTL, ttl, *CelldPreview::TTL.end());
    // The operator caps the lifetime of a stored preview itself, so an unchanged lifetime must not block other edits.
    if operation == Operation::Reconcile || old.is_some_and(|old| old.spec.ttl_seconds == spec.ttl_seconds) {
        return;
    }
    if let Some(max) = policy.and_then(max_ttl_seconds).filter(|max| ttl > *max) {
        report.error(TTL, &LONG_TTL, &[("ttl", &ttl.to_string()), ("max", &max.to_string())]);
    }
    let phase = old.and_then(|old| old.status.as_ref()?.phase);
    report.require(phase != Some(PreviewPhase::Expired), TTL, &EXPIRED);
}

pub fn check_policy(report: &mut Report, policy: &PolicySpec) {
    let upper_bound = *CelldPreview::TTL.end();
    check_idle(report, policy.sleep_after_idle.as_ref());
    if let Some(max) = policy.max_ttl.as_deref().and_then(seconds) {
        check_range(report, "spec.maxTTL", max, upper_bound);
    }
    if let Some(default) = policy.default_ttl.as_deref().and_then(seconds) {
        check_range(
            report,
            "spec.defaultTTL",
            default,
            max_ttl_seconds(policy).unwrap_or(upper_bound).min(upper_bound),
        );
    }
}

fn max_ttl_seconds(policy: &PolicySpec) -> Option<i64> {
    Some(seconds(policy.max_ttl.as_ref()?)?.max(*CelldPreview::TTL.start()))
}

fn check_range(report: &mut Report, field: &str, ttl: i64, max: i64) {
    let min = *CelldPreview::TTL.start();
    if !(min..=max).contains(&ttl) {
        report.error(
            field,
            &BAD_TTL,
            &[("ttl", &ttl.to_string()), ("min", &min.to_string()), ("max", &max.to_string())],
        );
    }
}

fn check_idle(report: &mut Report, text: Option<&String>) {
    let min = CelldPreview::LEAST_IDLE;
    if let Some(text) = text.filter(|text| !seconds(text).is_some_and(|idle| idle == 0 || idle >= min)) {
        report.error("spec.sleepAfterIdle", &BAD_IDLE, &[("value", text), ("min", &min.to_string())]);
    }
}
