//! `plugin inspect`.

use std::{fmt, path::Path, process::ExitCode};

use anyhow::{Context, anyhow};
use celld_catalog::{ComponentDigest, config::Config, source};
use celld_registry::{ManifestDigest, Reference};
use celld_sandbox::{ComponentInfo, Limits, WIT_VERSION};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{
    component::MAX_COMPONENT_SIZE,
    measure::{self, LoadCheck, RequiredLimits},
    registry::RegistryFlags,
};
use crate::{
    exit_code::INVALID,
    flags::ReportFormat,
    local_loader,
    output::{print, print_json, yaml},
    process::runtime,
};

#[derive(Args)]
pub struct Flags {
    /// A component on disk, plain or gzip, or in a registry by tag or digest
    #[arg(value_name = "FILE|REF")]
    source: String,
    #[command(flatten)]
    registry: RegistryFlags,
    /// Use the limits of this plugin in --config, in place of the default limits
    #[arg(long = "as", value_name = "NAME", requires = "config")]
    name: Option<String>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    roles: Vec<String>,
    wit_version: Option<String>,
    component_digest: ComponentDigest,
    manifest_digest: Option<ManifestDigest>,
    size: usize,
    imports: Vec<String>,
    exports: Vec<String>,
    runnable: bool,
    problem: Option<String>,
    needs: Option<RequiredLimits>,
    warning: Option<String>,
}

pub fn run(flags: &Flags) -> anyhow::Result<ExitCode> {
    let (config, bytes, manifest_digest) = fetch(flags)?;
    let limits = match &flags.name {
        Some(name) => {
            let plugin = config
                .plugins
                .get(name)
                .with_context(|| format!("the configuration has no plugin {name}; name one under its plugins"))?;
            plugin.limits.over(Limits::default())
        }
        None => Limits::default(),
    };
    let info = ComponentInfo::read(&bytes).unwrap_or_default();
    let LoadCheck { module, problem, needs, trap } = measure::check_load(&bytes, limits, config.sandbox.limits())?;
    let report = Report {
        roles: module
            .as_ref()
            .map_or_else(|| info.roles(), celld_sandbox::Module::roles)
            .iter()
            .map(ToString::to_string)
            .collect(),
        wit_version: info.wit_version().map(str::to_owned),
        component_digest: ComponentDigest::of(&bytes),
        manifest_digest,
        size: bytes.len(),
        imports: info.imports,
        exports: info.exports,
        runnable: problem.is_none(),
        problem: problem.map(|error| error.to_string()),
        needs,
        warning: trap.map(|trap| format!("the component traps when it starts with empty settings: {trap}")),
    };
    match flags.output {
        ReportFormat::Text => print(&format!("{report}{}", describe_needs(report.needs.as_ref(), flags)?))?,
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(if report.runnable { ExitCode::SUCCESS } else { INVALID.into() })
}

/// Returns the part of a configuration that gives the component the limits that it needs.
fn describe_needs(needs: Option<&RequiredLimits>, flags: &Flags) -> anyhow::Result<String> {
    let Some(needs) = needs else { return Ok(String::new()) };
    if needs.limits.is_empty() {
        return Ok("\nThe default limits are enough for this component, so remove the plugin's own.\n".to_owned());
    }
    let name = flags.name.as_deref().unwrap_or("NAME");
    let mut configuration = json!({"plugins": {name: {"limits": needs.limits}}});
    if let Some(sandbox) = needs.sandbox() {
        configuration["sandbox"] = sandbox;
    }
    Ok(format!(
        "\n# The limits that the component needs, as measured here. Use them in place of any that it has:\n{}{}",
        yaml(&configuration)?,
        needs.operator_memory_comment()
    ))
}

/// Reads the component from a file or a registry. A source that looks like a path is always read as a file, so that a
/// mistyped path does not become a request to a host of that name.
fn fetch(flags: &Flags) -> anyhow::Result<(Config, Vec<u8>, Option<ManifestDigest>)> {
    let text = &flags.source;
    let path = Path::new(text);
    let is_named_like_a_file = text.starts_with(['.', '/'])
        || !text.contains('/')
        || path.extension().is_some_and(|kind| kind == "wasm" || kind == "gz");
    if path.exists() || (is_named_like_a_file && !text.starts_with("oci://")) {
        return Ok((flags.registry.config("")?, source::read_file(path, MAX_COMPONENT_SIZE)?, None));
    }
    let reference: Reference = text.parse().map_err(|fault| anyhow!("there is no file {text}, and {fault}"))?;
    let config = flags.registry.config(&reference.host)?;
    let (bytes, manifest) =
        runtime()?.block_on(local_loader::puller().pull(&config, &reference, MAX_COMPONENT_SIZE))?;
    Ok((config, bytes, Some(manifest)))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &[String], separator: &str| {
            if names.is_empty() { "none".to_owned() } else { names.join(separator) }
        };
        let version = self.wit_version.as_ref().map(|version| format!("celld:policy@{version}"));
        let rows = [
            ("Roles", Some(list(&self.roles, ", "))),
            ("WIT", Some(format!("{} (this operator has {WIT_VERSION})", version.as_deref().unwrap_or("none")))),
            ("Component digest", Some(self.component_digest.to_string())),
            ("Manifest digest", self.manifest_digest.map(|digest| digest.to_string())),
            ("Size", Some(format!("{} bytes", self.size))),
            ("Imports", Some(list(&self.imports, &format!("\n{:18}", "")))),
            (
                "Can run here",
                Some(self.problem.as_ref().map_or_else(|| "yes".to_owned(), |problem| format!("no: {problem}"))),
            ),
            ("Warning", self.warning.clone()),
        ];
        for (title, value) in rows {
            if let Some(value) = value {
                writeln!(f, "{title:18}{value}")?;
            }
        }
        Ok(())
    }
}
