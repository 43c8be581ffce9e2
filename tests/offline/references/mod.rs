//! The pages in `docs/reference` are generated from the code, and are current. `make generate` rewrites them.

mod api;
mod commands;
mod configuration;
mod doc_comments;
mod metrics;
mod validation;

use std::fs;

use celld_testbed::repository;

/// Returns the text as one cell of a Markdown table.
fn cell(words: &str) -> String {
    words.replace('|', "\\|").replace('\n', " ")
}

/// Returns the items of a Rust file of this repository.
fn rust_items(file: impl AsRef<std::path::Path>) -> Vec<syn::Item> {
    syn::parse_file(&fs::read_to_string(repository().join(file)).unwrap()).unwrap().items
}

/// Returns the text of an expression that is a string literal.
fn string_literal(expression: &syn::Expr) -> Option<String> {
    match expression {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}
