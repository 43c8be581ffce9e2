//! Writes the output of commands.

use std::io::{ErrorKind, Write, stdout};

use serde::Serialize;

/// Writes to standard output. A closed pipe, as after `| head`, is not an error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints one line, which may hold untrusted text.
pub fn print_line(line: &str) -> anyhow::Result<()> {
    print(&(celld_text::clean(line, 4096) + "\n"))
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Serializes to YAML without folding lines, so that each line can be pasted or searched for by itself.
pub fn yaml(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = false;
    serde_saphyr::to_string_with_options(value, options)
}

/// Adds an indented line to a report. The line may hold untrusted text, so it is cleaned and cut to length.
pub fn add_line(report: &mut String, indent: usize, line: &str) {
    report.extend([&" ".repeat(indent), &celld_text::clean(line, 4096), "\n"]);
}
