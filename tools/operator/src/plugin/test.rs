//! `plugin test`.

use std::{
    fmt::Write,
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use celld_catalog::LoadFailure;
use celld_kit::{
    cases::{Outcome, Suite},
    project,
};
use celld_text::clean;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::{
    exit_code::INVALID,
    flags::{OperatorNamespaceFlag, ReportFormat},
    kubeconfig::ClusterFlags,
    local_loader::LocalLoader,
    output::{print, print_json},
};

#[derive(Args)]
pub struct Flags {
    /// Files of cases
    #[arg(value_name = "CASES", required = true)]
    files: Vec<PathBuf>,
    /// The component [default: the one that the cases name, or else the last release build of their project]
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    #[command(flatten)]
    operator: OperatorNamespaceFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The form of the report; JSON has every answer in full
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

#[derive(Serialize)]
struct Row {
    file: String,
    #[serde(flatten)]
    outcome: Outcome,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let local_loader = LocalLoader::new(&flags.operator, &flags.cluster)?;
    let mut rows = Vec::new();
    for file in &flags.files {
        let suite = Suite::read(file)?;
        let component = component(flags, file, &suite)?.map(path::absolute).transpose()?;
        for case in suite.cases(component.as_deref())? {
            let catalog = local_loader.load(case.config.clone(), &[case.role])?;
            // Rejected settings are the outcome of one case. Any other load failure would repeat for every case.
            if let Some((_, failure)) =
                catalog.failures().find(|(_, failure)| !matches!(failure, LoadFailure::Settings(_)))
            {
                bail!("cannot run {}: {failure}", file.display());
            }
            rows.push(Row { file: file.display().to_string(), outcome: case.run(&catalog) });
        }
    }
    let failed = rows.iter().filter(|row| !row.outcome.passed).count();
    let passed = rows.len() - failed;
    match flags.output {
        ReportFormat::Text => print(&format!("{}\n{passed} passed, {failed} failed\n", describe(&rows)?))?,
        ReportFormat::Json => print_json(&json!({"passed": passed, "failed": failed, "cases": rows}))?,
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { INVALID.into() })
}

/// Returns the component to test, or `None` if the suite names its own.
fn component(flags: &Flags, file: &Path, suite: &Suite) -> Result<Option<PathBuf>> {
    if flags.plugin.is_some() || suite.names_a_source() {
        return Ok(flags.plugin.clone());
    }
    let absolute = path::absolute(file)?;
    let file = file.display();
    let (folder, language) = project::enclosing_project(&absolute)
        .with_context(|| format!("{file} names no plugin, and is in no project; add --plugin FILE"))?;
    let built = project::last_build(folder, language).with_context(|| {
        let build = language.build_command();
        format!("{file} names no plugin, and its project has not been built; run `{build}`, or add --plugin FILE")
    })?;
    eprintln!("Testing {}", built.component.display());
    if built.is_stale {
        eprintln!("note: the source has changed since that was built");
    }
    Ok(Some(built.component))
}

fn describe(rows: &[Row]) -> Result<String> {
    let mut text = String::new();
    for Row { file, outcome } in rows {
        let name = clean(&outcome.name, 200);
        if outcome.passed {
            writeln!(text, "ok    {name}")?;
        } else {
            writeln!(text, "FAIL  {name} ({}:{})", clean(file, 400), outcome.line)?;
            for difference in &outcome.differences {
                writeln!(text, "        {}", clean(difference, 2000))?;
            }
        }
    }
    Ok(text)
}
