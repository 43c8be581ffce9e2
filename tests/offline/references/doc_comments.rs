//! Generates the reference pages whose text is the doc comments of Rust types.

use std::fmt::Write;

use heck::ToLowerCamelCase;
use syn::{Attribute, Expr, Item, ItemEnum, Meta, Token, punctuated::Punctuated};

use super::{cell, rust_items, string_literal};
use crate::generated::assert_current;

/// The heading for each enum of reasons, in the order of the page.
const REASONS: [(&str, &str); 14] = [
    ("ConditionType", "Conditions"),
    ("FleetReason", "Ready"),
    ("PolicyReason", "PolicyReady"),
    ("RouteReason", "RoutingReady"),
    ("ExpansionReason", "DisksExpanded"),
    ("ApplicationReason", "ApplicationConverged"),
    ("OperationSizeReason", "OperationSizeWarning"),
    ("ApplicationNodeReason", "status.application.nodes"),
    ("CapacityReason", "status.capacity"),
    ("RolloutReason", "status.rollout"),
    ("EventReason", "Events"),
    ("PreviewReason", "Ready of a preview"),
    ("TtlReason", "TTL of a preview"),
    ("PreviewEventReason", "Events of a preview"),
];

fn doc_comment(attributes: &[Attribute]) -> String {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines: String = docs.filter_map(|doc| string_literal(&doc.meta.require_name_value().ok()?.value)).collect();
    lines.trim().to_owned()
}

/// Returns the name that `#[serde(rename = "...")]` gives a field.
fn serde_name(attributes: &[Attribute]) -> Option<String> {
    let serde = attributes.iter().find(|attribute| attribute.path().is_ident("serde"))?;
    let options = serde.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap();
    let rename = options.iter().find(|option| option.path().is_ident("rename"))?;
    string_literal(&rename.require_name_value().ok()?.value)
}

fn add_section(page: &mut String, heading: &str, about: &[Attribute], rows: Vec<(String, String)>) {
    write!(page, "\n## {heading}\n\n{}\n\n| Name | Meaning |\n|---|---|\n", doc_comment(about)).unwrap();
    for (name, meaning) in rows {
        assert!(!meaning.is_empty(), "{name} under {heading} has no doc comment");
        writeln!(page, "| `{name}` | {} |", cell(&meaning)).unwrap();
    }
}

/// Adds a section with the fields of a struct. `key` turns a field's name into the key that users write.
fn add_struct(page: &mut String, heading: &str, file: &str, name: &str, key: fn(&str) -> String) {
    let found = rust_items(file).into_iter().find_map(|item| match item {
        Item::Struct(found) if found.ident == name => Some(found),
        _ => None,
    });
    let found = found.unwrap_or_else(|| panic!("{file} has no struct {name}"));
    let rows = found.fields.iter().map(|field| {
        let name = serde_name(&field.attrs).unwrap_or_else(|| key(&field.ident.as_ref().unwrap().to_string()));
        (name, doc_comment(&field.attrs))
    });
    add_section(page, heading, &found.attrs, rows.collect());
}

#[test]
fn the_reference_of_reasons_matches_their_doc_comments() {
    let files = ["plugins/api/src/fleet/reasons.rs", "plugins/api/src/preview/reasons.rs"];
    let enums: Vec<ItemEnum> = (files.into_iter().flat_map(rust_items))
        .filter_map(|item| match item {
            Item::Macro(call) => Some(call.mac.parse_body().unwrap()),
            _ => None,
        })
        .collect();
    assert_eq!(enums.len(), REASONS.len(), "give each enum of reasons a heading");
    let mut page = "# Conditions, reasons and Events\n\n\
        Look up a word from the status of a fleet or a preview here. The message in the status gives the remedy.\n\
        `make generate` writes this page from the doc comments in `plugins/api`.\n"
        .to_owned();
    for (name, heading) in REASONS {
        let reasons = enums.iter().find(|reasons| reasons.ident == name).unwrap();
        let rows = reasons.variants.iter().map(|variant| {
            let stored_name: &Expr = &variant.discriminant.as_ref().unwrap().1;
            (string_literal(stored_name).unwrap(), doc_comment(&variant.attrs))
        });
        add_section(&mut page, heading, &reasons.attrs, rows.collect());
    }
    assert_current("docs/reference/reasons.md", &page);
}

#[test]
fn the_reference_of_test_cases_matches_their_doc_comments() {
    let mut page = "# Test case reference\n\n\
        These are the inputs of `celld-operator plugin test`. [Test a plugin](../plugins.md#test-a-plugin) has an example, and\n\
        the keys under `expect`. `make generate` writes this page from the doc comments in `tools/kit`.\n"
        .to_owned();
    for (heading, file, name) in [
        ("The file", "file.rs", "SuiteSpec"),
        ("A case", "file.rs", "CaseSpec"),
        ("A member in a capacity case", "inputs.rs", "CapacityMember"),
        ("A member in a healing case", "inputs.rs", "HealingMember"),
    ] {
        add_struct(&mut page, heading, &format!("tools/kit/src/cases/{file}"), name, str::to_lower_camel_case);
    }
    assert_current("docs/reference/cases.md", &page);
}

#[test]
fn the_reference_of_state_figures_matches_their_doc_comments() {
    let mut page = "# The figures of /state\n\n\
        Each member reports its load at `/state`. A capacity plugin gets the reply as JSON in `runtime.state`. In Rust,\n\
        `runtime.figures()` reads one member's figures, and `input.total` adds up one figure over all members.\n\
        `make generate` writes this page from the doc comments in `plugins/sdk`.\n"
        .to_owned();
    for (heading, name) in [("The top level", "Figures"), ("node_load", "NodeLoad")] {
        add_struct(&mut page, heading, "plugins/sdk/src/figures.rs", name, str::to_owned);
    }
    assert_current("docs/reference/state.md", &page);
}
