//! The StatefulSet's annotation `celld.eric.dev/healing`, which describes the latest change to its Pod template.
//!
//! Despite its name, the annotation also drives the roll. It tells the roll whether a change by the operator is under
//! way, and which members were down when that change was written.

use celld_api::names::HEALING;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{comparison::placement_digest, facts::Child};

/// The value of the annotation. It is written in the same request as the template that it describes, so a crash cannot
/// leave one without the other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HealingAnnotation {
    /// A digest of the plugins, settings and flags that rendered the template.
    pub renderer: String,
    /// The latest change to the template. It is kept until every member has been Ready on it or it has been reverted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<TemplateChange>,
    /// When a healthy member was last restarted because a plugin asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<Timestamp>,
}

/// A change to the Pod template that is not finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateChange {
    /// When the change was written.
    pub at: Timestamp,
    /// True if only an edit by the fleet's owner can have caused the change.
    pub by_owner: bool,
    /// A digest of the placement and the volumes of the last template that every member had, or `None` if that template
    /// is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement_before: Option<String>,
    /// The ordinals of the members that were down when the change was written. The change may be meant to fix them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub down: Vec<i32>,
}

/// What is known of a change that is about to be written.
pub struct NewChange<'a> {
    /// A digest of the plugins, settings and flags that rendered the new template.
    pub renderer: &'a str,
    /// True if every member has already been Ready on a template from the same renderer.
    pub is_proven: bool,
    /// The time of the change.
    pub now: Timestamp,
    /// The ordinals of the members that are down.
    pub down: Vec<i32>,
}

impl HealingAnnotation {
    /// Reads a workload's annotation. One that is not valid may have described an unfinished change, so it counts as
    /// such a change until every member is Ready.
    pub fn of(workload: &Child) -> Self {
        match workload.metadata.annotations.as_ref().and_then(|annotations| annotations.get(HEALING)) {
            Some(text) => serde_json::from_str(text).unwrap_or_else(|_| Self::fresh("", Timestamp::UNIX_EPOCH, true)),
            None => Self::default(),
        }
    }

    /// Returns the annotation for a new StatefulSet. If the fleet already has disks or Pods, the template counts as a
    /// change, because it may be one that no member has run.
    pub fn fresh(renderer: &str, now: Timestamp, has_run_before: bool) -> Self {
        let change = TemplateChange { at: now, by_owner: false, placement_before: None, down: Vec::new() };
        Self { renderer: renderer.to_owned(), change: has_run_before.then_some(change), restarted_at: None }
    }

    /// Returns the annotation for a workload whose template is about to change. The change counts as the owner's only
    /// if nothing else can have caused either it or an earlier change that is unfinished.
    pub fn changed(workload: &Child, change: NewChange<'_>) -> Self {
        let NewChange { renderer, is_proven, now, down } = change;
        let old = Self::of(workload);
        let is_same_renderer = is_proven || old.renderer == renderer;
        let (by_owner, placement_before) = match old.change {
            Some(earlier) => (is_same_renderer && earlier.by_owner, earlier.placement_before),
            None => (is_same_renderer, Some(placement_digest(&workload.spec.read()))),
        };
        Self {
            renderer: renderer.to_owned(),
            change: Some(TemplateChange { at: now, by_owner, placement_before, down }),
            ..old
        }
    }

    /// Sets the annotation on a workload.
    pub fn write_to(&self, workload: &mut Child) {
        workload
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(HEALING.to_owned(), serde_json::json!(self).to_string());
    }
}
