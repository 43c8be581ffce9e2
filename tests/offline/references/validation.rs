//! Generates the reference of findings from the `Rule` constants of the built-in validation plugin.

use std::{fmt::Write, fs};

use celld_testbed::repository;
use syn::{Expr, Item};

use super::{cell, rust_items, string_literal};
use crate::generated::assert_current;

const INTRODUCTION: &str = "# Validation reference

These are the findings of the built-in [validation](../validate.md) plugin. A finding's key is stable, and each `{name}` is one
of its parameters. `make generate` writes this page from the rules in `plugins/validation`.

Other findings come from the CRD (`celld.schema.*`), the file (`celld.file.*`), the guard (`celld.guard.*`), or a plugin that
gave no answer (`celld.plugin.failed` and `celld.plugin.timeout`).
";

/// Returns the key, the message and the remedy of a constant that is a `Rule`.
fn rule(item: &Item) -> Option<[String; 3]> {
    let Item::Const(constant) = item else { return None };
    let Expr::Call(call) = &*constant.expr else { return None };
    let Expr::Path(function) = &*call.func else { return None };
    if !function.path.is_ident("Rule") {
        return None;
    }
    // A rule that takes its key from another rule only words the same finding differently.
    call.args.iter().map(string_literal).collect::<Option<Vec<_>>>()?.try_into().ok()
}

#[test]
fn the_validation_reference_matches_the_rules() {
    let mut page = INTRODUCTION.to_owned();
    for (heading, prefix, folder) in
        [("Fleets", "celld.fleet", "src"), ("Previews and preview policies", "celld.preview", "src/preview")]
    {
        let entries = fs::read_dir(repository().join("plugins/validation").join(folder)).unwrap();
        let files = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let mut rules: Vec<_> = files.flat_map(rust_items).filter_map(|item| rule(&item)).collect();
        rules.sort();
        assert!(!rules.is_empty());
        write!(page, "\n## {heading}\n\n| Key | Message | Remedy |\n|---|---|---|\n").unwrap();
        for [key, message, remedy] in rules {
            writeln!(page, "| `{prefix}.{key}` | {} | {} |", cell(&message), cell(&remedy)).unwrap();
        }
    }
    assert_current("docs/reference/validation.md", &page);
}
