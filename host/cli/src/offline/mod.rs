//! The commands that work on files.

pub mod render;
pub mod simulate;
pub mod validate;

mod check;
mod input;
mod report;

use std::path::Path;

use celld_catalog::{Catalog, config::Config};
use celld_sandbox::Role;

use crate::{INVALID, arguments::HomeFlags, workstation::Workstation};

fn catalog(config: Option<&Path>, home: &HomeFlags, roles: &[Role]) -> anyhow::Result<Catalog> {
    Workstation::new(home)?.load(config.map(Config::read).transpose()?.unwrap_or_default(), roles)
}
