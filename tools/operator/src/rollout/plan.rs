//! `celld-operator plan`.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context, Result};
use celld_catalog::config::Config;
use celld_compat::go_flags::Switch;
use celld_model::Options;
use celld_sandbox::Role;
use clap::Args;

use super::{report::Report, takeover};
use crate::{
    client::{ClusterClient, ClusterFlags},
    exit_code::INVALID,
    flags::{IdentityFlags, NamespaceFilterFlag, ReportFormat},
    local_loader::LocalLoader,
    offline,
    output::{print, print_json},
};

#[derive(Args)]
pub struct Flags {
    /// The new configuration [default: the old one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The configuration to compare with [default: the one in force in the cluster]
    #[arg(long, value_name = "FILE")]
    old_config: Option<PathBuf>,
    /// The fleets, as a file, a folder or -; may be repeated [default: those in the cluster]
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// The namespace of fleets in files that name none
    #[arg(short, long, value_name = "NAME", default_value = "default", requires = "files")]
    namespace: String,
    /// Exit with 1 if any fleet would restart
    #[arg(long)]
    deny_restarts: bool,
    /// As the operator's flag
    #[arg(long, switch = ())]
    automatic_scale_in: bool,
    #[command(flatten)]
    identity: IdentityFlags,
    #[command(flatten)]
    namespace_filter: NamespaceFilterFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let options = Options { automatic_scale_in: flags.automatic_scale_in, ..flags.identity.options()? };
    let new = flags.config.as_deref().map(Config::read).transpose()?;
    let local_loader = LocalLoader::new(&flags.identity.operator)?;
    let connect = || ClusterClient::connect(&flags.cluster, ", or give both -f and --old-config");
    let old = match &flags.old_config {
        Some(file) => Config::read(file)?,
        None => active_config(&connect()?, &options.namespace)?,
    };
    let fleets = if flags.files.is_empty() {
        Some(connect()?.fleets(&flags.namespace_filter.namespace_filter())?)
    } else {
        offline::fleets(&flags.files, &flags.namespace, &local_loader)?
    };
    let Some(fleets) = fleets else { return Ok(INVALID.into()) };
    let fleets: Vec<_> = fleets.into_iter().map(Arc::new).collect();

    let old_catalog = local_loader.load(old.clone(), &Role::ALL)?;
    let new_catalog = local_loader.load(new.unwrap_or(old), &Role::ALL)?;
    let mut forecasts = celld_forecast::forecast(jiff::Timestamp::now(), &fleets, &old_catalog, &new_catalog, &options);
    if flags.files.is_empty() {
        takeover::dry_run(&connect()?, &fleets, &new_catalog, &options, &mut forecasts)?;
    }
    let report = Report::new(
        forecasts,
        celld_forecast::unused(&fleets, &new_catalog, &options),
        &new_catalog,
        flags.deny_restarts,
    );
    match flags.output {
        ReportFormat::Text => print(&report.to_string())?,
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(if report.ok { ExitCode::SUCCESS } else { INVALID.into() })
}

fn active_config(cluster: &ClusterClient, namespace: &str) -> Result<Config> {
    let Some(saved) = cluster.saved(namespace)? else {
        eprintln!("note: no operator in {namespace} has saved a configuration, so the built-ins count as in force");
        return Ok(Config::default());
    };
    saved.config().context("the configuration in force cannot be used from here; give a copy with --old-config")
}
