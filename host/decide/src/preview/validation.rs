//! What the validation plugins are asked about a preview, and what they say.

use std::{collections::HashMap, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview, CelldPreviewPolicy,
    names::PREVIEW_FLEET_CREATED,
    preview::{Amounts, Census, PreviewPhase, PreviewStatus, Usage},
};
use celld_catalog::Catalog;
use celld_sandbox::validation::Operation;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{PreviewState, child, lifetime};
use crate::{Finding, PolicyError, Request, validate, validate::trimmed};

/// The reason of a preview that a limit keeps from its fleet.
pub(super) const OVER_QUOTA: &str = "QuotaExceeded";

/// What bears on a preview in its namespace.
#[derive(Clone, Debug, Default)]
pub struct RelatedObjects {
    /// The fleet that it names.
    pub parent: Option<Arc<CelldFleet>>,
    /// The policy.
    pub policy: Option<Arc<CelldPreviewPolicy>>,
    /// All previews. They are needed only under a policy, for a preview that has no fleet.
    pub previews: Vec<Arc<CelldPreview>>,
    /// All fleets, likewise.
    pub fleets: Vec<Arc<CelldFleet>>,
}

/// The errors that the validation plugins found.
#[derive(Clone, Debug, Default)]
pub struct ValidationResults {
    pub(super) faults: Vec<Finding>,
    /// Those of a child that is yet to be made.
    pub(super) child_faults: Vec<Finding>,
    /// Those of the fleet that it is to be seeded from.
    pub(super) source_faults: Vec<Finding>,
    pub(super) errors: Vec<PolicyError>,
}

/// Asks the validation plugins. This blocks.
pub fn evaluate(state: &PreviewState, catalog: &Catalog) -> ValidationResults {
    let (preview, mut errors) = (&*state.preview, Vec::new());
    // No plugin has a say in an ending.
    if preview.metadata.deletion_timestamp.is_some() || lifetime::Lifetime::of(state).is_over {
        return ValidationResults::default();
    }
    let mut ask = |labels, most: usize, request: Request| {
        let plugins = catalog.select(preview.namespace(), labels).validation;
        let (findings, failed) = validate(&plugins[..most.min(plugins.len())], &request);
        errors.extend(failed);
        findings.into_iter().filter(|finding| finding.is_error).collect::<Vec<_>>()
    };
    let is_new = state.own_child().is_none();
    let request = Request::for_preview(state.now, Operation::Reconcile, (preview, None), &state.related, !is_new);
    let faults = ask(preview.metadata.labels.as_ref(), usize::MAX, request);
    let request = |fleet: &CelldFleet| Request::for_fleet(state.now, Operation::Reconcile, fleet, None, []);
    let child_faults = child::derive(state).filter(|_| is_new).map(|child| ask(None, usize::MAX, request(&child)));
    // A source need only be able to run, which the built-in judges.
    let source_faults = state.source.as_ref().filter(|_| is_new).map(|source| ask(None, 1, request(source)));
    ValidationResults {
        faults,
        child_faults: child_faults.unwrap_or_default(),
        source_faults: source_faults.unwrap_or_default(),
        errors,
    }
}

/// The fields of the spec that a preview lacks and is given as it is stored. An edit keeps those that it had.
pub fn completions(
    (preview, old): (&CelldPreview, Option<&CelldPreview>),
    user: &str,
    policy: Option<&CelldPreviewPolicy>,
) -> Vec<(&'static str, Value)> {
    let (owner, ttl) = match old {
        Some(old) => (old.spec.owner.as_deref(), old.spec.ttl_seconds.map(i64::from)),
        None => {
            (Some(user).filter(|name| !name.is_empty()), Some(lifetime::default_ttl(policy.map(|policy| &policy.spec))))
        }
    };
    let owner = owner.filter(|_| preview.spec.owner.is_none()).map(|name| ("owner", json!(name)));
    let ttl = ttl.filter(|_| preview.spec.ttl_seconds.is_none()).map(|seconds| ("ttlSeconds", json!(seconds)));
    owner.into_iter().chain(ttl).collect()
}

/// Whether a preview waits for others to go.
pub fn is_over_quota(preview: &CelldPreview) -> bool {
    reason(preview) == Some(OVER_QUOTA)
}

fn reason(preview: &CelldPreview) -> Option<&str> {
    Some(&preview.status.as_ref()?.condition("Ready")?.reason)
}

impl Request {
    /// The request for a preview, with the version that it replaces.
    pub fn for_preview(
        now: Timestamp,
        operation: Operation,
        (preview, old): (&CelldPreview, Option<&CelldPreview>),
        related: &RelatedObjects,
        has_fleet: bool,
    ) -> Self {
        let trim = |preview: &CelldPreview| {
            let status =
                preview.status.as_ref().map(|status| PreviewStatus { phase: status.phase, ..Default::default() });
            CelldPreview { metadata: preview.metadata.clone(), spec: preview.spec.clone(), status }
        };
        let parent = related.parent.as_ref().map(|parent| json!(trimmed(parent)).to_string());
        let policy = related.policy.as_ref().map(|policy| json!(policy).to_string());
        let census = policy.as_ref().map(|_| related.census(preview, has_fleet));
        Self {
            related: parent.into_iter().chain(policy).collect(),
            extra: census.map_or_else(|| "{}".to_owned(), |census| json!(census).to_string()),
            ..Self::new(now, operation, &trim(preview), old.map(trim).as_ref())
        }
    }
}

impl RelatedObjects {
    fn census(&self, own: &CelldPreview, has_fleet: bool) -> Census {
        let fleets: HashMap<_, _> = self.fleets.iter().chain(&self.parent).map(|fleet| (fleet.name(), fleet)).collect();
        let defaults = self.policy.as_ref().map(|policy| policy.spec.default_execution()).unwrap_or_default();
        let usage = |preview: &CelldPreview, has_fleet| {
            let made = fleets.get(preview.fleet_name().as_str()).and_then(|child| child.spec.execution.clone());
            let pool =
                fleets.get(preview.spec.fleet_ref.name.as_str()).and_then(|parent| parent.spec.previews.as_ref());
            let execution = made.or_else(|| Some(pool?.member_execution(&defaults))).unwrap_or_default();
            let requests = Amounts { cpu: execution.cpu_request, memory: execution.memory_request };
            Usage { owner: preview.spec.owner.clone(), workspace: preview.spec.workspace.clone(), requests, has_fleet }
        };
        // The annotation comes before the fleet, and before any cache shows that.
        let is_served = |preview: &CelldPreview| {
            fleets.contains_key(preview.fleet_name().as_str())
                || preview.annotation(PREVIEW_FLEET_CREATED).is_some() && reason(preview) != Some("FleetMissing")
        };
        let phase = |preview: &CelldPreview| preview.status.as_ref().and_then(|status| status.phase);
        let is_ahead = |other: &CelldPreview| {
            let is_waiting = phase(other) != Some(PreviewPhase::Blocked) || is_over_quota(other);
            is_waiting && !is_served(own) && rank(other) < rank(own)
        };
        let counts = |other: &&CelldPreview| {
            let is_ending =
                other.metadata.deletion_timestamp.is_some() || other.status.as_ref().is_some_and(lifetime::is_recorded);
            !has_fleet && other.name() != own.name() && !is_ending && (is_served(other) || is_ahead(other))
        };
        let mut others: Vec<_> = self.previews.iter().map(|other| &**other).filter(counts).collect();
        others.sort_by_cached_key(|other| (!is_served(other), rank(other)));
        Census {
            own: usage(own, has_fleet),
            others: others.into_iter().map(|other| usage(other, is_served(other))).collect(),
        }
    }
}

/// The API server keeps whole seconds. One that is not stored yet is the newest.
fn rank(preview: &CelldPreview) -> (Timestamp, &str) {
    (preview.metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0), preview.name())
}
