//! `celld-operator render`.

use std::process::ExitCode;

use anyhow::bail;
use celld_model::PolicyError;
use celld_sandbox::Role;
use serde_json::json;

use super::{
    check::{Candidate, check},
    flags::RenderFlags,
    input::{self, Input},
};
use crate::{
    exit_code::INVALID,
    flags::ObjectFormat,
    local_loader::LocalLoader,
    output::{print, yaml},
};

/// Prints all objects or none, so that a pipe never gets half of them.
pub fn run(flags: &RenderFlags) -> anyhow::Result<ExitCode> {
    let options = flags.identity.options()?;
    input::check_stdin(&flags.input.files)?;
    let mut input = input::read(&flags.input.files, &flags.input.namespace)?;
    let loader = LocalLoader::new(&flags.identity.operator, &flags.input.cluster)?;
    let catalog = super::catalog(flags.input.config.as_deref(), &loader, &[Role::Validation, Role::Render])?;
    input.complete_namespaces(&[&catalog.config], &flags.input.cluster)?;
    let (report, candidates) = check(&catalog, &input, &Input::default())?;
    if !report.valid || !report.findings.is_empty() || candidates.is_empty() {
        eprint!("{report}");
    }
    if !report.valid {
        return Ok(INVALID.into());
    }

    let mut objects = Vec::new();
    let mut is_refused = false;
    for Candidate { manifest, fleet, .. } in candidates {
        let fleet = super::with_uid(fleet);
        let policies = catalog.select(input.namespaces.subject(&fleet.metadata));
        let rendered = celld_policy::render_new(&policies, &fleet, &options);
        match rendered.and_then(|rendered| rendered.routing_error.map_or(Ok(rendered.objects), Err)) {
            Ok(rendered) => objects.extend(rendered.into_values()),
            Err(error @ PolicyError::Refused { .. }) => {
                eprintln!(
                    "{}:{}: error: CelldFleet {}: {error}",
                    manifest.file,
                    manifest.document.line(""),
                    fleet.name()
                );
                is_refused = true;
            }
            Err(error) => bail!("cannot render the fleet {} in {}: {error}", fleet.name(), manifest.file),
        }
    }
    if is_refused {
        return Ok(INVALID.into());
    }
    print(&match flags.output {
        ObjectFormat::Yaml => objects
            .iter()
            .map(|object| yaml(object).map(|text| format!("---\n{text}")))
            .collect::<Result<String, _>>()?,
        ObjectFormat::Json => {
            serde_json::to_string_pretty(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))? + "\n"
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
