//! Runs the validation plugins, and collects their findings.

use std::{borrow::Borrow, sync::Arc};

use celld_api::{CelldFleet, fleet::FleetStatus};
use celld_catalog::Policy;
use celld_model::PolicyError;
use celld_sandbox::validation::{self, Operation, Severity};
use jiff::Timestamp;
use k8s_openapi::Resource;
use serde::Serialize;

use crate::{call::call, record::Recorder};

/// The most findings that are kept from one plugin. More would help nobody.
const MAX_FINDINGS: usize = 200;
/// The most related fleets that a plugin is given. A few are enough to show a conflict, and a plugin's memory is
/// bounded.
const MAX_RELATED: usize = 200;
/// The most findings that one message shows. A person does not read more than this in a condition.
const FAULTS_SHOWN: usize = 10;
const MAX_PARAMS: usize = 16;
const NAME_BYTES: usize = 256;

/// An object to validate, with everything that it is checked against.
#[derive(Clone, Debug)]
pub struct Request {
    /// The current time.
    pub now: Timestamp,
    /// Why the object is validated.
    pub operation: Operation,
    /// The object's kind.
    pub kind: String,
    /// The object, as JSON.
    pub object: String,
    /// The stored object that an update replaces, as JSON.
    pub old_object: Option<String>,
    /// The user who sent the admission request.
    pub user: Option<validation::User>,
    /// The other objects that the validation may depend on, as JSON.
    pub related: Vec<String>,
    /// Further facts, as a JSON object.
    pub extra: String,
}

/// The facts about a fleet in a request's `extra`. A fact that is unknown or false is left out.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FleetExtra<'a> {
    /// The workload's image, if an edit names an image that neither the workload nor any member has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_image: Option<&'a str>,
    /// The image in the workload's Pod template. A reconcile leaves it out if the spec names the same image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_image: Option<&'a str>,
    /// True if a member was not Ready before the update.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_unready_member: bool,
    /// True if the operator has stopped the members, and gives the workload a new image only once all of them are gone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stopped: bool,
}

impl FleetExtra<'_> {
    pub fn encode(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// A fault that a plugin found, with its text made safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The name of the plugin that found the fault.
    pub plugin: String,
    /// True if the finding is an error, which refuses the object, and not a warning.
    pub is_error: bool,
    /// The path of the field that has the fault.
    pub field: String,
    /// The stable name of the rule.
    pub key: String,
    /// The values in the message, by name.
    pub params: Vec<(String, String)>,
    /// The text that says what is wrong.
    pub message: String,
    /// The text that says how to fix the fault.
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

/// Joins the first ten findings into one message, and says how many more there are. Returns `None` if there are no
/// findings.
pub fn summarize_findings<'a>(faults: impl IntoIterator<Item = &'a Finding>) -> Option<String> {
    let mut faults = faults.into_iter();
    let mut shown: Vec<String> = faults.by_ref().take(FAULTS_SHOWN).map(ToString::to_string).collect();
    let remaining = faults.count();
    if remaining > 0 {
        shown.push(format!("`celld-operator validate` lists {remaining} more"));
    }
    if shown.is_empty() { None } else { Some(shown.join(". ")) }
}

impl Request {
    /// Returns the request for an object that has no related objects.
    pub fn new<K: Resource + Serialize>(now: Timestamp, operation: Operation, object: &K, old: Option<&K>) -> Self {
        let json = |object: &K| serde_json::to_string(object).unwrap_or_default();
        let kind = K::KIND.to_owned();
        let extra = "{}".to_owned();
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

    /// Returns the request for a fleet, given the fleets that are [related](is_related) to it.
    pub fn for_fleet<'a>(
        now: Timestamp,
        operation: Operation,
        fleet: &CelldFleet,
        old: Option<&CelldFleet>,
        related: impl IntoIterator<Item = &'a CelldFleet>,
    ) -> Self {
        let shown = |other: &CelldFleet| {
            let mut other = fleet_for_validation(other);
            // The request is stored in this namespace's records, which must not reveal another namespace's values.
            if other.namespace() != fleet.namespace() {
                other.metadata.annotations = None;
                other.spec.env.clear();
                other.spec.pod_annotations.clear();
            }
            serde_json::to_string(&other).unwrap_or_default()
        };
        let related = related.into_iter().map(shown).collect();
        let old_status = old.and_then(|old| old.status.as_ref());
        let extra = FleetExtra {
            has_unready_member: old_status.is_some_and(|status| status.ready_replicas < status.applied_replicas),
            workload_image: old_status.and_then(|status| status.runtime_image.as_deref()),
            ..FleetExtra::default()
        };
        Self {
            related,
            extra: extra.encode(),
            ..Self::new(now, operation, &fleet_for_validation(fleet), old.map(fleet_for_validation).as_ref())
        }
    }
}

/// Returns a fleet as validation plugins see it. Of its status, only the name of the reservation is kept.
pub fn fleet_for_validation(fleet: &CelldFleet) -> CelldFleet {
    let reservation = fleet.status.as_ref().and_then(|status| status.reservation.clone());
    let status = reservation.map(|name| FleetStatus { reservation: Some(name), ..Default::default() });
    CelldFleet { metadata: fleet.metadata.clone(), spec: fleet.spec.clone(), status }
}

/// Returns true if two fleets of one namespace could need the same name for an object. Objects are named after their
/// fleet.
pub fn is_related(name: &str, other: &str) -> bool {
    let extends = |long: &str, short: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('-'));
    extends(name, other) || extends(other, name)
}

/// Returns the fleets to validate a new or updated fleet against: those in its namespace with a related name, and those
/// whose storage overlaps its own.
pub fn fleets_to_compare_with<F: Borrow<CelldFleet>>(
    fleet: &CelldFleet,
    all: impl IntoIterator<Item = F>,
) -> impl Iterator<Item = F> {
    let is_relevant = |other: &F| {
        let other = other.borrow();
        let is_same_namespace = other.namespace() == fleet.namespace();
        let shares_bucket =
            other.spec.storage.bucket == fleet.spec.storage.bucket && other.location().overlaps(&fleet.location());
        is_same_namespace && is_related(other.name(), fleet.name())
            || shares_bucket && !(is_same_namespace && other.name() == fleet.name())
    };
    all.into_iter().filter(is_relevant).take(MAX_RELATED)
}

/// Calls each validation plugin. Returns the findings of the plugins that answered, and the errors of those that did
/// not. This blocks.
pub fn validate(
    policies: &[Arc<Policy>],
    request: &Request,
    recorder: &mut Recorder,
) -> (Vec<Finding>, Vec<PolicyError>) {
    let mut findings = Vec::new();
    let mut errors = Vec::new();
    for policy in policies {
        match call_validation(policy, request, recorder) {
            Ok(found) => findings.extend(downgrade_existing_errors(policy, request, found, recorder)),
            Err(error) => errors.push(error),
        }
    }
    (findings, errors)
}

/// Turns an error into a warning if the old object has the same error. A rule that is newer than the object must not
/// keep its owner from editing something else.
fn downgrade_existing_errors(
    policy: &Policy,
    request: &Request,
    mut findings: Vec<Finding>,
    recorder: &mut Recorder,
) -> Vec<Finding> {
    if !findings.iter().any(|finding| finding.is_error) {
        return findings;
    }
    let Some(old) = request.old_object.clone() else { return findings };
    let earlier = Request { operation: Operation::Reconcile, object: old, old_object: None, ..request.clone() };
    let earlier = call_validation(policy, &earlier, recorder).unwrap_or_default();
    for finding in &mut findings {
        finding.is_error &= !earlier.contains(finding);
    }
    findings
}

fn call_validation(policy: &Policy, request: &Request, recorder: &mut Recorder) -> Result<Vec<Finding>, PolicyError> {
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
    let name = |text: &str| celld_text::clean(text, NAME_BYTES);
    let sentence = |text: &str| celld_text::clean(text, celld_text::MESSAGE_BYTES);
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
