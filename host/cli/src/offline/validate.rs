//! `celld-operator validate`.

use std::process::ExitCode;

use celld_sandbox::Role;

use super::{INVALID, check::check, input};
use crate::arguments::{ReportFormat, ValidateFlags};

pub fn run(flags: &ValidateFlags) -> anyhow::Result<ExitCode> {
    input::check_stdin(flags.input.files.iter().chain(&flags.old))?;
    let new = input::read(&flags.input.files, &flags.input.namespace)?;
    let old = input::read(&flags.old, &flags.input.namespace)?;
    let is_paired = new.manifests.iter().any(|new| old.manifests.iter().any(|old| old.identity() == new.identity()));
    if !flags.old.is_empty() && !is_paired {
        eprintln!("note: no object under --old has the namespace and name of one under -f, so no edit was checked");
    }
    let (report, _) =
        check(&super::catalog(flags.input.config.as_deref(), &flags.home, &[Role::Validation])?, &new, &old)?;
    crate::print(&match flags.output {
        ReportFormat::Text => report.to_string(),
        ReportFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    Ok(if report.valid { ExitCode::SUCCESS } else { INVALID.into() })
}
