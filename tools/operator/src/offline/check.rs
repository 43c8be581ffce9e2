//! Takes manifests through the CRD and then through the validation plugins.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, bail};
use celld_api::{CelldFleet, CelldPreview, CelldPreviewPolicy, CelldStorageReservation, crd};
use celld_catalog::{BUILTIN, Catalog};
use celld_manifest::path;
use celld_policy::{Request, fleets_to_compare_with, record::Recorder};
use celld_previews::plan::{RelatedObjects, validation_request};
use celld_sandbox::validation::Operation;
use celld_schema::{Admitted, Definition};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    input::{FLEET, Input, Manifest, POLICY, PREVIEW, RESERVATION},
    report::{Entry, Report},
};

/// A fleet that could be read, whatever its faults.
pub struct Candidate<'a> {
    pub manifest: &'a Manifest,
    pub fleet: CelldFleet,
    /// As the API server would store it.
    pub stored: Value,
}

/// An object that the CRD could read.
struct Object<'a> {
    manifest: &'a Manifest,
    stored: Value,
    /// The version that it replaces.
    old: Option<Value>,
    /// The fields that the CRD has refused.
    refused: Vec<String>,
}

/// `old` holds the versions that objects of the same name replace.
pub fn check<'a>(catalog: &Catalog, input: &'a Input, old: &Input) -> Result<(Report, Vec<Candidate<'a>>)> {
    if let Some(fault) = old.faults.first() {
        bail!("cannot use --old: {fault}");
    }
    let mut definitions = Definitions::default();
    let earlier: HashMap<_, _> = old.manifests.iter().map(|manifest| (manifest.identity(), manifest)).collect();
    let (mut findings, mut objects, mut seen) = (input.faults.clone(), Vec::new(), HashMap::new());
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
        if well_formed {
            objects.push(Object {
                manifest,
                stored: object,
                old: stored,
                refused: faults.into_iter().map(|fault| fault.field).collect(),
            });
        }
    }

    // What exists came before whatever does not, whether or not its manifest says when.
    let since_ever = |old: &Value| {
        Some(&old["metadata"]["creationTimestamp"])
            .filter(|time| time.is_string())
            .cloned()
            .unwrap_or_else(|| serde_json::json!(Time(Timestamp::UNIX_EPOCH)))
    };
    let untouched = old.manifests.iter().filter(|manifest| !seen.contains_key(&manifest.identity()));
    let mut all: Vec<_> = untouched.filter_map(|manifest| definitions.stored(manifest).ok()).collect();
    for stored in &mut all {
        stored["metadata"]["creationTimestamp"] = since_ever(stored);
    }
    for Object { stored, old, .. } in &mut objects {
        if let Some(old) = old {
            old["metadata"]["creationTimestamp"] = since_ever(old);
            stored["metadata"]["creationTimestamp"] = since_ever(old);
        }
        all.push(stored.clone());
    }
    let world =
        World { fleets: of_kind(&all, FLEET), previews: of_kind(&all, PREVIEW), policies: of_kind(&all, POLICY) };
    for object in &objects {
        findings.extend(
            world
                .request(object)
                .map(|request| ask_plugins(catalog, object, &request))
                .transpose()?
                .into_iter()
                .flatten(),
        );
    }
    let candidate = |Object { manifest, stored, .. }| {
        Some(Candidate { manifest, fleet: CelldFleet::deserialize(&stored).ok()?, stored })
    };
    let candidates = objects.into_iter().filter(|object| object.manifest.kind == FLEET).filter_map(candidate).collect();
    Ok((Report::new(input.manifests.len(), findings), candidates))
}

/// Everything that would exist once the manifests were applied.
struct World {
    fleets: Vec<Arc<CelldFleet>>,
    previews: Vec<Arc<CelldPreview>>,
    policies: Vec<Arc<CelldPreviewPolicy>>,
}

fn of_kind<K: DeserializeOwned>(all: &[Value], kind: &str) -> Vec<Arc<K>> {
    all.iter()
        .filter(|object| object["kind"] == kind)
        .filter_map(|object| K::deserialize(object).ok().map(Arc::new))
        .collect()
}

impl Object<'_> {
    fn versions<K: DeserializeOwned>(&self) -> Option<(K, Option<K>)> {
        Some((K::deserialize(&self.stored).ok()?, self.old.as_ref().and_then(|old| K::deserialize(old).ok())))
    }
}

impl World {
    /// None for a kind that no plugin checks.
    fn request(&self, object: &Object<'_>) -> Option<Request> {
        let (now, operation) =
            (Timestamp::now(), if object.old.is_some() { Operation::Update } else { Operation::Create });
        match object.manifest.kind {
            FLEET => object.versions().map(|(fleet, old)| {
                Request::for_fleet(
                    now,
                    operation,
                    &fleet,
                    old.as_ref(),
                    fleets_to_compare_with(&fleet, self.fleets.iter().map(|it| &**it)),
                )
            }),
            PREVIEW => object.versions::<CelldPreview>().map(|(preview, old)| {
                let home = preview.namespace();
                let fleets: Vec<_> = self.fleets.iter().filter(|it| it.namespace() == home).cloned().collect();
                let related = RelatedObjects {
                    parent: fleets.iter().find(|it| it.name() == preview.spec.fleet_ref.name).cloned(),
                    policy: self.policies.iter().find(|it| it.namespace() == home).cloned(),
                    previews: self.previews.iter().filter(|it| it.namespace() == home).cloned().collect(),
                    fleets,
                };
                validation_request(now, operation, (&preview, old.as_ref()), &related, old.is_some())
            }),
            POLICY => object
                .versions::<CelldPreviewPolicy>()
                .map(|(policy, old)| Request::new(now, operation, &policy, old.as_ref())),
            _ => None,
        }
    }
}

fn ask_plugins(catalog: &Catalog, object: &Object<'_>, request: &Request) -> Result<Vec<Entry>> {
    let Object { manifest, stored, refused, .. } = object;
    let labels = Deserialize::deserialize(&stored["metadata"]["labels"]).ok();
    let policies = catalog.select(manifest.namespace.as_deref().unwrap_or_default(), labels.as_ref());
    let (mut findings, errors) = celld_policy::validate(&policies.validation, request, &mut Recorder::disabled());
    if let Some(error) = errors.first() {
        let noun = manifest.kind.trim_start_matches("Celld").to_lowercase();
        bail!("cannot check the {noun} {} in {}: {error}", manifest.name, manifest.file);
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

/// By kind. Each is compiled when it is first needed.
#[derive(Default)]
struct Definitions(HashMap<&'static str, Definition>);

impl Definitions {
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
        object["status"] = status.filter(|_| manifest.kind == RESERVATION).cloned().unwrap_or_default();
        if manifest.kind == POLICY {
            object.as_object_mut().map(|fields| fields.remove("status"));
        }
        if let (Some(namespace), Some(metadata)) =
            (&manifest.namespace, object.get_mut("metadata").and_then(Value::as_object_mut))
        {
            // A namespace of the wrong type stays, to be reported.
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
