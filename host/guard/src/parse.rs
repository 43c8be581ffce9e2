//! Reads a stage's documents, tells which object each one is, and sets the fields that are the host's.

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
    /// The first routing object that could not be taken in. Those are judged as a group of their own.
    pub routing_fault: Option<Violation>,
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
        let taken = identify(fleet, &object, &at).and_then(|part| {
            normalize(fleet, part, &mut object)?;
            let is_first = output.objects.insert(part, object).is_none();
            ensure(is_first, Rule::Name, part.key(), "this object is rendered twice; replace it instead of adding it")
        });
        match taken {
            Err(violation) if is_routing => drop(output.routing_fault.get_or_insert(violation)),
            other => other?,
        }
    }
    Ok(output)
}

/// Kubernetes reads a null and an empty list as an absent field.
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
    let is = |other: Kind| (api_version, kind) == (other.api_version, other.name);
    let candidates: Vec<_> = Part::ALL.into_iter().filter(|part| is(part.kind(fleet))).collect();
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
    } else if is(Kind::DEPLOYMENT) || is(Kind::STATEFUL_SET) {
        Violation::new(
            Rule::WorkloadShape,
            "workload.kind",
            format!("this layout runs as a {}; render that", Part::Workload.kind(fleet).name),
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
        // The cluster's own CRD is the judge of the others.
        _ => check_types::<Child>(part, object),
    }?;
    remove(object, &["status"]);
    // With an owner, the garbage collector could delete the object, and other operators would disown it.
    remove(&mut object["metadata"], &["ownerReferences"]);
    only(object, part.key(), &["apiVersion", "kind", "metadata", "spec"])?;
    only(&object["metadata"], &format!("{}.metadata", part.key()), &["name", "namespace", "labels", "annotations"])?;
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
        // Some libraries write these into a claim template, and they mean nothing there.
        for claim in spec.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten() {
            remove(claim, &["apiVersion", "kind", "status"]);
        }
    }
    Ok(())
}

/// After this, the other rules can read a field without doubting its type.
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

fn only(object: &Value, at: &str, keys: &[&str]) -> Result<(), Violation> {
    let stray = object.as_object().and_then(|fields| fields.keys().find(|key| !keys.contains(&key.as_str())));
    stray.map_or(Ok(()), |key| {
        Err(Violation::new(Rule::WellFormed, format!("{at}.{key}"), "no plugin sets this field; leave it out"))
    })
}

/// The objects of one stage's answer, held to no rule but that they are the fleet's.
pub fn objects_of(fleet: &CelldFleet, documents: &[String]) -> Result<BTreeMap<Part, Value>, Violation> {
    read(fleet, documents).map(|output| output.objects)
}
