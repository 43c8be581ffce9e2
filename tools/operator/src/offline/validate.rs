//! `celld-operator validate`.

use std::process::ExitCode;

use celld_sandbox::Role;
use celld_text::clean;

use super::{
    check::check,
    defaults::{self, DefaultValue},
    flags::ValidateFlags,
    input,
    report::Report,
};
use crate::{
    exit_code::INVALID,
    flags::ReportFormat,
    local_loader::LocalLoader,
    output::{print, print_json},
};

#[derive(serde::Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    defaults: Option<Vec<DefaultValue>>,
}

pub fn run(flags: &ValidateFlags) -> anyhow::Result<ExitCode> {
    input::check_stdin(flags.input.files.iter().chain(&flags.old))?;
    let mut new = input::read(&flags.input.files, &flags.input.namespace)?;
    let old = input::read(&flags.old, &flags.input.namespace)?;
    let is_paired = new.manifests.iter().any(|new| old.manifests.iter().any(|old| old.identity() == new.identity()));
    if !flags.old.is_empty() && !is_paired {
        eprintln!("note: no object under --old has the namespace and name of one under -f, so no edit was checked");
    }
    let loader = LocalLoader::new(&flags.operator, &flags.input.cluster)?;
    let catalog = super::catalog(flags.input.config.as_deref(), &loader, &[Role::Validation])?;
    new.complete_namespaces(&[&catalog.config], &flags.input.cluster)?;
    let (report, candidates) = check(&catalog, &new, &old)?;
    let defaults: Option<Vec<_>> = flags.defaults.then(|| candidates.iter().flat_map(defaults::of).collect());
    match flags.output {
        ReportFormat::Text => {
            for DefaultValue { namespace, name, field, value, source } in defaults.iter().flatten() {
                let kept = if *source == "crd" { "stored" } else { "when rendered" };
                print(&(clean(&format!("default: {namespace}/{name}: {field} = {value} ({kept})"), 1024) + "\n"))?;
            }
            print(&report.to_string())?;
        }
        ReportFormat::Json => print_json(&Output { report: &report, defaults })?,
    }
    Ok(if report.valid { ExitCode::SUCCESS } else { INVALID.into() })
}
