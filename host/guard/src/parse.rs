//! Parses a stage's documents, identifies the object in each, and sets the fields that the operator controls.

use std::collections::BTreeMap;

use celld_api::{
    CelldFleet,
    fleet::{Kind, Part},
};
use celld_model::{
    Rule, Violation, ensure,
    facts::{Child, owner_reference},
};
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::Service,
    networking::v1::{Ingress, NetworkPolicy},
    policy::v1::PodDisruptionBudget,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// One stage's output.
#[derive(Debug, Default)]
pub struct Output {
    pub objects: BTreeMap<Part, Value>,
    /// The violation of the first routing object that could not be read. Routing objects are checked as a separate
    /// group.
    pub routing_violation: Option<Violation>,
}

pub fn read(fleet: &CelldFleet, documents: &[String]) -> Result<Output, Violation> {
    let mut output = Output::default();
    for (index, document) in documents.iter().enumerate() {
        let at = format!("objects[{index}]");
        let mut object: Value = serde_json::from_str(document).map_err(|error| {
            Violation::new(
                Rule::WellFormed,
                &at,
                format!("this is not JSON ({error}); return one manifest in each string"),
            )
        })?;
        ensure(
            object["metadata"].is_object(),
            Rule::WellFormed,
            &at,
            "this has no metadata; return one manifest in each string",
        )?;
        drop_empty(&mut object);
        let is_routing = [Kind::INGRESS, Kind::HTTP_ROUTE].iter().any(|kind| object["kind"] == kind.name)
            || object["kind"] == Kind::NETWORK_POLICY.name && object["metadata"]["name"] == fleet.routing_name();
        let result = identify(fleet, &object, &at).and_then(|part| {
            normalize(fleet, part, &mut object)?;
            let is_first = output.objects.insert(part, object).is_none();
            ensure(is_first, Rule::Name, part.key(), "this object is rendered twice; replace it instead of adding it")
        });
        match result {
            Err(violation) if is_routing => {
                output.routing_violation.get_or_insert(violation);
            }
            other => other?,
        }
    }
    Ok(output)
}

/// Removes the fields that are null or an empty list, which Kubernetes reads as absent.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty(field);
            !field.is_null() && !field.as_array().is_some_and(Vec::is_empty)
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        _ => {}
    }
}

fn identify(fleet: &CelldFleet, object: &Value, at: &str) -> Result<Part, Violation> {
    let [api_version, kind, name] = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
        .map(|value| value.as_str().unwrap_or_default());
    let is_kind = |other: Kind| (api_version, kind) == (other.api_version, other.name);
    let candidates: Vec<_> = Part::ALL.into_iter().filter(|part| is_kind(part.kind(fleet))).collect();
    if let Some(part) = candidates.iter().find(|part| part.name(fleet) == name) {
        return Ok(*part);
    }
    Err(if !candidates.is_empty() {
        let names: Vec<_> = candidates.iter().map(|part| part.name(fleet)).collect();
        Violation::new(
            Rule::Name,
            format!("{at}.metadata.name"),
            format!("the {kind} is named {name:?}; name it {}", names.join(" or ")),
        )
    } else if is_kind(Kind::DEPLOYMENT) || is_kind(Kind::STATEFUL_SET) {
        Violation::new(
            Rule::WorkloadShape,
            "workload.kind",
            format!("this fleet runs as a {}; render that", Part::Workload.kind(fleet).name),
        )
    } else {
        Violation::new(
            Rule::Kind,
            format!("{at}.kind"),
            format!("a fleet has no {api_version} {kind}; create it by other means"),
        )
    })
}

fn normalize(fleet: &CelldFleet, part: Part, object: &mut Value) -> Result<(), Violation> {
    let kind = part.kind(fleet);
    match kind {
        Kind::DEPLOYMENT => check_types::<Deployment>(part, object),
        Kind::STATEFUL_SET => check_types::<StatefulSet>(part, object),
        Kind::SERVICE => check_types::<Service>(part, object),
        Kind::NETWORK_POLICY => check_types::<NetworkPolicy>(part, object),
        Kind::DISRUPTION_BUDGET => check_types::<PodDisruptionBudget>(part, object),
        Kind::INGRESS => check_types::<Ingress>(part, object),
        // The API server validates the other kinds against their CRDs.
        _ => check_types::<Child>(part, object),
    }?;
    remove(object, &["status"]);
    // With an owner, the garbage collector could delete the object, and other operators would disown it.
    remove(&mut object["metadata"], &["ownerReferences"]);
    check_keys(object, part.key(), &["apiVersion", "kind", "metadata", "spec"])?;
    check_keys(
        &object["metadata"],
        &format!("{}.metadata", part.key()),
        &["name", "namespace", "labels", "annotations"],
    )?;
    ensure(
        object["spec"].is_object(),
        Rule::WellFormed,
        format!("{}.spec", part.key()),
        "there is no spec; render one",
    )?;
    if object["metadata"].get("namespace").is_none() {
        object["metadata"]["namespace"] = fleet.namespace().into();
    }
    if part.is_owned() {
        object["metadata"]["ownerReferences"] = json!([owner_reference(fleet)]);
    }
    let spec = &mut object["spec"];
    if part == Part::Workload {
        spec["replicas"] = fleet.spec.replicas.into();
    }
    if kind == Kind::STATEFUL_SET {
        spec["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Retain", "whenScaled": "Retain"});
        // Some libraries write these fields into a claim template, where they mean nothing.
        for claim in spec.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten() {
            remove(claim, &["apiVersion", "kind", "status"]);
        }
    }
    Ok(())
}

/// Checks that an object deserializes as `K`. The other rules can then rely on the type of each field.
fn check_types<K: DeserializeOwned>(part: Part, object: &Value) -> Result<(), Violation> {
    // Keeping track of the path costs an allocation for each key, and only a refusal needs it.
    if K::deserialize(object).is_ok() {
        return Ok(());
    }
    serde_path_to_error::deserialize::<_, K>(object).map(drop).map_err(|error| {
        Violation::new(Rule::WellFormed, format!("{}.{}", part.key(), error.path()), error.inner().to_string())
    })
}

fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn check_keys(object: &Value, at: &str, keys: &[&str]) -> Result<(), Violation> {
    let unexpected = object.as_object().and_then(|fields| fields.keys().find(|key| !keys.contains(&key.as_str())));
    match unexpected {
        Some(key) => {
            Err(Violation::new(Rule::WellFormed, format!("{at}.{key}"), "no plugin sets this field; leave it out"))
        }
        None => Ok(()),
    }
}

/// Parses and normalizes the objects of one stage's answer. It checks only that they are well formed, and have the
/// kinds and names of the fleet's objects.
pub fn objects_of(fleet: &CelldFleet, documents: &[String]) -> Result<BTreeMap<Part, Value>, Violation> {
    read(fleet, documents).map(|output| output.objects)
}
