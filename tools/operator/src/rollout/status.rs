//! `celld-operator rollout status`.

use std::{
    collections::HashMap,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use celld_catalog::{LoadReport, LoadState, config::Span};
use celld_controller::ConfigSource;
use clap::Args;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::progress::{Phase, Progress};
use crate::{
    client::ClusterClient,
    exit_code::INVALID,
    flags::{NamespaceFilterFlag, OperatorNamespaceFlag, ReportFormat},
    kubeconfig::ClusterFlags,
    output::{print, print_json},
};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Without `--watch`, the command waits this long for the operator to load the latest configuration and try it.
const LOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// With no report after this long, the operator is not merely starting, and the namespace may be mistyped.
const START_TIMEOUT: Duration = Duration::from_mins(3);
/// Under `--watch`, a failure must last this long. One apply can bring a configuration a moment before the ConfigMap
/// with its plugin, and the operator then succeeds on a retry.
const CONFIRMATION_TIME: Duration = Duration::from_secs(5);
/// The operator notices an edit of a file within a second, and then reports that it is loading.
const FILE_DELAY: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Flags {
    /// Follow it until it has finished or failed
    #[arg(short, long)]
    watch: bool,
    /// Give up after this long, with exit code 1 [default: never with --watch, and otherwise 30s for the operator to
    /// load the latest configuration]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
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

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    if cluster.load_report(&flags.operator.operator_namespace)?.is_some_and(|report| report.file.is_some()) {
        thread::sleep(FILE_DELAY);
    }
    let is_text = matches!(flags.output, ReportFormat::Text);
    // The progress bar draws nothing unless standard output is a terminal.
    let target = if is_text { ProgressDrawTarget::stdout() } else { ProgressDrawTarget::hidden() };
    let bar = ProgressBar::with_draw_target(None, target);
    bar.set_style(ProgressStyle::with_template("[{bar:40}] {pos}/{len} fleets")?.progress_chars("=> "));
    let (progress, has_timed_out) = wait(&cluster, flags, &bar)?;
    bar.abandon();
    if is_text {
        print(&format!("{}{}", if bar.is_hidden() { "" } else { "\n" }, progress.describe()))?;
    } else {
        print_json(&progress)?;
    }
    if has_timed_out {
        eprintln!("error: gave up waiting; raise --timeout, or check that the operator runs");
    }
    Ok(if has_timed_out || progress.state.is_failure() { INVALID.into() } else { ExitCode::SUCCESS })
}

/// Polls until there is a result to report. The second value is true if the timeout came first.
fn wait(cluster: &ClusterClient, flags: &Flags, bar: &ProgressBar) -> Result<(Progress, bool)> {
    let default_timeout = if flags.watch { Duration::MAX } else { LOAD_TIMEOUT };
    let timeout = flags.timeout.map_or(default_timeout, |timeout| timeout.0);
    let started_at = Instant::now();
    let mut failing_since = None;
    let mut shown = HashMap::new();
    loop {
        let progress = read(cluster, flags)?;
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        let is_final = match progress.state {
            Phase::Loading => false,
            Phase::Finished | Phase::Halted => true,
            Phase::Progressing | Phase::Paused => !flags.watch && !progress.has_untried_fleets(),
            Phase::Rejected | Phase::Failing => {
                !flags.watch || failing_since.get_or_insert_with(Instant::now).elapsed() >= CONFIRMATION_TIME
            }
        };
        let limit =
            if progress.lacks_report() && flags.timeout.is_none() { timeout.min(START_TIMEOUT) } else { timeout };
        if is_final || started_at.elapsed() >= limit {
            return Ok((progress, !is_final));
        }
        if !progress.state.is_failure() {
            failing_since = None;
        }
        if flags.watch && matches!(flags.output, ReportFormat::Text) {
            for row in &progress.fleets {
                if shown.insert(row.title(), row.state).unwrap_or_default() != row.state {
                    bar.suspend(|| print(&format!("{}: {:?}\n", row.title(), row.state)))?;
                }
            }
        }
        thread::sleep(POLL_INTERVAL.min(timeout.saturating_sub(started_at.elapsed())));
    }
}

fn read(cluster: &ClusterClient, flags: &Flags) -> Result<Progress> {
    let namespace = &flags.operator.operator_namespace;
    let mut report = cluster.load_report(namespace)?;
    if let Some(report) = &mut report
        && let Some(name) = &report.config_map
    {
        let text = cluster.config_map(namespace, name)?.and_then(|stored| ConfigSource::text_in(stored).ok());
        if text.as_deref().map(LoadReport::digest_of) != report.text_digest {
            report.state = LoadState::Loading;
        }
    }
    let fleets = cluster.fleets(&flags.namespace_filter.namespace_filter(), Some(namespace))?;
    Ok(Progress::of(report.as_ref(), namespace, &fleets))
}
