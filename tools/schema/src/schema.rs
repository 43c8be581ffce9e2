//! Applies a structural schema to a value: drops nulls, fills defaults, and checks everything but CEL.

use std::collections::HashMap;

use celld_api::crd::patterns;
use celld_manifest::{nearest, path};
use regex::Regex;
use serde_json::{Map, Value};

use crate::fault::Fault;

#[derive(Default)]
pub struct Checker {
    pub faults: Vec<Fault>,
    /// True if the value differs so much from the schema that the CEL rules cannot be evaluated on it.
    pub malformed: bool,
}

/// Each pattern of a schema, compiled on first use.
#[derive(Default)]
pub struct Patterns(HashMap<String, Option<Regex>>);

impl Patterns {
    fn matches(&mut self, pattern: &str, text: &str) -> bool {
        // In Go, `\s` is ASCII only.
        let compile = || Regex::new(&pattern.replace(r"\s", r" \t\n\f\r")).ok();
        self.0.entry(pattern.to_owned()).or_insert_with(compile).as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

impl Checker {
    pub fn check(&mut self, patterns: &mut Patterns, schema: &Value, value: &mut Value, at: &str) {
        match (schema["type"].as_str().unwrap_or_default(), &mut *value) {
            ("object", Value::Object(fields)) => self.object(patterns, schema, fields, at),
            ("array", Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.check(patterns, &schema["items"], item, &path::entry(at, index));
                }
                self.size(schema, "Items", items.len(), "entries", at);
                self.unique(schema, items, at);
            }
            ("string", Value::String(text)) => self.string(patterns, schema, text, at),
            ("integer", Value::Number(number)) if number.is_i64() => {
                self.integer(schema, number.as_i64().unwrap_or_default(), at);
            }
            ("boolean", Value::Bool(_)) => {}
            (wanted, _) => self.wrong_type(wanted, value, at),
        }
    }

    fn object(&mut self, patterns: &mut Patterns, schema: &Value, fields: &mut Map<String, Value>, at: &str) {
        let Some(known) = schema["properties"].as_object() else {
            fields.retain(|_, value| !value.is_null());
            self.size(schema, "Properties", fields.len(), "entries", at);
            for (key, value) in fields {
                self.string(patterns, &schema["propertyNames"], key, &path::entry(at, key));
                self.check(patterns, &schema["additionalProperties"], value, &path::entry(at, key));
            }
            return;
        };
        let mut misspelled = Vec::new();
        fields.retain(|key, value| {
            if !known.contains_key(key) {
                let near = nearest(key, known.keys().map(String::as_str));
                misspelled.extend(near);
                self.unknown(key, value, near, known, at);
            }
            known.contains_key(key) && !value.is_null()
        });
        for (key, field) in known {
            if let Some(default) = field.get("default") {
                fields.entry(key).or_insert_with(|| default.clone());
            }
            match fields.get_mut(key) {
                Some(value) => self.check(patterns, field, value, &path::field(at, key)),
                None if schema["required"]
                    .as_array()
                    .is_some_and(|required| required.iter().any(|name| name == key)) =>
                {
                    self.malformed = true;
                    // If the field is missing because it was misspelled, the misspelling is already reported.
                    if !misspelled.contains(&key.as_str()) {
                        self.missing(field, &path::field(at, key));
                    }
                }
                None => {}
            }
        }
    }

    fn unknown(&mut self, key: &str, value: &Value, near: Option<&str>, known: &Map<String, Value>, at: &str) {
        let parent = known.iter().find(|(_, field)| field["properties"].get(key).is_some());
        // A Pod's `valueFrom: {secretKeyRef: ...}` is an example of a field that is written one level too deep.
        let mut children = value.as_object().into_iter().flat_map(Map::keys);
        let child = children.find(|child| known.contains_key(*child));
        let is_misspelled = near.is_some_and(|near| known[near]["type"] == "object");
        let remedy = match (parent, near) {
            (Some((parent, _)), _) => format!("move it under {}", path::field(at, parent)),
            _ if let Some(child) = child
                && !is_misspelled =>
            {
                format!("write {child} directly under {at}, without {key}")
            }
            (None, Some(near)) => format!("did you mean {near}?"),
            (None, None) => {
                format!("remove it; the fields here are {}", known.keys().cloned().collect::<Vec<_>>().join(", "))
            }
        };
        self.fault(&path::field(at, key), "celld.schema.unknownField", "unknown field", remedy);
    }

    fn missing(&mut self, schema: &Value, at: &str) {
        let remedy = match (choices(schema), schema["required"].as_array()) {
            (Some(choices), _) => format!("set it to one of {}", choices.join(", ")),
            (_, Some(required)) => {
                format!("add it, with {}", required.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "))
            }
            _ => "add it".to_owned(),
        };
        self.fault(at, "celld.schema.required", "a required field is missing", remedy);
    }

    fn wrong_type(&mut self, wanted: &str, value: &Value, at: &str) {
        let found = match value {
            Value::Null => "nothing".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a mapping".to_owned(),
            Value::String(text) => format!("the text {}", quoted(text)),
            other => other.to_string(),
        };
        let (wanted, remedy) = match wanted {
            "string" if value.is_number() || value.is_boolean() => ("text", "put the value in quotes"),
            "string" => ("text", "write one value"),
            "integer" => ("a whole number", "write digits with no quotes or unit"),
            "boolean" => ("true or false", "write one of the two with no quotes"),
            "array" => ("a list", "write each entry on a line that starts with a dash"),
            _ => ("a mapping", "write its fields as indented `name: value` lines"),
        };
        self.malformed = true;
        self.fault(at, "celld.schema.type", format!("expected {wanted}, found {found}"), remedy);
    }

    fn string(&mut self, patterns: &mut Patterns, schema: &Value, text: &str, at: &str) {
        self.size(schema, "Length", text.chars().count(), "characters", at);
        if let Some(choices) = choices(schema).filter(|choices| !choices.contains(&text)) {
            let remedy = match nearest(text, choices.iter().copied()) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("use one of {}", choices.join(", ")),
            };
            self.malformed = true;
            self.fault(at, "celld.schema.enum", format!("{} is not a supported value", quoted(text)), remedy);
        }
        if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !patterns.matches(pattern, text)) {
            let remedy = format!("use {}", patterns::describe(pattern).unwrap_or(pattern).replace('`', ""));
            // A URL may hold a password.
            let shown = if text.contains("://") && text.contains('@') { "the URL".to_owned() } else { quoted(text) };
            self.fault(at, "celld.schema.pattern", format!("{shown} has the wrong form"), remedy);
        }
        if schema["format"] == "date-time" && text.parse::<jiff::Timestamp>().is_err() {
            self.malformed = true;
            self.fault(
                at,
                "celld.schema.format",
                format!("{} is not a time", quoted(text)),
                "write it like 2030-01-31T12:00:00Z",
            );
        }
    }

    fn integer(&mut self, schema: &Value, number: i64, at: &str) {
        let (type_min, type_max) =
            if schema["format"] == "int32" { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
        let min = schema["minimum"].as_i64().unwrap_or(type_min);
        let max = schema["maximum"].as_i64().unwrap_or(type_max);
        if !(min..=max).contains(&number) {
            let remedy = if max == i64::MAX {
                format!("use {min} or more")
            } else {
                format!("use a number from {min} to {max}")
            };
            self.fault(at, "celld.schema.range", format!("{number} is out of range"), remedy);
        }
    }

    fn size(&mut self, schema: &Value, keyword: &str, size: usize, unit: &str, at: &str) {
        let bound =
            |end: &str| schema[format!("{end}{keyword}")].as_u64().and_then(|bound| usize::try_from(bound).ok());
        if let Some(min) = bound("min").filter(|min| size < *min) {
            self.fault(at, "celld.schema.size", format!("it has {size} {unit}"), format!("give it at least {min}"));
        }
        if let Some(max) = bound("max").filter(|max| size > *max) {
            // The CEL rules are cheap to evaluate only within these bounds.
            self.malformed = true;
            self.fault(at, "celld.schema.size", format!("it has {size} {unit}"), format!("keep it to {max} at most"));
        }
    }

    fn unique(&mut self, schema: &Value, items: &[Value], at: &str) {
        let mut seen = std::collections::HashSet::new();
        for (index, item) in items.iter().enumerate() {
            if let Some(key) = identity(schema, item).filter(|key| !seen.insert(key.clone())) {
                self.fault(
                    &path::entry(at, index),
                    "celld.schema.duplicate",
                    format!("{key} is listed twice"),
                    "remove one",
                );
            }
        }
    }

    fn fault(&mut self, at: &str, key: &'static str, message: impl Into<String>, remedy: impl Into<String>) {
        self.faults.push(Fault::new(at, key, message, remedy));
    }
}

/// Returns the key that identifies an entry of a `set` or `map` list. Returns `None` for other lists, whose entries are
/// identified only by their position.
pub fn identity(list: &Value, item: &Value) -> Option<String> {
    match list["x-kubernetes-list-type"].as_str()? {
        "set" => Some(item.to_string()),
        "map" => {
            let keys = list["x-kubernetes-list-map-keys"].as_array()?.iter().filter_map(Value::as_str);
            keys.map(|key| item.get(key).map(Value::to_string))
                .collect::<Option<Vec<_>>>()
                .map(|values| values.join(" "))
        }
        _ => None,
    }
}

fn choices(schema: &Value) -> Option<Vec<&str>> {
    Some(schema["enum"].as_array()?.iter().filter_map(Value::as_str).collect())
}

fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(100)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
