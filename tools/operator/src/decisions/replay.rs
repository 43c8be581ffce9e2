//! `celld-operator replay`.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use celld_catalog::config::{Config, Namespaces};
use celld_policy::record::Record;
use celld_sandbox::Role;
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::{
    compare::{self, Replay},
    file,
};
use crate::{
    exit_code::INVALID,
    flags::{OperatorNamespaceFlag, ReportFormat},
    kubeconfig::ClusterFlags,
    local_loader::LocalLoader,
    output::{add_line, print, print_json, yaml},
};

#[derive(Args)]
pub struct Flags {
    /// A file of records, the operator's log, or - for standard input
    records: PathBuf,
    /// The configuration whose plugins answer [default: the built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the record on this line as a file for `plugin test`, and replay nothing
    #[arg(long, value_name = "LINE", conflicts_with_all = ["config", "output"])]
    case: Option<usize>,
    #[command(flatten)]
    operator: OperatorNamespaceFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

#[derive(Default, Serialize)]
struct Report {
    identical: usize,
    /// The number of records for which the configuration has no plugin to call.
    skipped: usize,
    different: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    line: usize,
    time: Timestamp,
    namespace: String,
    name: String,
    role: String,
    recorded: String,
    redacted: bool,
    #[serde(flatten)]
    replay: Replay,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let origin = flags.records.display().to_string();
    let source: Box<dyn Read> = if flags.records == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(&flags.records).with_context(|| format!("cannot read {origin}"))?)
    };
    if let Some(wanted) = flags.case {
        let mut found = None;
        file::read(source, &origin, |line, record| {
            if line == wanted {
                found = Some(record);
            }
            Ok(())
        })?;
        let record = found
            .with_context(|| format!("line {wanted} of {origin} is not a record; take its number from `explain`"))?;
        return print(&yaml(&celld_kit::cases::from_record(&record))?).map(|()| ExitCode::SUCCESS);
    }
    let config = flags.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    let catalog = LocalLoader::new(&flags.operator, &flags.cluster)?.load(config, &Role::ALL)?;
    let mut report = Report::default();
    let mut namespaces = Namespaces::default();
    file::read(source, &origin, |line, record| {
        let needed = [record.namespace.as_str()];
        namespaces = crate::namespaces::complete(namespaces.clone(), needed, &[&catalog.config], &flags.cluster)?;
        match compare::replay(&record, &catalog, &namespaces)
            .with_context(|| format!("cannot replay {origin}:{line}"))?
        {
            None => report.skipped += 1,
            Some(replay) if replay.differences.is_empty() => report.identical += 1,
            Some(replay) => {
                let Record { time, namespace, name, plugin, exchange, redacted, .. } = record;
                let role = exchange.role().to_string();
                report.different.push(Row { line, time, namespace, name, role, recorded: plugin, redacted, replay });
            }
        }
        Ok(())
    })?;
    ensure!(
        report.identical + report.skipped + report.different.len() > 0,
        "{origin} holds no record; save some with `explain --export`"
    );
    ensure!(
        report.identical + report.different.len() > 0,
        "every record of {origin} is skipped, because this configuration binds no plugin for it; name the right one with --config"
    );
    match flags.output {
        ReportFormat::Text => print(&report.describe())?,
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(if report.different.is_empty() { ExitCode::SUCCESS } else { INVALID.into() })
}

impl Report {
    fn describe(&self) -> String {
        let mut text = String::new();
        let mut write_line = |indent: usize, line: &str| add_line(&mut text, indent, line);
        for Row { line, time, namespace, name, role, recorded, redacted, replay } in &self.different {
            let other = match (replay.is_same_plugin, redacted) {
                (true, true) => "the same plugin, without its settings and the env values".to_owned(),
                (true, false) => "the same plugin".to_owned(),
                (false, _) if replay.plugins == [recorded.as_str()] => "a changed version of that plugin".to_owned(),
                (false, _) if replay.plugins.is_empty() => "no plugin".to_owned(),
                (false, _) => replay.plugins.join(", "),
            };
            write_line(
                0,
                &format!(
                    "line {line}, {namespace}/{name} at {time:.0}, {role}: recorded by {recorded}, replayed by {other}"
                ),
            );
            for change in &replay.differences {
                write_line(2, &change.field);
                if let Some(value) = &change.before {
                    write_line(4, &format!("- {value}"));
                }
                if let Some(value) = &change.after {
                    write_line(4, &format!("+ {value}"));
                }
            }
        }
        write_line(
            0,
            &format!("{} identical, {} different, {} skipped", self.identical, self.different.len(), self.skipped),
        );
        text
    }
}
