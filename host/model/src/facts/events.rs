//! Reads Events to find out why a member does not start.

use celld_api::names::DATA_VOLUME;
use k8s_openapi::api::events::v1::Event;

const VOLUME_FAILURES: [&str; 2] = ["FailedAttachVolume", "FailedMount"];
/// These Normal Events show that an earlier failure is over.
const PROGRESS: [&str; 2] = ["SuccessfulAttachVolume", "Pulling"];
/// Kubernetes repeats these Normal Events about a claim while its volume fails to be created.
const STILL_PROVISIONING: [&str; 4] =
    ["ExternalProvisioning", "Provisioning", "WaitForFirstConsumer", "WaitForPodScheduled"];
/// The kubelet repeats this summary whatever the cause is, for example while another node has the volume.
const SUMMARY: &str = "Unable to attach or mount volumes";

/// Returns the message of the latest Event about the Pod's start, if that Event says that the PersistentVolume of this
/// name cannot attach or mount.
pub fn volume_failure(events: &[Event], volume: &str) -> Option<String> {
    let has_reason = |event: &Event, reasons: &[&str]| event.reason.as_deref().is_some_and(|it| reasons.contains(&it));
    let is_about_start = |event: &&Event| {
        let is_summary = event.note.as_ref().is_some_and(|note| note.starts_with(SUMMARY));
        !is_summary && (event.type_.as_deref() == Some("Warning") || has_reason(event, &PROGRESS))
    };
    let latest = events.iter().filter(is_about_start).max_by_key(|event| report_order(event))?;
    let message = latest.note.as_ref()?;
    let names_volume = [volume, DATA_VOLUME].iter().any(|name| message.contains(&format!("volume \"{name}\"")));
    if has_reason(latest, &VOLUME_FAILURES) && names_volume { Some(message.clone()) } else { None }
}

/// Returns the message of an object's latest Event, if that Event is a Warning. A later Normal Event shows progress.
pub fn latest_warning(events: &[Event]) -> Option<String> {
    let is_news = |event: &&Event| event.reason.as_deref().is_none_or(|reason| !STILL_PROVISIONING.contains(&reason));
    let latest = events.iter().filter(is_news).max_by_key(|event| report_order(event))?;
    if latest.type_.as_deref() == Some("Warning") { latest.note.clone() } else { None }
}

/// Events come from machines with different clocks, and one that repeats is updated in place. So the order of their
/// resourceVersions is the order in which they were last reported.
fn report_order(event: &Event) -> Option<u128> {
    event.metadata.resource_version.as_ref()?.parse().ok()
}
