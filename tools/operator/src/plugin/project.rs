//! `plugin new` and `plugin refresh`.

use std::path::PathBuf;

use celld_kit::project;
use celld_sandbox::Role;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::output::print;

#[derive(Args)]
pub struct NewFlags {
    /// The folder to make; its last part names the plugin
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The decision that the plugin makes
    #[arg(long, value_parser = PossibleValuesParser::new(["capacity", "render", "healing", "validation"]).try_map(role))]
    role: Role,
}

#[derive(Args)]
pub struct RefreshFlags {
    /// The project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Overwrite vendored files that have been edited
    #[arg(long)]
    force: bool,
}

fn role(name: impl AsRef<str>) -> Result<Role, &'static str> {
    Role::ALL.into_iter().find(|role| role.to_string() == name.as_ref()).ok_or("there is no such role")
}

pub fn create(NewFlags { folder, role }: &NewFlags) -> anyhow::Result<()> {
    let name = project::create(folder, *role)?;
    print(&format!(
        "Made the {role} plugin {name} in {}. Its policy is in src/lib.rs. In that folder:\n\n    \
         cargo test\n    \
         cargo component build --release    # or: cargo build --release --target wasm32-wasip2\n    \
         celld-operator plugin test cases.yaml\n",
        folder.display()
    ))
}

pub fn refresh(flags: &RefreshFlags) -> anyhow::Result<()> {
    print(&match project::refresh(&flags.folder, flags.force)? {
        0 => format!("{} is up to date.\n", project::VENDOR),
        count => format!("Files changed in {}: {count}. Build the plugin again.\n", project::VENDOR),
    })
}
