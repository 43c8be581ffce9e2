//! Runs the validation plugins, and adds up their findings.

use std::{borrow::Borrow, sync::Arc};

use celld_api::{CelldFleet, fleet::FleetStatus};
use celld_catalog::Policy;
use celld_model::PolicyError;
use celld_sandbox::validation::{self, Operation, Severity};
use jiff::Timestamp;
use k8s_openapi::Resource;
use serde::Serialize;

use crate::{call::call, record::Recorder};

/// More findings than this from one plugin help nobody.
const MAX_FINDINGS: usize = 200;
/// A few are enough to show a clash, and a plugin's memory is bounded.
const MAX_RELATED: usize = 200;
/// As many faults as a person takes in from one condition.
const FAULTS_SHOWN: usize = 10;
const MAX_PARAMS: usize = 16;
const NAME_BYTES: usize = 256;

/// A resource to check, with all that it is checked against. Objects are JSON.
#[derive(Clone, Debug)]
pub struct Request {
    /// The clock.
    pub now: Timestamp,
    /// Why it is checked.
    pub operation: Operation,
    /// Its kind.
    pub kind: String,
    /// The object.
    pub object: String,
    /// The version that it replaces.
    pub old_object: Option<String>,
    /// Who asked.
    pub user: Option<validation::User>,
    /// Objects that bear on it.
    pub related: Vec<String>,
    /// Further facts.
    pub extra: String,
}

/// A fault that a plugin found, with its text made safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The plugin.
    pub plugin: String,
    /// Whether the object is refused for it.
    pub is_error: bool,
    /// The path of the field.
    pub field: String,
    /// The stable name of the rule.
    pub key: String,
    /// The values in the message, by name.
    pub params: Vec<(String, String)>,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub remedy: String,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        let parts = [self.message.as_str(), &self.remedy].into_iter().filter(|part| !part.is_empty());
        f.write_str(&parts.collect::<Vec<_>>().join("; "))?;
        if self.plugin == celld_catalog::BUILTIN { Ok(()) } else { write!(f, " (plugin {})", self.plugin) }
    }
}

pub fn sentences<'a>(faults: impl IntoIterator<Item = &'a Finding>) -> Option<String> {
    let mut faults = faults.into_iter();
    let mut shown: Vec<_> = faults.by_ref().take(FAULTS_SHOWN).map(ToString::to_string).collect();
    let rest = Some(faults.count()).filter(|count| *count > 0);
    shown.extend(rest.map(|count| format!("`celld-operator validate` lists {count} more")));
    (!shown.is_empty()).then(|| shown.join(". "))
}

impl Request {
    /// The request for an object that nothing else bears on.
    pub fn new<K: Resource + Serialize>(now: Timestamp, operation: Operation, object: &K, old: Option<&K>) -> Self {
        let json = |object: &K| serde_json::to_string(object).unwrap_or_default();
        let (kind, extra) = (K::KIND.to_owned(), "{}".to_owned());
        Self {
            now,
            operation,
            kind,
            object: json(object),
            old_object: old.map(json),
            user: None,
            related: Vec::new(),
            extra,
        }
    }

    /// The request for a fleet, given the fleets that are [related](is_related) to it.
    pub fn for_fleet<'a>(
        now: Timestamp,
        operation: Operation,
        fleet: &CelldFleet,
        old: Option<&CelldFleet>,
        related: impl IntoIterator<Item = &'a CelldFleet>,
    ) -> Self {
        let shown = |other: &CelldFleet| {
            let mut other = trimmed(other);
            // The request ends up in this namespace's records.
            if other.namespace() != fleet.namespace() {
                (other.metadata.annotations, other.spec.env, other.spec.pod_annotations) = Default::default();
            }
            serde_json::to_string(&other).unwrap_or_default()
        };
        let related = related.into_iter().map(shown).collect();
        Self { related, ..Self::new(now, operation, &trimmed(fleet), old.map(trimmed).as_ref()) }
    }
}

/// A fleet as validation plugins see it.
pub fn trimmed(fleet: &CelldFleet) -> CelldFleet {
    let reservation = fleet.status.as_ref().and_then(|status| status.reservation.clone());
    let status = reservation.map(|name| FleetStatus { reservation: Some(name), ..Default::default() });
    CelldFleet { metadata: fleet.metadata.clone(), spec: fleet.spec.clone(), status }
}

/// Whether two fleets of one namespace could want the same name for an object, each being named after its fleet.
pub fn is_related(name: &str, other: &str) -> bool {
    let extends = |long: &str, short: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('-'));
    extends(name, other) || extends(other, name)
}

/// The fleets that bear on one that is about to be stored: those with a related name, and those with its bucket.
pub fn fleets_to_compare_with<F: Borrow<CelldFleet>>(
    fleet: &CelldFleet,
    all: impl IntoIterator<Item = F>,
) -> impl Iterator<Item = F> {
    let bears = |other: &F| {
        let (other, storage) = (other.borrow(), &fleet.spec.storage);
        let is_neighbour = other.namespace() == fleet.namespace();
        let shares_bucket =
            (&other.spec.storage.bucket, &other.spec.storage.prefix) == (&storage.bucket, &storage.prefix);
        is_neighbour && is_related(other.name(), fleet.name())
            || shares_bucket && !(is_neighbour && other.name() == fleet.name())
    };
    all.into_iter().filter(bears).take(MAX_RELATED)
}

/// The findings of every plugin that answered, and the errors of those that did not.
pub fn validate(
    policies: &[Arc<Policy>],
    request: &Request,
    recorder: &mut Recorder,
) -> (Vec<Finding>, Vec<PolicyError>) {
    let (mut findings, mut errors) = (Vec::new(), Vec::new());
    for policy in policies {
        match ask(policy, request, recorder) {
            Ok(found) => findings.extend(forgive_old_faults(policy, request, found, recorder)),
            Err(error) => errors.push(error),
        }
    }
    (findings, errors)
}

/// A rule that arrived after the object must not keep its owner from editing something else.
fn forgive_old_faults(
    policy: &Policy,
    request: &Request,
    mut findings: Vec<Finding>,
    recorder: &mut Recorder,
) -> Vec<Finding> {
    let Some(old) = request.old_object.clone().filter(|_| findings.iter().any(|finding| finding.is_error)) else {
        return findings;
    };
    let earlier = Request { operation: Operation::Reconcile, object: old, old_object: None, ..request.clone() };
    let earlier = ask(policy, &earlier, recorder).unwrap_or_default();
    for finding in &mut findings {
        finding.is_error &= !earlier.contains(finding);
    }
    findings
}

fn ask(policy: &Policy, request: &Request, recorder: &mut Recorder) -> Result<Vec<Finding>, PolicyError> {
    let input = validation::Input {
        settings: policy.settings.clone(),
        now: request.now.as_millisecond(),
        operation: request.operation,
        kind: request.kind.clone(),
        object: request.object.clone(),
        old_object: request.old_object.clone(),
        user: request.user.clone(),
        related: request.related.clone(),
        extra: request.extra.clone(),
    };
    let mut findings = call(policy, &input, recorder)?;
    if findings.len() > MAX_FINDINGS {
        findings.sort_by_key(|finding| finding.severity != Severity::Error);
        findings.truncate(MAX_FINDINGS);
    }
    let (name, sentence) = (
        |text: &str| celld_text::clean(text, NAME_BYTES),
        |text: &str| celld_text::clean(text, celld_text::MESSAGE_BYTES),
    );
    let clean = |finding: validation::Finding| Finding {
        plugin: policy.name.clone(),
        is_error: finding.severity == Severity::Error,
        field: name(&finding.field),
        key: name(&finding.key),
        params: finding.params.iter().take(MAX_PARAMS).map(|(key, value)| (name(key), name(value))).collect(),
        message: sentence(&finding.message),
        remedy: sentence(&finding.remedy),
    };
    Ok(findings.into_iter().map(clean).collect())
}
