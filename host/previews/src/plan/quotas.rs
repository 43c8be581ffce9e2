//! Finds the previews that count against a namespace's quotas, and what each of them uses.

use std::collections::HashMap;

use celld_api::{
    CelldFleet, CelldPreview,
    preview::{Amounts, Census, PreviewPhase, Usage},
};
use jiff::Timestamp;

use super::{lifetime, request::is_over_quota, state::RelatedObjects};

/// The previews and fleets of one namespace, as its quotas see them.
pub struct Quotas<'a> {
    related: &'a RelatedObjects,
    fleets: HashMap<&'a str, &'a CelldFleet>,
}

impl<'a> Quotas<'a> {
    /// Indexes the objects of a namespace.
    pub fn of(related: &'a RelatedObjects) -> Self {
        let fleets = related.fleets.iter().chain(&related.parent).map(|fleet| (fleet.name(), &**fleet)).collect();
        Self { related, fleets }
    }

    /// Returns the previews that have a fleet, and then those that wait for one, oldest first.
    pub fn counted_previews(&self) -> Vec<&'a CelldPreview> {
        let is_counted = |preview: &&CelldPreview| {
            let status = preview.status.as_ref();
            let is_ending =
                preview.metadata.deletion_timestamp.is_some() || status.is_some_and(lifetime::is_expiry_recorded);
            let is_waiting =
                status.and_then(|status| status.phase) != Some(PreviewPhase::Blocked) || is_over_quota(preview);
            !is_ending && (is_waiting || self.has_fleet(preview))
        };
        let mut previews: Vec<_> = self.related.previews.iter().map(|preview| &**preview).filter(is_counted).collect();
        previews.sort_by_cached_key(|preview| (!self.has_fleet(preview), creation_order(preview)));
        previews
    }

    /// Returns what a preview uses, or would use once it has its fleet.
    pub fn usage(&self, preview: &CelldPreview) -> Usage {
        let child = self.fleets.get(preview.fleet_name().as_str());
        let from_pool = || {
            let pool = self.fleets.get(preview.spec.fleet_ref.name.as_str())?.spec.previews.as_ref()?;
            let defaults = self.related.policy.as_ref().map(|policy| policy.spec.default_execution());
            Some(pool.member_execution(&defaults.unwrap_or_default()))
        };
        let execution = child.and_then(|child| child.spec.execution.clone()).or_else(from_pool).unwrap_or_default();
        Usage {
            owner: preview.spec.owner.clone(),
            workspace: preview.spec.workspace.clone(),
            requests: Amounts { cpu: execution.cpu_request, memory: execution.memory_request },
            has_fleet: child.is_some(),
        }
    }

    /// Lists what this preview, and the others that count toward its quotas, use.
    pub(super) fn census(&self, own: &CelldPreview, has_fleet: bool) -> Census {
        let is_waiting = !self.has_fleet(own);
        let counts_against_own = |other: &&CelldPreview| {
            let has_waited_longer = is_waiting && creation_order(other) < creation_order(own);
            other.name() != own.name() && (has_waited_longer || self.has_fleet(other))
        };
        let others = if has_fleet { Vec::new() } else { self.counted_previews() };
        Census {
            own: Usage { has_fleet, ..self.usage(own) },
            others: others.into_iter().filter(counts_against_own).map(|other| self.usage(other)).collect(),
        }
    }

    /// A preview's author can write its annotations, so only the fleet itself shows that a preview has been served.
    fn has_fleet(&self, preview: &CelldPreview) -> bool {
        self.fleets.contains_key(preview.fleet_name().as_str())
    }
}

/// Returns the key that orders previews by age. The name breaks ties, since the API server keeps whole seconds. A
/// preview that is not stored yet is the newest.
fn creation_order(preview: &CelldPreview) -> (Timestamp, &str) {
    (preview.metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0), preview.name())
}
