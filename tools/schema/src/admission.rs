//! Defaults and validates a custom resource as an API server does before it stores the resource.

use celld_api::crd::patterns;
use celld_manifest::path;
use kube_cel::{CompiledSchema, ErrorKind, ValidationError, Validator};
use serde_json::{Value, json};

use crate::{
    fault::Fault,
    schema::{self, Checker, Patterns},
};

/// The schema and the rules of one kind.
pub struct Definition {
    schema: Value,
    rules: CompiledSchema,
    validator: Validator,
    patterns: Patterns,
}

/// An object after admission.
#[derive(Clone, Debug)]
pub struct Admitted {
    /// The object as it would be stored: with defaults, and without nulls and unknown fields.
    pub object: Value,
    /// The reasons why an API server would refuse the object. The list is empty if the object is valid.
    pub faults: Vec<Fault>,
    /// True if every required field is present and has the right type, so that further checks can read the object.
    pub well_formed: bool,
}

impl Definition {
    /// Creates a definition from the `openAPIV3Schema` of a CRD.
    pub fn new(mut schema: Value) -> Self {
        let rules = kube_cel::compile_schema(&schema);
        schema["properties"]["metadata"] = metadata_schema();
        if let Some(required) = schema["required"].as_array_mut() {
            required.push("metadata".into());
        }
        Self { schema, rules, validator: Validator::new(), patterns: Patterns::default() }
    }

    /// Checks the creation of `object` or, given the stored object that it replaces, the update.
    pub fn admit(&mut self, mut object: Value, old: Option<&Value>) -> Admitted {
        // The API server manages these fields itself, whatever a manifest says.
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        }
        let mut checker = Checker::default();
        checker.check(&mut self.patterns, &self.schema, &mut object, "");
        let Checker { mut faults, malformed } = checker;
        if !malformed {
            let mut old = old.cloned();
            if let Some(old) = &mut old {
                align_lists(&self.schema, old, &object);
            }
            let errors = self.validator.validate_compiled(&self.rules, &object, old.as_ref()).err();
            for error in errors.into_iter().flatten() {
                let fault = rule_fault(&error);
                // If a rule cannot be evaluated on a value that is already refused, the rule's error adds nothing.
                let parent = fault.field.rsplit_once('.').map_or("", |(parent, _)| parent);
                let is_redundant = error.kind != ErrorKind::ValidationFailure
                    && faults.iter().any(|earlier| path::is_within(&earlier.field, parent));
                if !is_redundant {
                    faults.push(fault);
                }
            }
        }
        Admitted { object, faults, well_formed: !malformed }
    }
}

const SERVER_METADATA: [&str; 7] = [
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
];

fn metadata_schema() -> Value {
    let text = json!({"type": "string"});
    let keys = json!({"type": "string", "pattern": patterns::QUALIFIED_NAME});
    let map = |values: &Value| json!({"type": "object", "propertyNames": keys, "additionalProperties": values});
    json!({
        "type": "object",
        "required": ["name"],
        "properties": {
            "name": text,
            "generateName": text,
            "namespace": {"type": "string", "maxLength": 63, "pattern": patterns::DNS_LABEL},
            "uid": text,
            "creationTimestamp": {"type": "string", "format": "date-time"},
            "labels": map(&json!({"type": "string", "pattern": patterns::LABEL_VALUE})),
            "annotations": map(&text),
            "finalizers": {"type": "array", "items": text},
        },
    })
}

fn rule_fault(error: &ValidationError) -> Fault {
    let (message, remedy) = match error.kind {
        ErrorKind::ValidationFailure => error.message.split_once("; ").unwrap_or((&error.message, "")),
        _ => (
            error.message.as_str(),
            "correct the values that the rule compares; among quantities, K is not a unit and Ki is",
        ),
    };
    Fault::new(error.field_path.trim_start_matches('.'), "celld.schema.rule", message, remedy)
}

/// Sorts the old object's `set` and `map` lists into the order of the new object's lists. Kubernetes ignores their
/// order when it compares them, but the CEL library does not.
fn align_lists(schema: &Value, old: &mut Value, new: &Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                align_lists(&schema["properties"][key], value, new.get(key).unwrap_or(&Value::Null));
            }
        }
        (Value::Array(old), Value::Array(new)) => old.sort_by_cached_key(|item| {
            let identity = schema::identity(schema, item)?;
            new.iter().position(|other| schema::identity(schema, other).as_ref() == Some(&identity))
        }),
        _ => {}
    }
}
