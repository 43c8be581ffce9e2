//! `plugin list`.

use std::fmt::Write;

use anyhow::{Context, Result};
use celld_sandbox::Role;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{configuration, project::role};
use crate::{
    flags::ReportFormat,
    output::{print, print_json},
};

const BUILTINS: &str = include_str!("../../../../plugins/builtins.yaml");

#[derive(Args)]
pub struct Flags {
    /// Show only this plugin, with a configuration to paste
    name: Option<String>,
    /// The form of the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

#[derive(Deserialize, Serialize)]
struct Builtin {
    name: String,
    role: String,
    description: String,
    settings: Vec<Setting>,
    /// An entry for `plugins` in the configuration.
    example: Value,
}

#[derive(Deserialize, Serialize)]
struct Setting {
    name: String,
    #[serde(default)]
    required: bool,
    description: String,
}

/// Returns the names that the configuration's key `builtin` takes.
pub fn names() -> Result<Vec<String>> {
    let builtins: Vec<Builtin> = serde_saphyr::from_str(BUILTINS)?;
    Ok(builtins.into_iter().map(|builtin| builtin.name).collect())
}

pub fn run(flags: &Flags) -> Result<()> {
    let mut builtins: Vec<Builtin> = serde_saphyr::from_str(BUILTINS)?;
    for builtin in &mut builtins {
        builtin.example["builtin"] = json!(builtin.name);
    }
    if let Some(name) = &flags.name {
        let names = builtins.iter().map(|builtin| builtin.name.as_str()).collect::<Vec<_>>().join(", ");
        let index = builtins.iter().position(|builtin| builtin.name == *name);
        builtins =
            vec![builtins.swap_remove(
                index.with_context(|| format!("the program has no plugin {name:?}; name one of {names}"))?,
            )];
    }
    match (flags.output, builtins.as_slice()) {
        (ReportFormat::Json, _) => print_json(&builtins),
        (ReportFormat::Text, [only]) => print(&describe_with_configuration(only)?),
        (ReportFormat::Text, all) => {
            let descriptions = all.iter().map(describe).collect::<Result<Vec<_>>>()?.join("\n");
            print(&format!("{descriptions}\nFor a configuration to paste, run: celld-operator plugin list NAME\n"))
        }
    }
}

fn describe(builtin: &Builtin) -> Result<String> {
    let mut text = format!("{} ({})\n  {}\n", builtin.name, builtin.role, builtin.description);
    for Setting { name, required, description } in &builtin.settings {
        let required = if *required { "Required. " } else { "" };
        writeln!(text, "    {name:26}{required}{description}")?;
    }
    Ok(text)
}

/// Returns a whole configuration, with the description as a comment.
fn describe_with_configuration(builtin: &Builtin) -> Result<String> {
    let role: Role = role(&builtin.role).map_err(anyhow::Error::msg)?;
    let comment = describe(builtin)?.replace('\n', "\n# ");
    let configuration = configuration::to_yaml(&builtin.name, &builtin.example, &[role], Vec::new())?;
    Ok(format!("# {comment}With the chart, this goes under the value policies.\n{configuration}"))
}
