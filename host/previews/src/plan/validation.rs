//! Calls the validation plugins for a preview, and computes the defaults of its spec.

use celld_api::{CelldFleet, CelldPreview, CelldPreviewPolicy};
use celld_catalog::{
    Catalog,
    config::{Consent, Namespaces, Subject},
};
use celld_model::PolicyError;
use celld_policy::{Finding, Request, record::Recorder, validate};
use celld_sandbox::validation::Operation;
use serde_json::{Value, json};

use super::{child, lifetime, request::validation_request, state::PreviewState};

/// The errors that the validation plugins found.
#[derive(Clone, Debug, Default)]
pub struct ValidationResults {
    /// The errors in the preview itself.
    pub(super) faults: Vec<Finding>,
    /// The errors in the preview's fleet, if that fleet is yet to be created.
    pub(super) child_faults: Vec<Finding>,
    /// The errors in the fleet that the preview is to be seeded from.
    pub(super) source_faults: Vec<Finding>,
    /// The failures of the plugins themselves.
    pub(super) errors: Vec<PolicyError>,
    /// The administrator's consent, from the configuration that the plugins come from.
    pub(super) consent: Consent,
}

/// Calls the validation plugins. This blocks the thread while they run.
pub fn evaluate(
    state: &PreviewState,
    catalog: &Catalog,
    namespaces: &Namespaces,
    recorder: &mut Recorder,
) -> ValidationResults {
    let preview = &*state.preview;
    // No plugin can prevent the deletion or the expiry of a preview.
    if state.is_ending() {
        return ValidationResults::default();
    }
    let child = child::derive(state);
    let mut errors = Vec::new();
    let mut find_errors = |labels, max_plugins: usize, request: Request| {
        let plugins = catalog.select(Subject { labels, ..namespaces.subject(&preview.metadata) }).validation;
        let (findings, failed) = validate(&plugins[..max_plugins.min(plugins.len())], &request, recorder);
        errors.extend(failed);
        findings.into_iter().filter(|finding| finding.is_error).collect::<Vec<_>>()
    };
    let is_new = state.own_child().is_none();
    let request = validation_request(state.now, Operation::Reconcile, preview, None, &state.related, !is_new);
    let faults = find_errors(preview.metadata.labels.as_ref(), usize::MAX, request);
    let request = |fleet: &CelldFleet| Request::for_fleet(state.now, Operation::Reconcile, fleet, None, []);
    let child_faults = match &child {
        Some(child) if is_new => {
            let mut faults = find_errors(child.metadata.labels.as_ref(), usize::MAX, request(child));
            faults.extend(celld_policy::check_spec(child, None, &catalog.config.consent));
            faults
        }
        _ => Vec::new(),
    };
    // A source only has to be able to run. The built-in, which is the first plugin, checks that.
    let source_faults = match &state.source {
        Some(source) if is_new => find_errors(None, 1, request(source)),
        _ => Vec::new(),
    };
    ValidationResults { faults, child_faults, source_faults, errors, consent: catalog.config.consent.clone() }
}

/// Returns the fields that admission adds to a preview's spec, with their values. An update that omits a field keeps
/// the old value.
pub fn missing_spec_fields(
    preview: &CelldPreview,
    old: Option<&CelldPreview>,
    user: &str,
    policy: Option<&CelldPreviewPolicy>,
) -> Vec<(&'static str, Value)> {
    let (owner, ttl) = match old {
        Some(old) => (old.spec.owner.as_deref(), old.spec.ttl_seconds.map(i64::from)),
        None => {
            (Some(user).filter(|name| !name.is_empty()), Some(lifetime::default_ttl(policy.map(|policy| &policy.spec))))
        }
    };
    let mut fields = Vec::new();
    if preview.spec.owner.is_none()
        && let Some(owner) = owner
    {
        fields.push(("owner", json!(owner)));
    }
    if preview.spec.ttl_seconds.is_none()
        && let Some(ttl) = ttl
    {
        fields.push(("ttlSeconds", json!(ttl)));
    }
    fields
}
