//! Kubernetes Events.

use celld_api::Reason;
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1 as events},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};

/// The API server's limit on a note.
const NOTE_BYTES: usize = 1024;

/// What an Event says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Whether its type is Warning, and not Normal.
    pub is_warning: bool,
    /// Its reason.
    pub reason: &'static str,
    /// Its note.
    pub note: String,
}

/// Who records an Event, and in the course of what.
#[derive(Clone, Copy)]
pub struct Reporter<'a> {
    /// Its `reportingController`.
    pub controller: &'a str,
    /// The Pod, if there is one.
    pub instance: Option<&'a str>,
    /// Its `action`.
    pub action: &'a str,
}

impl Event {
    /// An Event of the type Normal.
    pub fn normal(reason: impl Reason, note: &str) -> Self {
        Self { is_warning: false, reason: reason.as_str(), note: celld_text::clean(note, NOTE_BYTES) }
    }

    /// An Event of the type Warning.
    pub fn warning(reason: impl Reason, note: &str) -> Self {
        Self { is_warning: true, ..Self::normal(reason, note) }
    }

    /// The object to create.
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
