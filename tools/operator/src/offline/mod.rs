//! The commands that work on files.

pub mod flags;
pub mod render;
pub mod simulate;
pub mod validate;

mod check;
mod cluster_state;
mod defaults;
mod input;
mod kustomize;
mod load;
mod quotas;
mod report;

use std::path::{Path, PathBuf};

use celld_api::CelldFleet;
use celld_catalog::{
    Catalog,
    config::{Config, Namespaces},
};
use celld_sandbox::Role;

use crate::local_loader::LocalLoader;

const PLACEHOLDER_UID: &str = "00000000-0000-0000-0000-000000000000";

fn catalog(config: Option<&Path>, loader: &LocalLoader, roles: &[Role]) -> anyhow::Result<Catalog> {
    loader.load(config.map(Config::read).transpose()?.unwrap_or_default(), roles)
}

/// Reads the fleets and the labels of the namespaces in manifests. If a file or an object has an error, prints the report and returns `None`.
pub fn fleets(
    files: &[PathBuf],
    namespace: &str,
    local_loader: &LocalLoader,
) -> anyhow::Result<Option<(Vec<CelldFleet>, Namespaces)>> {
    input::check_stdin(files)?;
    let input = input::read(files, namespace)?;
    let built_in = local_loader.load(Config::default(), &[Role::Validation])?;
    let (report, candidates) = check::check(&built_in, &input, &input::Input::default())?;
    if !report.valid {
        eprint!("{report}");
        return Ok(None);
    }
    let fleets = candidates.into_iter().map(|candidate| with_uid(candidate.fleet)).collect();
    Ok(Some((fleets, input.namespaces.clone())))
}

/// Sets a UID of zeros on a fleet that no API server has stored yet.
fn with_uid(mut fleet: CelldFleet) -> CelldFleet {
    if fleet.uid().is_empty() {
        fleet.metadata.uid = Some(PLACEHOLDER_UID.to_owned());
    }
    fleet
}
