//! Builds Kubernetes Events.

use celld_api::Reason;
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1 as events},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};

/// The API server's limit on a note.
const NOTE_BYTES: usize = 1024;

/// The type, the reason and the note of an Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// True if the Event's type is Warning, and not Normal.
    pub is_warning: bool,
    /// The Event's machine-readable reason.
    pub reason: &'static str,
    /// The Event's human-readable message.
    pub note: String,
}

/// The controller that records an Event, and what that controller was doing.
#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    /// The Event's `reportingController`.
    pub controller: &'a str,
    /// The name of the reporting Pod, if there is one. It becomes the Event's `reportingInstance`.
    pub instance: Option<&'a str>,
    /// The Event's `action`.
    pub action: &'a str,
}

impl Event {
    /// Returns an Event of the type Normal.
    pub fn normal(reason: impl Reason, note: &str) -> Self {
        Self { is_warning: false, reason: reason.as_str(), note: celld_text::clean(note, NOTE_BYTES) }
    }

    /// Returns an Event of the type Warning.
    pub fn warning(reason: impl Reason, note: &str) -> Self {
        Self { is_warning: true, ..Self::normal(reason, note) }
    }

    /// Returns the Event as an object to create in the cluster.
    pub fn manifest(
        self,
        name: String,
        subject: ObjectReference,
        now: Timestamp,
        reporter: Reporter<'_>,
    ) -> events::Event {
        events::Event {
            metadata: ObjectMeta { name: Some(name), ..Default::default() },
            event_time: Some(MicroTime(now)),
            regarding: Some(subject),
            reporting_controller: Some(reporter.controller.to_owned()),
            reporting_instance: Some(reporter.instance.unwrap_or(reporter.controller).to_owned()),
            action: Some(reporter.action.to_owned()),
            type_: Some(if self.is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.reason.to_owned()),
            note: Some(self.note),
            ..Default::default()
        }
    }
}
