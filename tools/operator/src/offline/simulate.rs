//! `celld-operator simulate`.

use std::{collections::BTreeMap, fmt::Write, fs, path::Path, process::ExitCode};

use anyhow::{Context, Result, bail};
use celld_api::{CelldFleet, fleet::CapacityMode};
use celld_catalog::{Policies, config::Query};
use celld_sandbox::Role;
use celld_simulate::{Run, Settings};
use comfy_table::{Table, presets};
use serde_json::json;

use super::{
    check::check,
    flags::SimulateFlags,
    input::{self, Input},
};
use crate::{exit_code::INVALID, flags::ReportFormat, local_loader::LocalLoader, output::print};

pub fn run(flags: &SimulateFlags) -> Result<ExitCode> {
    input::check_stdin(flags.input.files.iter().chain(&flags.load.trace))?;
    let mut input = input::read(&flags.input.files, &flags.input.namespace)?;
    let loader = LocalLoader::new(&flags.operator, &flags.input.cluster)?;
    let catalog = super::catalog(flags.input.config.as_deref(), &loader, &[Role::Validation, Role::Capacity])?;
    let compared =
        flags.compare.as_deref().map(|file| super::catalog(Some(file), &loader, &[Role::Capacity])).transpose()?;
    let configs: Vec<_> = compared.iter().chain([&catalog]).map(|catalog| &catalog.config).collect();
    input.complete_namespaces(&configs, &flags.input.cluster)?;
    let (report, candidates) = check(&catalog, &input, &Input::default())?;
    if !report.valid {
        eprint!("{report}");
        return Ok(INVALID.into());
    }
    let [candidate] = &candidates[..] else { bail!("the input has {} fleets; give exactly one", candidates.len()) };
    let fleet = &candidate.fleet;
    let select = |catalog: &celld_catalog::Catalog| catalog.select(input.namespaces.subject(&fleet.metadata));
    let mut configurations = vec![(label(flags.input.config.as_deref()), select(&catalog))];
    configurations.extend(compared.iter().map(|catalog| (label(flags.compare.as_deref()), select(catalog))));

    let signals = signals(&configurations, flags.load.trace.is_none())?;
    let server = [&catalog].into_iter().chain(&compared).find_map(|catalog| catalog.config.prometheus.as_ref());
    let Some(trace) = flags.load.trace(fleet, &signals, server)? else { return Ok(INVALID.into()) };
    let zero_fields = trace.zero_fields();
    if !zero_fields.is_empty() && configurations.iter().any(|(_, policies)| !policies.capacity.is_builtin()) {
        eprintln!("note: the load lacks these fields, so the plugin sees them as 0: {}", zero_fields.join(", "));
    }
    let simulate = |(label, policies): (String, Policies)| {
        let settings = Settings {
            startup: flags.startup,
            scale_in: policies.automatic_scale_in.unwrap_or(flags.automatic_scale_in),
        };
        let run = celld_simulate::simulate(fleet, &policies.capacity, &trace, settings)
            .with_context(|| format!("cannot simulate {label}"))?;
        note_unapplied_recommendations(fleet, &run, settings);
        Ok((label, run))
    };
    let runs = configurations.into_iter().map(simulate).collect::<Result<Vec<_>>>()?;
    if let Some(file) = &flags.plot {
        fs::write(file, celld_simulate::plot(&runs)?).with_context(|| format!("cannot write {}", file.display()))?;
    }
    print(&match flags.output {
        ReportFormat::Text => describe(&runs)?,
        ReportFormat::Json => {
            let mut report = json!(runs[0].1);
            if let Some((_, other)) = runs.get(1) {
                report["compare"] = json!(other);
            }
            serde_json::to_string_pretty(&report)? + "\n"
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn label(config: Option<&Path>) -> String {
    config.map_or_else(|| "the built-in".to_owned(), |file| celld_text::clean(&file.display().to_string(), 200))
}

/// Returns the signals of all the capacity plugins. The runs share one trace, which has one series for each name.
fn signals(configurations: &[(String, Policies)], from_prometheus: bool) -> Result<BTreeMap<String, Query>> {
    let mut signals = BTreeMap::new();
    for (name, query) in configurations.iter().flat_map(|(_, policies)| &policies.capacity.signals) {
        if signals.insert(name.clone(), query.clone()).is_some_and(|other| from_prometheus && other != *query) {
            bail!("the two configurations have different queries for the signal {name}; give one of them another name");
        }
    }
    Ok(signals)
}

/// Prints a note if the capacity mode keeps recommendations from being applied. Without the note, the policy would seem
/// to do nothing.
fn note_unapplied_recommendations(fleet: &CelldFleet, run: &Run, settings: Settings) {
    let wants_fewer = run.steps.iter().any(|step| step.recommended < step.replicas);
    match fleet.spec.capacity.as_ref().map(|policy| policy.mode) {
        Some(CapacityMode::Shadow) => {
            eprintln!("note: in mode Shadow nothing is applied; set spec.capacity.mode to ScaleOut or Automatic");
        }
        Some(CapacityMode::Automatic) if wants_fewer && !settings.scale_in => {
            eprintln!("note: removals were recommended, and are applied only with --automatic-scale-in");
        }
        _ => {}
    }
}

fn describe(runs: &[(String, Run)]) -> Result<String> {
    let clock = |seconds: i64| format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let mut text = String::new();
    let mut summary = Table::new();
    summary.load_preset(presets::NOTHING).set_header(["", "PLUGIN", "ACTIONS", "PEAK", "REPLICA-HOURS", "OVERLOADED"]);
    for (label, run) in runs {
        writeln!(text, "Actions under {label}, over {}:", clock(run.seconds))?;
        for action in &run.actions {
            writeln!(
                text,
                "{:>11}  {:>3} -> {:<3} {}: {}",
                clock(action.seconds),
                action.from,
                action.to,
                action.reason,
                action.message
            )?;
        }
        text.push_str(if run.actions.is_empty() { "  none\n\n" } else { "\n" });
        let figures = [
            run.actions.len().to_string(),
            run.peak_replicas.to_string(),
            format!("{:.2}", run.replica_hours),
            clock(run.overloaded_seconds),
        ];
        summary.add_row([label.clone(), run.plugin.clone()].into_iter().chain(figures));
    }
    Ok(format!("{text}{}\n", summary.trim_fmt()))
}
