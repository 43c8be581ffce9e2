//! Reads Events to find out why a member does not start.

use celld_api::names::DATA_VOLUME;
use k8s_openapi::api::events::v1::Event;

const VOLUME_FAILURES: [&str; 2] = ["FailedAttachVolume", "FailedMount"];
/// These Normal Events about a Pod show that an earlier failure is over.
const PROGRESS: [&str; 2] = ["SuccessfulAttachVolume", "Pulling"];
/// These Normal Events show the same for a workload or a claim. Others say nothing: `ExternalProvisioning` repeats while a
/// volume fails to be created, and `Scheduled` can be recorded after the kubelet's first Warning.
const CREATED: [&str; 2] = ["SuccessfulCreate", "ProvisioningSucceeded"];
/// The kubelet repeats this summary whatever the cause is, for example while another node has the volume.
const SUMMARY: &str = "Unable to attach or mount volumes";

/// Returns the message of the latest Event about the Pod's start, if that Event says that the PersistentVolume of this
/// name cannot attach or mount.
pub fn volume_failure(events: &[Event], volume: &str) -> Option<String> {
    let is_about_start = |event: &&Event| {
        let is_summary = event.note.as_ref().is_some_and(|note| note.starts_with(SUMMARY));
        !is_summary && (is_warning(event) || has_reason(event, &PROGRESS))
    };
    let latest = events.iter().filter(is_about_start).max_by_key(|event| report_order(event))?;
    let message = latest.note.as_ref()?;
    let names_volume = [volume, DATA_VOLUME].iter().any(|name| message.contains(&format!("volume \"{name}\"")));
    if has_reason(latest, &VOLUME_FAILURES) && names_volume { Some(message.clone()) } else { None }
}

/// Returns the message of an object's latest Warning, unless a later Event shows that the failure is over.
pub fn latest_warning(events: &[Event]) -> Option<String> {
    let is_relevant = |event: &&Event| is_warning(event) || has_reason(event, &PROGRESS) || has_reason(event, &CREATED);
    let latest = events.iter().filter(is_relevant).max_by_key(|event| report_order(event))?;
    if is_warning(latest) { latest.note.clone() } else { None }
}

fn is_warning(event: &Event) -> bool {
    event.type_.as_deref() == Some("Warning")
}

fn has_reason(event: &Event, reasons: &[&str]) -> bool {
    event.reason.as_deref().is_some_and(|reason| reasons.contains(&reason))
}

/// Events come from machines with different clocks, and one that repeats is updated in place. So the order of their
/// resourceVersions is the order in which they were last reported.
fn report_order(event: &Event) -> Option<u128> {
    event.metadata.resource_version.as_ref()?.parse().ok()
}
