//! Generates the configuration reference from the configuration's JSON Schema.

use std::fmt::Write;

use serde_json::Value;

use super::cell;
use crate::{
    generated::assert_current,
    support::{Folder, items, text},
};

const INTRODUCTION: &str = "# Configuration reference

These are the keys of the operator's [configuration](../policies.md), which the chart takes under the value `policies`.
Write a size like `16Mi`, and a duration like `90s` or `1h30m`. A path is relative to the configuration's file. With the
chart there is no such file, so give PEM text, or the full path of a file from `extraVolumeMounts`.
`make generate` writes this page from the [JSON Schema](../configuration.schema.json).
";

/// Follows references and optional values to the schema of the value itself.
fn resolve<'a>(schema: &'a Value, definitions: &'a Value) -> (&'a str, &'a Value) {
    if let Some(name) = text(&schema["$ref"]).strip_prefix("#/definitions/") {
        return (name, &definitions[name]);
    }
    match schema["allOf"].get(0).or(schema["anyOf"].get(0)) {
        Some(inner) => resolve(inner, definitions),
        None => ("", schema),
    }
}

fn type_of(schema: &Value, definitions: &Value) -> String {
    let (name, schema) = resolve(schema, definitions);
    let choices: Vec<_> =
        items(&schema["oneOf"]).iter().map(|choice| format!("`{}`", text(&choice["const"]))).collect();
    // An optional value has a list of types, in which null comes last.
    let kind = text(schema["type"].get(0).unwrap_or(&schema["type"]));
    match (name, kind) {
        ("Size", _) => "size".to_owned(),
        ("Span", _) => "duration".to_owned(),
        ("Pem", _) => "PEM text or path".to_owned(),
        _ if !choices.is_empty() => format!("one of {}", choices.join(", ")),
        (_, "array") => format!("list of {}", type_of(&schema["items"], definitions)),
        (_, "object") if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"], definitions))
        }
        (_, "") => "any".to_owned(),
        (_, kind) => kind.to_owned(),
    }
}

/// Adds a row for each key below this path.
fn describe_keys(schema: &Value, definitions: &Value, path: &str, page: &mut String) {
    let (_, schema) = resolve(schema, definitions);
    if schema["items"].is_object() {
        return describe_keys(&schema["items"], definitions, &format!("{path}[]"), page);
    }
    if schema["additionalProperties"].is_object() {
        return describe_keys(&schema["additionalProperties"], definitions, &format!("{path}.NAME"), page);
    }
    for (name, key) in schema["properties"].as_object().into_iter().flatten() {
        describe(key, definitions, &format!("{path}.{name}"), page);
    }
}

fn describe(key: &Value, definitions: &Value, path: &str, page: &mut String) {
    let meaning = cell(text(&key["description"])).replace('*', "\\*");
    assert!(!meaning.is_empty(), "{path} has no description");
    writeln!(page, "| `{path}` | {} | {meaning} |", type_of(key, definitions)).unwrap();
    describe_keys(key, definitions, path, page);
}

#[test]
fn the_configuration_reference_matches_the_schema() {
    let schema = Folder::new().run("config-schema").json();
    let mut page = INTRODUCTION.to_owned();
    for (name, key) in schema["properties"].as_object().unwrap() {
        write!(page, "\n## {name}\n\n| Key | Type | Meaning |\n|---|---|---|\n").unwrap();
        describe(key, &schema["definitions"], name, &mut page);
    }
    assert_current("docs/reference/configuration.md", &page);
}
