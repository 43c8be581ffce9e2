//! Generates the API reference from the CRDs.

use std::fmt::Write;

use serde_json::Value;

use super::cell;
use crate::{
    generated::assert_current,
    support::{items, text},
};

const BOUNDS: [(&str, &str); 9] = [
    ("default", "default"),
    ("enum", "one of"),
    ("minimum", "at least"),
    ("maximum", "at most"),
    ("minItems", "fewest entries"),
    ("maxItems", "most entries"),
    ("maxProperties", "most entries"),
    ("maxLength", "longest"),
    ("pattern", "matches"),
];

fn type_of(schema: &Value) -> String {
    match (text(&schema["type"]), schema.get("additionalProperties")) {
        ("array", _) => format!("list of {}", type_of(&schema["items"])),
        (_, Some(values)) => format!("map of {}", type_of(values)),
        (kind, None) => kind.to_owned(),
    }
}

/// Adds a row for each field, and gathers the messages of the rules.
fn describe(schema: &Value, path: &str, rows: &mut String, rules: &mut String) {
    for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
        let field = format!("{path}{}", rule["fieldPath"].as_str().unwrap_or_default());
        let field = Some(field.trim_start_matches('.')).filter(|field| !field.is_empty()).unwrap_or(".");
        writeln!(rules, "| `{field}` | {} |", cell(text(&rule["message"]))).unwrap();
    }
    if let Some(entries) = schema.get("items") {
        return describe(entries, &format!("{path}[]"), rows, rules);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if path.is_empty() && !["spec", "status"].contains(&name.as_str()) {
            continue;
        }
        let is_required = schema.get("required").is_some_and(|names| items(names).contains(&name.as_str().into()));
        let bound = |(key, words): &(&str, &str)| {
            let value = field.get(key).or(field["items"].get(key))?;
            Some(format!("{words} `{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        };
        let bounds: Vec<_> =
            is_required.then(|| "required".to_owned()).into_iter().chain(BOUNDS.iter().filter_map(bound)).collect();
        let (path, meaning) =
            (format!("{path}.{name}"), cell(field["description"].as_str().unwrap_or_default()).replace('<', "&lt;"));
        writeln!(rows, "| `{}` | {} | {meaning} | {} |", &path[1..], type_of(field), cell(&bounds.join("; "))).unwrap();
        describe(field, &path, rows, rules);
    }
}

#[test]
fn the_api_reference_matches_the_crds() {
    let mut page = format!(
        "# API reference\n\nThe kinds of `{}`. `make generate` writes this page from the CRDs.\n",
        celld_api::API_VERSION
    );
    for (_, crd) in celld_api::crd::all() {
        let (schema, mut rows, mut rules) =
            (&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], String::new(), String::new());
        describe(schema, "", &mut rows, &mut rules);
        let [kind, about, scope] =
            [&crd["spec"]["names"]["kind"], &schema["description"], &crd["spec"]["scope"]].map(text);
        write!(
            page,
            "\n## {kind}\n\n{about} Scope: {scope}.\n\n| Field | Type | Meaning | Bounds |\n|---|---|---|---|\n{rows}"
        )
        .unwrap();
        if !rules.is_empty() {
            write!(page, "\n| The API server checks | And refuses with |\n|---|---|\n{rules}").unwrap();
        }
    }
    assert_current("docs/reference/api.md", &page);
}
