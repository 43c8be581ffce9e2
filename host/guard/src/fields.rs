//! Knows the fields of each kind that a fleet has, so that a misspelled field is found without a cluster.
//!
//! `fields.json` maps the name of each type to its fields, and each field to its type. A type is the name of another
//! entry, `[]` before the type of a list's entries, `{}` before the type of a map's values, `value` for a string, a
//! number or a boolean, or `any`. It covers Kubernetes 1.37, the Gateway API 1.6 and Istio 1.30.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use celld_manifest::{nearest, path};
use serde_json::Value;

const ANY: &str = "any";

type Fields = BTreeMap<&'static str, &'static str>;

static TYPES: LazyLock<BTreeMap<&'static str, Fields>> =
    LazyLock::new(|| serde_json::from_str(include_str!("fields.json")).expect("a test reads this file"));

/// A name that is not a field at its place in an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownField {
    name: String,
    /// The field whose name is most like it, if any is close.
    near: Option<&'static str>,
}

impl UnknownField {
    fn among(name: &str, fields: Option<&Fields>) -> Self {
        Self { name: name.to_owned(), near: nearest(name, fields.into_iter().flat_map(Fields::keys).copied()) }
    }

    /// Returns true if a known field has a similar name.
    pub fn has_suggestion(&self) -> bool {
        self.near.is_some()
    }
}

impl fmt::Display for UnknownField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no field {}", self.name)?;
        self.near.map_or(Ok(()), |near| write!(f, " (did you mean {near}?)"))
    }
}

/// Returns the path of each field of an object of this kind that Kubernetes would drop. The paths start with `root`.
pub fn unknown_in(kind: &'static str, object: &Value, root: &str) -> Vec<(String, UnknownField)> {
    let mut found = Vec::new();
    walk(kind, object, &|| root.to_owned(), &mut found);
    found
}

/// `path_of_value` is called only for an unknown field, so that a correct object costs no allocation.
fn walk(
    type_name: &'static str,
    value: &Value,
    path_of_value: &dyn Fn() -> String,
    found: &mut Vec<(String, UnknownField)>,
) {
    if let Some(entry_type) = type_name.strip_prefix("[]") {
        for (index, entry) in value.as_array().into_iter().flatten().enumerate() {
            let path_of_entry = || match entry["name"].as_str() {
                Some(name) => path::entry(&path_of_value(), name),
                None => path::entry(&path_of_value(), index),
            };
            walk(entry_type, entry, &path_of_entry, found);
        }
        return;
    }
    let fields = TYPES.get(type_name);
    for (key, inner) in value.as_object().into_iter().flatten() {
        let path_of_field = || path::field(&path_of_value(), key);
        let inner_type = match fields {
            Some(fields) => fields.get(key.as_str()).copied(),
            None => Some(type_name.strip_prefix("{}").unwrap_or(ANY)),
        };
        match inner_type {
            Some(ANY) => {}
            Some(inner_type) => walk(inner_type, inner, &path_of_field, found),
            None => found.push((path_of_field(), UnknownField::among(key, fields))),
        }
    }
}

/// Checks that a value of this type can have a field at this path. The segment `*` stands for any key or entry.
pub fn check_path(type_name: &'static str, segments: &[String]) -> Result<(), UnknownField> {
    let Some((segment, rest)) = segments.split_first() else { return Ok(()) };
    if type_name == ANY {
        return Ok(());
    }
    if let Some(entry_type) = type_name.strip_prefix("[]").or_else(|| type_name.strip_prefix("{}")) {
        return check_path(entry_type, rest);
    }
    let fields = TYPES.get(type_name);
    if let Some(inner_type) = fields.and_then(|fields| fields.get(segment.as_str())) {
        return check_path(inner_type, rest);
    }
    let mut inner_types = fields.into_iter().flat_map(Fields::values);
    if segment == "*" && inner_types.any(|inner_type| check_path(inner_type, rest).is_ok()) {
        return Ok(());
    }
    let unknown = if segment == "*" { rest.last().unwrap_or(segment) } else { segment };
    Err(UnknownField::among(unknown, fields))
}

#[cfg(test)]
mod tests {
    use super::TYPES;

    #[test]
    fn every_field_has_a_type_that_is_defined() {
        for field_type in TYPES.values().flat_map(|fields| fields.values()) {
            let name = field_type.trim_start_matches(['[', ']', '{', '}']);
            assert!(["value", "any"].contains(&name) || TYPES.contains_key(name), "{field_type}");
        }
    }
}
