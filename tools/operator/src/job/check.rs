//! `celld-operator check`: runs `celld diagnose` in a Job, and judges what it says about the store.

use std::process::ExitCode;

use anyhow::Result;
use celld_catalog::config::Span;
use clap::Args;
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    manifests::{Manifests, Task},
    running::{RunningJob, failed, progress},
    target::Target,
};
use crate::{client::ClusterClient, flags::object_name, kubeconfig::ClusterFlags, output::print_line};

/// celld's checks of the store have names that start with this word. Its other checks are about listeners and members,
/// which the Job cannot reach.
const STORE_CHECKS: &str = "bucket";
/// This is celld's last check of the store.
const CONDITIONAL_WRITE: &str = "bucket conditional write";

#[derive(Args)]
pub struct Flags {
    /// The fleet, or a preview
    #[arg(value_parser = object_name)]
    fleet: String,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long the Job may take
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Span,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// One line of `celld diagnose --json`.
#[derive(Deserialize)]
struct Check {
    verdict: String,
    #[serde(rename = "check")]
    name: String,
    #[serde(default)]
    detail: String,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    let target = Target::read(&cluster, flags.namespace.as_deref(), &flags.fleet)?;
    let task = Task { name: "check", arguments: &["diagnose", "--json"], project: None, timeout: flags.timeout.0 };
    let mut job =
        RunningJob::start(&cluster, Manifests::new(&target, &task, &Timestamp::now().to_string())?, task.timeout)?;
    let (checks, output) = loop {
        let output = job.poll()?;
        let all = output.log.lines().filter_map(|line| serde_json::from_str::<Check>(line).ok());
        let checks: Vec<_> = all.filter(|it| it.name.starts_with(STORE_CHECKS)).collect();
        if output.exit_code.is_some() || checks.iter().any(|it| it.name == CONDITIONAL_WRITE) {
            break (checks, output);
        }
    };

    for Check { verdict, name, detail } in &checks {
        print_line(format!("{verdict:5}{name}  {detail}").trim_end())?;
    }
    let url = target.fleet.spec.storage.url();
    let has_written = checks.iter().any(|it| it.name == CONDITIONAL_WRITE && it.verdict == "ok");
    if has_written && checks.iter().all(|it| it.verdict != "fail") {
        return print_line(&format!("The members can use {url}.")).map(|()| ExitCode::SUCCESS);
    }
    // If celld cannot list the bucket, it prints an error instead of a check.
    output.log.lines().filter(|line| serde_json::from_str::<Check>(line).is_err()).for_each(progress);
    Ok(failed(&format!(
        "{url} did not pass celld's checks; correct the bucket, its credentials or the fleet's egress rules"
    )))
}
