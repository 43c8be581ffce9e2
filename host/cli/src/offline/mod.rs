//! The commands that work on files.

pub mod render;
pub mod simulate;
pub mod validate;

mod check;
mod input;
mod report;

use celld_catalog::{Catalog, config::Config};
use celld_sandbox::Role;

use crate::arguments::InputFlags;

/// The exit code for input that is not valid.
const INVALID: u8 = 1;

fn catalog(flags: &InputFlags, roles: &[Role]) -> anyhow::Result<Catalog> {
    crate::logging::for_command();
    let config = flags.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    Ok(Catalog::load(config, roles, crate::compiler()?)?)
}
