//! Builds the request that tells the validation plugins about a preview and the rest of its namespace.

use celld_api::{
    CelldPreview, Reason,
    fleet::ConditionType,
    preview::{PreviewReason, PreviewStatus},
};
use celld_policy::{Request, fleet_for_validation};
use celld_sandbox::validation::Operation;
use jiff::Timestamp;
use serde_json::json;

use super::{quotas::Quotas, state::RelatedObjects};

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
    let quota_usage = policy.as_ref().map(|_| Quotas::of(related).census(preview, has_fleet));
    Request {
        related: parent.into_iter().chain(policy).collect(),
        extra: quota_usage.map_or_else(|| "{}".to_owned(), |usage| json!(usage).to_string()),
        ..Request::new(now, operation, &trim(preview), old.map(trim).as_ref())
    }
}
