//! What the validation plugins are asked about a preview, and what they say.

use celld_api::{CelldFleet, CelldPreview, CelldPreviewPolicy};
use celld_catalog::Catalog;
use celld_model::PolicyError;
use celld_policy::{Finding, Request, record::Recorder, validate};
use celld_sandbox::validation::Operation;
use serde_json::{Value, json};

use super::{child, lifetime, request::validation_request, state::PreviewState};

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
pub fn evaluate(state: &PreviewState, catalog: &Catalog, recorder: &mut Recorder) -> ValidationResults {
    let (preview, mut errors) = (&*state.preview, Vec::new());
    // No plugin has a say in an ending.
    if preview.metadata.deletion_timestamp.is_some() || lifetime::Lifetime::of(state).is_over {
        return ValidationResults::default();
    }
    let mut ask = |labels, most: usize, request: Request| {
        let plugins = catalog.select(preview.namespace(), labels).validation;
        let (findings, failed) = validate(&plugins[..most.min(plugins.len())], &request, recorder);
        errors.extend(failed);
        findings.into_iter().filter(|finding| finding.is_error).collect::<Vec<_>>()
    };
    let is_new = state.own_child().is_none();
    let request = validation_request(state.now, Operation::Reconcile, (preview, None), &state.related, !is_new);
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
