//! The StatefulSet's annotation `celld.eric.dev/healing`, which describes the latest change to its Pod template.

use celld_api::names::HEALING;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{comparison::placement_digest, facts::Child};

/// It is written together with the template that it describes, so no crash can part them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HealingAnnotation {
    /// A digest of the plugins, settings and flags that rendered the template.
    pub renderer: String,
    /// The latest change to the template, until every member has been Ready on it or it has been reverted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<TemplateChange>,
    /// When a well member was last restarted on a plugin's word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateChange {
    pub at: Timestamp,
    pub by_owner: bool,
    /// A digest of the placement and the volumes of the last template that every member had; none if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement_before: Option<String>,
    /// The ordinals of the members that were down when the change was written. It may be meant to correct them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub down: Vec<i32>,
}

/// What is known of a change that is about to be written.
pub struct NewChange<'a> {
    pub renderer: &'a str,
    /// Whether every member has been Ready under that renderer.
    pub is_proven: bool,
    pub now: Timestamp,
    pub down: Vec<i32>,
}

impl HealingAnnotation {
    pub fn of(workload: &Child) -> Self {
        let text = workload.metadata.annotations.as_ref().and_then(|annotations| annotations.get(HEALING));
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// For a new StatefulSet. One that returns to existing disks or Pods may bring a template that no member has run.
    pub fn fresh(renderer: &str, now: Timestamp, has_run_before: bool) -> Self {
        let change = TemplateChange { at: now, by_owner: false, placement_before: None, down: Vec::new() };
        Self { renderer: renderer.to_owned(), change: has_run_before.then_some(change), restarted_at: None }
    }

    /// The journal of a workload whose template is about to change. A change is the owner's only if nothing else can
    /// have caused it, nor an earlier one that is unfinished.
    pub fn changed(workload: &Child, NewChange { renderer, is_proven, now, down }: NewChange<'_>) -> Self {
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

    pub fn write_to(&self, workload: &mut Child) {
        workload
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(HEALING.to_owned(), serde_json::json!(self).to_string());
    }
}
