//! Builds the request that tells the validation plugins about a preview and the rest of its namespace.

use std::collections::HashMap;

use celld_api::{
    CelldPreview, Reason,
    fleet::ConditionType,
    preview::{Amounts, Census, PreviewPhase, PreviewReason, PreviewStatus, Usage},
};
use celld_policy::{Request, fleet_for_validation};
use celld_sandbox::validation::Operation;
use jiff::Timestamp;
use serde_json::json;

use super::{lifetime, state::RelatedObjects};

/// Returns true if a preview waits for room under a quota.
pub fn is_over_quota(preview: &CelldPreview) -> bool {
    reason(preview) == Some(PreviewReason::QuotaExceeded)
}

fn reason(preview: &CelldPreview) -> Option<PreviewReason> {
    PreviewReason::parse(&preview.status.as_ref()?.condition(ConditionType::Ready)?.reason)
}

/// Builds the validation request for a preview. `old` is the stored version that an update replaces.
pub fn validation_request(
    now: Timestamp,
    operation: Operation,
    preview: &CelldPreview,
    old: Option<&CelldPreview>,
    related: &RelatedObjects,
    has_fleet: bool,
) -> Request {
    let trim = |preview: &CelldPreview| {
        let status = preview.status.as_ref().map(|status| PreviewStatus { phase: status.phase, ..Default::default() });
        CelldPreview { metadata: preview.metadata.clone(), spec: preview.spec.clone(), status }
    };
    let parent = related.parent.as_ref().map(|parent| json!(fleet_for_validation(parent)).to_string());
    let policy = related.policy.as_ref().map(|policy| json!(policy).to_string());
    let quota_usage = policy.as_ref().map(|_| related.census(preview, has_fleet));
    Request {
        related: parent.into_iter().chain(policy).collect(),
        extra: quota_usage.map_or_else(|| "{}".to_owned(), |usage| json!(usage).to_string()),
        ..Request::new(now, operation, &trim(preview), old.map(trim).as_ref())
    }
}

impl RelatedObjects {
    /// Lists what this preview, and the others that count toward its quotas, use.
    fn census(&self, own: &CelldPreview, has_fleet: bool) -> Census {
        let fleets: HashMap<_, _> = self.fleets.iter().chain(&self.parent).map(|fleet| (fleet.name(), fleet)).collect();
        let defaults = self.policy.as_ref().map(|policy| policy.spec.default_execution()).unwrap_or_default();
        let usage = |preview: &CelldPreview, has_fleet| {
            let child_execution =
                fleets.get(preview.fleet_name().as_str()).and_then(|child| child.spec.execution.clone());
            let pool =
                fleets.get(preview.spec.fleet_ref.name.as_str()).and_then(|parent| parent.spec.previews.as_ref());
            let execution = child_execution.or_else(|| Some(pool?.member_execution(&defaults))).unwrap_or_default();
            let requests = Amounts { cpu: execution.cpu_request, memory: execution.memory_request };
            Usage { owner: preview.spec.owner.clone(), workspace: preview.spec.workspace.clone(), requests, has_fleet }
        };
        // A preview's author can write its annotations, so only the fleet itself shows that a preview has been served.
        let is_served = |preview: &CelldPreview| fleets.contains_key(preview.fleet_name().as_str());
        let phase = |preview: &CelldPreview| preview.status.as_ref().and_then(|status| status.phase);
        let is_ahead = |other: &CelldPreview| {
            let is_waiting = phase(other) != Some(PreviewPhase::Blocked) || is_over_quota(other);
            is_waiting && !is_served(own) && creation_order(other) < creation_order(own)
        };
        let is_counted = |other: &&CelldPreview| {
            let is_ending = other.metadata.deletion_timestamp.is_some()
                || other.status.as_ref().is_some_and(lifetime::is_expiry_recorded);
            !has_fleet && other.name() != own.name() && !is_ending && (is_served(other) || is_ahead(other))
        };
        let mut others: Vec<_> = self.previews.iter().map(|other| &**other).filter(is_counted).collect();
        others.sort_by_cached_key(|other| (!is_served(other), creation_order(other)));
        Census {
            own: usage(own, has_fleet),
            others: others.into_iter().map(|other| usage(other, is_served(other))).collect(),
        }
    }
}

/// Returns the key that orders previews by age. The name breaks ties, since the API server keeps whole seconds. A
/// preview that is not stored yet is the newest.
fn creation_order(preview: &CelldPreview) -> (Timestamp, &str) {
    (preview.metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0), preview.name())
}
