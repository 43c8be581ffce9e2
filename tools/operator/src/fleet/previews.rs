//! The previews in `celld-operator status`.

use celld_api::{CelldPreview, fleet::ConditionType, preview::PreviewPhase};
use celld_text::clean;
use serde_json::{Value, json};

use crate::client::ClusterClient;

pub const HEADER: [&str; 8] = ["NAMESPACE", "PREVIEW", "PARENT", "OWNER", "PHASE", "EXPIRES", "URL", "WAITING FOR"];

/// Lists the previews. A failure only prints a note, so that a user who may not list previews still sees the fleets.
pub fn read(cluster: &ClusterClient, namespace: Option<&str>) -> Vec<CelldPreview> {
    cluster.list(namespace).unwrap_or_else(|error| {
        eprintln!("note: {}", clean(&format!("{error:#}"), 400));
        Vec::new()
    })
}

pub fn summary(preview: &CelldPreview) -> Value {
    json!({"namespace": preview.namespace(), "name": preview.name(), "owner": preview.spec.owner, "status": preview.status})
}

pub fn row(preview: &CelldPreview) -> [String; 8] {
    let status = preview.status.clone().unwrap_or_default();
    let is_settled = matches!(status.phase, Some(PreviewPhase::Ready | PreviewPhase::Sleeping | PreviewPhase::Expired));
    let waiting = if is_settled {
        None
    } else {
        status.condition(ConditionType::Ready).map(|ready| clean(&format!("{}: {}", ready.reason, ready.message), 100))
    };
    [
        preview.metadata.namespace.clone(),
        preview.metadata.name.clone(),
        Some(preview.spec.fleet_ref.name.clone()),
        preview.spec.owner.clone(),
        status.phase.map(|phase| format!("{phase:?}")),
        status.expires_at.map(|time| time.to_string()),
        status.url,
        waiting,
    ]
    .map(Option::unwrap_or_default)
}
