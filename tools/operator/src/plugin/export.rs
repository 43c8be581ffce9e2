//! `plugin export`.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use celld_catalog::{BuiltinCode, NamedBuiltin, embedded};
use celld_sandbox::Role;
use clap::Args;

use super::list;
use crate::output::print;

#[derive(Args)]
pub struct Flags {
    /// The folder to make, which gets one NAME.wasm for each plugin
    folder: PathBuf,
}

pub fn run(flags: &Flags) -> Result<()> {
    let folder = &flags.folder;
    let mut components = BTreeMap::from(Role::ALL.map(|role| (role.to_string(), embedded(role).component)));
    for name in list::names()? {
        if let BuiltinCode::Component(component) = serde_json::from_value::<NamedBuiltin>(name.as_str().into())?.code()
        {
            components.insert(name, component);
        }
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    ensure!(folder.read_dir()?.next().is_none(), "the folder {} is not empty; name a new one", folder.display());
    for (name, component) in components {
        let file = folder.join(format!("{name}.wasm"));
        fs::write(&file, component).with_context(|| format!("cannot write {}", file.display()))?;
        print(&format!("{}\n", file.display()))?;
    }
    Ok(())
}
