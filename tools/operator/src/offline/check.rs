//! Checks manifests against the CRDs, and then with the validation plugins.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, bail};
use celld_api::{CelldFleet, CelldPreview, CelldPreviewPolicy, CelldStorageReservation, crd};
use celld_catalog::{BUILTIN, Catalog, Policy, config::Namespaces};
use celld_manifest::path;
use celld_model::PolicyError;
use celld_policy::{Finding, Request, record::Recorder};
use celld_sandbox::validation::Operation;
use celld_schema::{Admitted, Definition};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    cluster_state::ClusterState,
    input::{FLEET, Input, Manifest, POLICY, PREVIEW, RESERVATION},
    report::{Entry, Report, Severity},
};

/// A fleet that could be deserialized. It may still be invalid.
pub struct Candidate<'a> {
    pub manifest: &'a Manifest,
    pub fleet: CelldFleet,
    /// The fleet as the API server would store it.
    pub stored: Value,
}

/// An object that is well formed under its CRD.
struct Object<'a> {
    manifest: &'a Manifest,
    stored: Value,
    /// The stored version that this object replaces.
    old: Option<Value>,
    /// The fields that the CRD has refused.
    refused: Vec<String>,
}

/// Checks the manifests in `input`, and returns the report and the fleets that could be read. `old` holds the objects
/// that exist already. A manifest with the same kind, namespace and name as one of them is checked as an update.
pub fn check<'a>(catalog: &Catalog, input: &'a Input, old: &Input) -> Result<(Report, Vec<Candidate<'a>>)> {
    let mut old_faults = old.faults.iter().cloned().chain(old.manifests.iter().flat_map(Manifest::ambiguities));
    if let Some(fault) = old_faults.find(|fault| fault.severity == Severity::Error) {
        bail!("cannot use --old: {fault}");
    }
    let mut definitions = Definitions::default();
    let earlier: HashMap<_, _> = old.manifests.iter().map(|manifest| (manifest.identity(), manifest)).collect();
    let mut findings = input.faults.clone();
    let mut objects = Vec::new();
    let mut seen = HashMap::new();
    for manifest in &input.manifests {
        if let Some(first) = seen.insert(manifest.identity(), manifest)
            && !manifest.name.is_empty()
        {
            let message = format!("it is also defined at {}:{}", first.file, first.document.line(""));
            let location = manifest.location("metadata.name");
            let remedy = "keep one, unless they are for different clusters";
            findings
                .push(Entry::error(location, "metadata.name", "celld.file.duplicate", &message, remedy).into_warning());
        }
        // Any other finding would rest on a reading that kubectl may not share.
        let ambiguities = manifest.ambiguities();
        if !ambiguities.is_empty() {
            findings.extend(ambiguities);
            continue;
        }
        let stored = earlier.get(&manifest.identity()).map(|old| definitions.stored(old)).transpose()?;
        let Admitted { object, faults, well_formed } = definitions.admit(manifest, stored.as_ref());
        let entries = faults.iter().map(|fault| {
            Entry::error(manifest.location(&fault.field), &fault.field, fault.key, &fault.message, &fault.remedy)
        });
        findings.extend(entries);
        if well_formed {
            objects.push(Object {
                manifest,
                stored: object,
                old: stored,
                refused: faults.into_iter().map(|fault| fault.field).collect(),
            });
        }
    }

    // An existing object must count as older than a new one, even if its manifest has no creation time.
    let creation_time = |old: &Value| {
        let time = &old["metadata"]["creationTimestamp"];
        if time.is_string() { time.clone() } else { serde_json::json!(Time(Timestamp::UNIX_EPOCH)) }
    };
    let untouched = old.manifests.iter().filter(|manifest| !seen.contains_key(&manifest.identity()));
    let mut all: Vec<_> = untouched.filter_map(|manifest| definitions.stored(manifest).ok()).collect();
    for stored in &mut all {
        stored["metadata"]["creationTimestamp"] = creation_time(stored);
    }
    for Object { stored, old, .. } in &mut objects {
        if let Some(old) = old {
            old["metadata"]["creationTimestamp"] = creation_time(old);
            stored["metadata"]["creationTimestamp"] = creation_time(old);
        }
        all.push(stored.clone());
    }
    let cluster = ClusterState::of(catalog, &all)?;
    for object in &objects {
        findings.extend(run_plugins(catalog, &input.namespaces, &cluster, object)?);
        if object.manifest.kind == FLEET
            && let Some((fleet, old)) = object.versions()
        {
            let locate = |finding: Finding| Entry::from_plugin(object.manifest.location(&finding.field), finding);
            findings.extend(guard_findings(catalog, &fleet, old.as_ref()).into_iter().map(locate));
        }
        if object.manifest.kind == PREVIEW
            && object.refused.is_empty()
            && let Some((preview, None)) = object.versions()
            && let Some(fleet) = cluster.fleet_of_new_preview(preview, catalog)
        {
            findings.extend(check_preview_fleet(catalog, &input.namespaces, object.manifest, &fleet)?);
        }
    }
    let candidate = |Object { manifest, stored, .. }| {
        Some(Candidate { manifest, fleet: CelldFleet::deserialize(&stored).ok()?, stored })
    };
    let candidates = objects.into_iter().filter(|object| object.manifest.kind == FLEET).filter_map(candidate).collect();
    Ok((Report::new(input.manifests.len(), findings), candidates))
}

impl Object<'_> {
    /// Deserializes the new version of the object, and the old version if there is one.
    fn versions<K: DeserializeOwned>(&self) -> Option<(K, Option<K>)> {
        Some((K::deserialize(&self.stored).ok()?, self.old.as_ref().and_then(|old| K::deserialize(old).ok())))
    }
}

/// Calls the validation plugins about an object. There are no findings for a kind that no plugin checks, or for an object
/// that cannot be deserialized.
fn call_plugins(
    cluster: &ClusterState,
    plugins: &[Arc<Policy>],
    object: &Object<'_>,
) -> (Vec<Finding>, Vec<PolicyError>) {
    let now = Timestamp::now();
    let operation = if object.old.is_some() { Operation::Update } else { Operation::Create };
    let call = |request| celld_policy::validate(plugins, &request, &mut Recorder::disabled());
    let results = match object.manifest.kind {
        FLEET => object.versions().map(|(fleet, old)| {
            call(Request::for_fleet(now, operation, &fleet, old.as_ref(), cluster.fleets_to_compare_with(&fleet)))
        }),
        PREVIEW => object.versions().map(|(preview, old)| cluster.validate_preview(plugins, &preview, old.as_ref())),
        POLICY => object
            .versions::<CelldPreviewPolicy>()
            .map(|(policy, old)| call(Request::new(now, operation, &policy, old.as_ref()))),
        _ => None,
    };
    results.unwrap_or_default()
}

/// Returns what the guard finds in a fleet's spec. Without a configuration, it is not known what an administrator has
/// consented to, so a lack of consent is only a warning.
fn guard_findings(catalog: &Catalog, fleet: &CelldFleet, old: Option<&CelldFleet>) -> Vec<Finding> {
    let mut findings = celld_policy::check_spec(fleet, old, &catalog.config.consent);
    if catalog.config.is_absent() {
        for finding in findings.iter_mut().filter(|finding| finding.key != celld_policy::RESERVED_VALUE) {
            finding.is_error = false;
        }
    }
    findings
}

/// Returns the errors for which the operator would not create a preview's fleet.
fn check_preview_fleet(
    catalog: &Catalog,
    namespaces: &Namespaces,
    preview: &Manifest,
    fleet: &CelldFleet,
) -> Result<Vec<Entry>> {
    let request = Request::for_fleet(Timestamp::now(), Operation::Reconcile, fleet, None, []);
    let plugins = catalog.select(namespaces.subject(&fleet.metadata)).validation;
    let (mut findings, errors) = celld_policy::validate(&plugins, &request, &mut Recorder::disabled());
    findings.extend(guard_findings(catalog, fleet, None));
    if let Some(error) = errors.first() {
        bail!("cannot check the fleet of the preview {} in {}: {error}", preview.name, preview.file);
    }
    let describe = |mut finding: Finding| {
        finding.message = format!("the preview's fleet would not be valid: {}", finding.message);
        Entry::from_plugin(preview.location(""), finding)
    };
    Ok(findings.into_iter().filter(|finding| finding.is_error).map(describe).collect())
}

fn run_plugins(
    catalog: &Catalog,
    namespaces: &Namespaces,
    cluster: &ClusterState,
    object: &Object<'_>,
) -> Result<Vec<Entry>> {
    let Object { manifest, stored, refused, .. } = object;
    let labels = Deserialize::deserialize(&stored["metadata"]["labels"]).ok();
    let metadata = ObjectMeta { namespace: manifest.namespace.clone(), labels, ..ObjectMeta::default() };
    let policies = catalog.select(namespaces.subject(&metadata));
    let (mut findings, errors) = call_plugins(cluster, &policies.validation, object);
    if let Some(error) = errors.first() {
        let noun = manifest.kind.trim_start_matches("Celld").to_lowercase();
        bail!("cannot check the {noun} {} in {}: {error}", manifest.name, manifest.file);
    }
    // The built-in plugin repeats the CRD's rules. Drop the repeats, so that each fault is reported once.
    let is_entry_of = |field: &str, list: &str| field.strip_prefix(list).is_some_and(|rest| rest.starts_with('['));
    findings.retain(|finding| {
        let is_repeat = |field: &String| {
            path::segments(&finding.field) == path::segments(field)
                || (is_entry_of(&finding.field, field) && finding.field.ends_with(']'))
        };
        finding.plugin != BUILTIN || !refused.iter().any(is_repeat)
    });
    Ok(findings.into_iter().map(|finding| Entry::from_plugin(manifest.location(&finding.field), finding)).collect())
}

/// The compiled CRDs, by kind. Each CRD is compiled when it is first needed.
#[derive(Default)]
struct Definitions(HashMap<&'static str, Definition>);

impl Definitions {
    /// Checks a manifest as the API server would, which ignores the status in a manifest. The exception is an update of
    /// a reservation, because only a reservation's status has rules, and they apply to a change.
    fn admit(&mut self, manifest: &Manifest, stored: Option<&Value>) -> Admitted {
        let status = stored.and_then(|stored| manifest.document.value.get("status").or(stored.get("status")));
        self.admit_with(manifest, status, stored)
    }

    /// Returns an existing object as the API server would hold it. Its faults are ignored unless it is malformed.
    fn stored(&mut self, manifest: &Manifest) -> Result<Value> {
        let Admitted { object, faults, well_formed } =
            self.admit_with(manifest, manifest.document.value.get("status"), None);
        match faults.first() {
            Some(fault) if !well_formed => bail!(
                "cannot use --old: {}:{}: {}: {}; {}",
                manifest.file,
                manifest.document.line(&fault.field),
                fault.field,
                fault.message,
                fault.remedy
            ),
            _ => Ok(object),
        }
    }

    fn admit_with(&mut self, manifest: &Manifest, status: Option<&Value>, stored: Option<&Value>) -> Admitted {
        let mut object = manifest.document.value.clone();
        object["status"] = match status {
            Some(status) if manifest.kind == RESERVATION => status.clone(),
            _ => Value::Null,
        };
        if manifest.kind == POLICY
            && let Some(fields) = object.as_object_mut()
        {
            fields.remove("status");
        }
        if let (Some(namespace), Some(metadata)) =
            (&manifest.namespace, object.get_mut("metadata").and_then(Value::as_object_mut))
        {
            // A namespace of the wrong type is kept, so that the CRD reports it.
            let written = metadata.entry("namespace").or_insert(Value::Null);
            if written.is_null() || written == "" {
                *written = namespace.as_str().into();
            }
        }
        let schema = match manifest.kind {
            FLEET => crd::schema::<CelldFleet>,
            PREVIEW => crd::schema::<CelldPreview>,
            POLICY => crd::schema::<CelldPreviewPolicy>,
            _ => crd::schema::<CelldStorageReservation>,
        };
        self.0.entry(manifest.kind).or_insert_with(|| Definition::new(schema())).admit(object, stored)
    }
}
