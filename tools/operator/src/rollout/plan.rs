//! `celld-operator plan`.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context, Result};
use celld_api::CelldFleet;
use celld_catalog::{
    Saved,
    config::{Config, ConfigText, Namespaces},
};
use celld_compat::go_flags::Switch;
use celld_model::Options;
use celld_sandbox::Role;
use clap::Args;

use super::{report::Report, takeover};
use crate::{
    client::ClusterClient,
    exit_code::INVALID,
    flags::{IdentityFlags, NamespaceFilterFlag, ReportFormat},
    kubeconfig::ClusterFlags,
    local_loader::LocalLoader,
    namespaces, offline,
    output::{print, print_json},
};

#[derive(Args)]
pub struct Flags {
    /// The new configuration [default: the old one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The configuration to compare with [default: the active one in the cluster]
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
    /// Set this if the operator runs with --automatic-scale-in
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
    let new_text = flags.config.as_deref().map(ConfigText::read).transpose()?;
    // An error in the file itself is reported before any request is made.
    new_text.as_ref().map(ConfigText::parse_in_force).transpose()?;
    let local_loader = LocalLoader::new(&flags.identity.operator, &flags.cluster)?;
    let connect = || ClusterClient::connect(&flags.cluster, ", or give both -f and --old-config");
    let (old, new) = match &flags.old_config {
        Some(file) => compare_with_file(&ConfigText::read(file)?, new_text.as_ref())?,
        None => compare_with_saved(connect()?.saved(&options.namespace)?, new_text.as_ref(), &options.namespace)?,
    };
    let found = if flags.files.is_empty() {
        Some((live_fleets(&connect()?, flags)?, Namespaces::default()))
    } else {
        offline::fleets(&flags.files, &flags.namespace, &local_loader)?
    };
    let Some((fleets, namespaces)) = found else { return Ok(INVALID.into()) };
    let needed = fleets.iter().map(CelldFleet::namespace);
    let namespaces = namespaces::complete(namespaces, needed, &[&old, &new], &flags.cluster)?;
    let fleets: Vec<_> = fleets.into_iter().map(Arc::new).collect();

    let old = local_loader.load(old, &Role::ALL)?;
    let new = local_loader.load(new, &Role::ALL)?;
    let mut forecasts = celld_forecast::forecast(jiff::Timestamp::now(), &fleets, &namespaces, &old, &new, &options);
    if flags.files.is_empty() {
        takeover::dry_run(&connect()?, &fleets, &namespaces, &new, &options, &mut forecasts)?;
    }
    let unused = celld_forecast::unused(&fleets, &namespaces, &new, &options);
    let report = Report::new(forecasts, unused, &new, flags.deny_restarts);
    match flags.output {
        ReportFormat::Text => print(&report.to_string())?,
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(if report.ok { ExitCode::SUCCESS } else { INVALID.into() })
}

/// Returns the old and the new configuration.
fn compare_with_file(old: &ConfigText, new: Option<&ConfigText>) -> Result<(Config, Config)> {
    let old = old.parse_in_force()?;
    let new = new.map_or_else(|| Ok(old.clone()), |new| new.parse_as_successor_of(&old))?;
    Ok((old, new))
}

/// Returns the configuration in force, and the new one as the operator would read it.
fn compare_with_saved(saved: Option<Saved>, new: Option<&ConfigText>, namespace: &str) -> Result<(Config, Config)> {
    let saved = saved.unwrap_or_else(|| {
        eprintln!("note: no operator in {namespace} has saved a configuration, so the new one is compared with the built-in plugins");
        Saved::built_ins()
    });
    let old =
        saved.config().context("the active configuration cannot be used from here; give a copy with --old-config")?;
    let new = new.map_or_else(|| Ok(old.clone()), |new| saved.parse_successor(new))?;
    Ok((old, new))
}

/// The fleets of other releases are left out only if this release exists. A mistyped --operator-namespace must not give
/// an empty plan that succeeds.
fn live_fleets(cluster: &ClusterClient, flags: &Flags) -> Result<Vec<CelldFleet>> {
    let namespace = flags.identity.operator.operator_namespace.as_str();
    let is_installed = matches!(cluster.load_report(namespace), Ok(Some(_)));
    cluster.fleets(&flags.namespace_filter.namespace_filter(), is_installed.then_some(namespace))
}
