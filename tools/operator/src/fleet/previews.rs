//! The previews in `celld-operator status`.

use celld_api::{CelldPreview, fleet::ConditionType, preview::PreviewPhase};
use celld_text::clean;
use serde_json::{Value, json};

use crate::{client::ClusterClient, output::add_line};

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
        status.condition(ConditionType::CanSleep).map(|condition| clean(&condition.message, 100))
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

/// Describes a preview in full, without its fleet.
pub fn describe(preview: &CelldPreview) -> String {
    let status = preview.status.clone().unwrap_or_default();
    let phase = status.phase.map_or("not seen by the operator yet".to_owned(), |phase| format!("{phase:?}"));
    let mut text =
        format!("{}/{}: a preview of {}, {phase}\n", preview.namespace(), preview.name(), preview.spec.fleet_ref.name);
    let mut line = |title: &str, value: &str| add_line(&mut text, 0, &format!("{title:13}{value}"));
    line("Source", &preview.spec.source);
    let optional = [
        ("Revision", preview.spec.revision.clone()),
        ("URL", status.url),
        ("Expires", status.expires_at.map(|time| time.to_string())),
    ];
    for (title, value) in optional {
        line(title, value.as_deref().unwrap_or("-"));
    }
    for condition in &status.conditions {
        line(&condition.type_, &format!("{}: {}", condition.reason, condition.message));
    }
    text
}
