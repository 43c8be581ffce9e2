//! Takes manifests through the CRD and then through the validation plugins.

use std::collections::HashMap;

use anyhow::{Result, bail};
use celld_api::{CelldFleet, CelldStorageReservation, crd};
use celld_catalog::{BUILTIN, Catalog};
use celld_decide::{Request, bearing_on};
use celld_manifest::{Admitted, Definition, path};
use celld_sandbox::validation::Operation;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::Value;

use super::{
    input::{FLEET, Input, Manifest},
    report::{Entry, Report},
};

/// A fleet that could be read, whatever its faults.
pub struct Candidate<'a> {
    pub manifest: &'a Manifest,
    pub fleet: CelldFleet,
    /// As the API server would store it.
    pub stored: Value,
    old: Option<CelldFleet>,
    /// The fields that the CRD has refused.
    refused: Vec<String>,
}

/// `old` holds the versions that objects of the same name replace.
pub fn check<'a>(catalog: &Catalog, input: &'a Input, old: &Input) -> Result<(Report, Vec<Candidate<'a>>)> {
    if let Some(fault) = old.faults.first() {
        bail!("cannot use --old: {fault}");
    }
    let mut definitions = Definitions::new();
    let earlier: HashMap<_, _> = old.manifests.iter().map(|manifest| (manifest.identity(), manifest)).collect();
    let (mut findings, mut candidates, mut seen) = (input.faults.clone(), Vec::new(), HashMap::new());
    for manifest in &input.manifests {
        if let Some(first) = seen.insert(manifest.identity(), manifest).filter(|_| !manifest.name.is_empty()) {
            let message = format!("it is also defined at {}:{}", first.file, first.document.line(""));
            let place = manifest.place("metadata.name");
            let remedy = "keep one, unless they are for different clusters";
            findings
                .push(Entry::error(place, "metadata.name", "celld.file.duplicate", &message, remedy).into_warning());
        }
        let stored = earlier.get(&manifest.identity()).map(|old| definitions.stored(old)).transpose()?;
        let Admitted { object, faults, well_formed } = definitions.admit(manifest, stored.as_ref());
        let entries = faults.iter().map(|fault| {
            Entry::error(manifest.place(&fault.field), &fault.field, fault.key, &fault.message, &fault.remedy)
        });
        findings.extend(entries);
        if let Some(fleet) = CelldFleet::deserialize(&object).ok().filter(|_| well_formed && manifest.kind == FLEET) {
            let old = stored.and_then(|stored| CelldFleet::deserialize(stored).ok());
            candidates.push(Candidate {
                manifest,
                fleet,
                stored: object,
                old,
                refused: faults.into_iter().map(|fault| fault.field).collect(),
            });
        }
    }
    // A fleet that exists came before any that does not, whether or not its manifest says when.
    let since_ever = |fleet: &mut CelldFleet| {
        fleet.metadata.creation_timestamp.get_or_insert(Time(Timestamp::UNIX_EPOCH));
    };
    let untouched = old.manifests.iter().filter(|manifest| !seen.contains_key(&manifest.identity()));
    let mut fleets: Vec<_> =
        untouched.filter_map(|manifest| CelldFleet::deserialize(definitions.stored(manifest).ok()?).ok()).collect();
    fleets.iter_mut().for_each(since_ever);
    for Candidate { fleet, old, .. } in &mut candidates {
        if let Some(old) = old {
            since_ever(old);
            fleet.metadata.creation_timestamp.clone_from(&old.metadata.creation_timestamp);
        }
        fleets.push(fleet.clone());
    }
    for candidate in &candidates {
        findings.extend(ask_plugins(catalog, candidate, &fleets)?);
    }
    Ok((Report::new(input.manifests.len(), findings), candidates))
}

fn ask_plugins(catalog: &Catalog, candidate: &Candidate<'_>, all: &[CelldFleet]) -> Result<Vec<Entry>> {
    let Candidate { manifest, fleet, old, refused, .. } = candidate;
    let related = bearing_on(fleet, all);
    let operation = if old.is_some() { Operation::Update } else { Operation::Create };
    let request = Request::for_fleet(Timestamp::now(), operation, fleet, old.as_ref(), related);
    let policies = catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
    let (mut findings, errors) = celld_decide::validate(&policies.validation, &request);
    if let Some(error) = errors.first() {
        bail!("cannot check the fleet {} in {}: {error}", fleet.name(), manifest.file);
    }
    // The built-in repeats the CRD's rules, and one fault needs one line.
    let is_entry_of = |field: &str, list: &str| field.strip_prefix(list).is_some_and(|rest| rest.starts_with('['));
    findings.retain(|finding| {
        let is_repeat = |field: &String| {
            path::segments(&finding.field) == path::segments(field)
                || is_entry_of(&finding.field, field) && finding.field.ends_with(']')
        };
        finding.plugin != BUILTIN || !refused.iter().any(is_repeat)
    });
    Ok(findings.into_iter().map(|finding| Entry::from_plugin(manifest.place(&finding.field), finding)).collect())
}

struct Definitions {
    fleet: Definition,
    reservation: Definition,
}

impl Definitions {
    fn new() -> Self {
        Self {
            fleet: Definition::new(crd::schema::<CelldFleet>()),
            reservation: Definition::new(crd::schema::<CelldStorageReservation>()),
        }
    }

    /// The API server ignores the status in a manifest. Only a reservation's has rules, which apply to a change.
    fn admit(&mut self, manifest: &Manifest, stored: Option<&Value>) -> Admitted {
        let status = stored.and_then(|stored| manifest.document.value.get("status").or(stored.get("status")));
        self.admit_with(manifest, status, stored)
    }

    /// An earlier version as the API server would hold it. Its own faults do not matter.
    fn stored(&mut self, manifest: &Manifest) -> Result<Value> {
        let Admitted { object, faults, well_formed } =
            self.admit_with(manifest, manifest.document.value.get("status"), None);
        match faults.first().filter(|_| !well_formed) {
            Some(fault) => bail!(
                "cannot use --old: {}:{}: {}: {}; {}",
                manifest.file,
                manifest.document.line(&fault.field),
                fault.field,
                fault.message,
                fault.remedy
            ),
            None => Ok(object),
        }
    }

    fn admit_with(&mut self, manifest: &Manifest, status: Option<&Value>, stored: Option<&Value>) -> Admitted {
        let mut object = manifest.document.value.clone();
        object["status"] = status.filter(|_| manifest.kind != FLEET).cloned().unwrap_or_default();
        if let (Some(namespace), Some(metadata)) =
            (&manifest.namespace, object.get_mut("metadata").and_then(Value::as_object_mut))
        {
            // A namespace of the wrong type stays, to be reported.
            let written = metadata.entry("namespace").or_insert(Value::Null);
            if written.is_null() || written == "" {
                *written = namespace.as_str().into();
            }
        }
        if manifest.kind == FLEET { &mut self.fleet } else { &mut self.reservation }.admit(object, stored)
    }
}
