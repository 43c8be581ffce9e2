//! `celld-operator rollout status`.

use std::{collections::HashMap, process::ExitCode, thread, time::Duration};

use anyhow::Result;
use celld_api::{
    CelldFleet,
    fleet::{RolloutReason, RolloutState},
};
use celld_catalog::Saved;
use celld_text::clean;
use clap::Args;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use crate::{
    client::{ClusterClient, ClusterFlags},
    exit_code::INVALID,
    flags::{NamespaceFilterFlag, OperatorNamespaceFlag, ReportFormat},
    output::{print, print_json},
};

const POLL_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Flags {
    /// Follow it until it is finished or halted
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    operator: OperatorNamespaceFlag,
    #[command(flatten)]
    namespace_filter: NamespaceFilterFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

#[derive(Serialize)]
struct Report {
    state: Phase,
    /// The fingerprint of the active configuration, or `None` if the operator has saved none.
    configuration: Option<String>,
    total: usize,
    done: usize,
    skipped: usize,
    fleets: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
enum Phase {
    Finished,
    Progressing,
    Paused,
    Halted,
}

#[derive(Clone, PartialEq, Serialize)]
struct Row {
    namespace: String,
    name: String,
    wave: Option<String>,
    state: RolloutState,
    reason: Option<String>,
    message: Option<String>,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    let is_text = matches!(flags.output, ReportFormat::Text);
    // The progress bar draws nothing unless standard output is a terminal.
    let bar = ProgressBar::with_draw_target(
        None,
        if is_text { ProgressDrawTarget::stdout() } else { ProgressDrawTarget::hidden() },
    );
    bar.set_style(ProgressStyle::with_template("[{bar:40}] {pos}/{len} fleets")?.progress_chars("=> "));
    let mut shown = HashMap::new();
    let report = loop {
        let report = Report::new(
            cluster.saved(&flags.operator.operator_namespace)?.as_ref(),
            &cluster.fleets(&flags.namespace_filter.namespace_filter())?,
        );
        bar.set_length(report.total as u64);
        bar.set_position(report.done as u64);
        if !flags.watch || matches!(report.state, Phase::Finished | Phase::Halted) {
            break report;
        }
        if is_text {
            for row in &report.fleets {
                if shown.insert(row.title(), row.state).unwrap_or_default() != row.state {
                    bar.suspend(|| print(&format!("{}: {:?}\n", row.title(), row.state)))?;
                }
            }
        }
        thread::sleep(POLL_INTERVAL);
    };
    bar.abandon();
    match flags.output {
        ReportFormat::Text => {
            print(&format!("{}{}", if bar.is_hidden() { "" } else { "\n" }, report.describe()))?;
        }
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(if report.state == Phase::Halted { INVALID.into() } else { ExitCode::SUCCESS })
}

impl Row {
    fn of(fleet: &CelldFleet, configuration: Option<&String>) -> Self {
        let status = fleet.status.as_ref().and_then(|status| status.rollout.clone()).unwrap_or_default();
        let is_reconciled =
            status.configuration.as_ref().is_some_and(|seen| configuration.is_none_or(|wanted| wanted == seen));
        let (state, reason, message) =
            if is_reconciled || !matches!(status.state, RolloutState::Current | RolloutState::Stalled) {
                (status.state, status.reason, status.message)
            } else {
                let message = "The operator has not looked at it under this configuration yet";
                (RolloutState::Waiting, Some(RolloutReason::NotSeen.to_string()), Some(message.to_owned()))
            };
        Self {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
            wave: status.wave,
            state,
            reason,
            message,
        }
    }

    fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl Report {
    fn new(saved: Option<&Saved>, fleets: &[CelldFleet]) -> Self {
        let configuration = saved.map(Saved::fingerprint);
        let fleets: Vec<_> = fleets.iter().map(|fleet| Row::of(fleet, configuration.as_ref())).collect();
        let count = |state| fleets.iter().filter(|row| row.state == state).count();
        let mut unsettled = fleets.iter().filter(|row| !row.state.is_settled());
        let state = if fleets.iter().all(|row| row.state.is_settled()) {
            Phase::Finished
        } else if count(RolloutState::Stalled) > 0 {
            Phase::Halted
        } else if unsettled.all(|row| row.reason.as_deref() == Some(RolloutReason::Paused.as_ref())) {
            Phase::Paused
        } else {
            Phase::Progressing
        };
        Self {
            state,
            configuration,
            total: fleets.len(),
            done: count(RolloutState::Current),
            skipped: count(RolloutState::Skipped),
            fleets,
        }
    }

    fn describe(&self) -> String {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(["FLEET", "WAVE", "STATE", "WHY"]);
        for row in self.fleets.iter().filter(|row| row.state != RolloutState::Current) {
            let [wave, why] = [&row.wave, &row.message].map(|text| clean(text.as_deref().unwrap_or("-"), 400));
            table.add_row([row.title(), wave, format!("{:?}", row.state), why]);
        }
        let rows = if table.is_empty() { String::new() } else { format!("{}\n", table.trim_fmt()) };
        let phase = match self.state {
            Phase::Finished => "finished",
            Phase::Progressing => "under way",
            Phase::Paused => "paused",
            Phase::Halted => "halted",
        };
        let subject = match &self.configuration {
            Some(id) => format!("the configuration {id}"),
            None => "the built-ins".to_owned(),
        };
        format!(
            "{rows}The rollout of {subject} is {phase}: {} of {} fleets are current, {} skipped.\n",
            self.done, self.total, self.skipped
        )
    }
}
