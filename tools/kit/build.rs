//! Gathers the WIT, the SDK and the built-ins' libraries, which the program copies into plugin projects.

use std::{
    env,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use toml::{Table, Value};
use walkdir::WalkDir;

const CRATES: [&str; 7] = [
    "plugins/api",
    "plugins/sdk",
    "plugins/render",
    "plugins/capacity",
    "plugins/healing",
    "plugins/validation",
    "plugins/heap",
];

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var_os("OUT_DIR").context("this must run as a build script")?);
    println!("cargo::rerun-if-changed={}", root.join("Cargo.toml").display());
    fs::write(out.join("workspace.toml"), workspace(&root)?)?;

    let mut list = String::from("&[(\"Cargo.toml\", include_str!(\"workspace.toml\")),\n");
    for source in CRATES.into_iter().chain(["wit", "LICENSE"]).map(|name| root.join(name)) {
        println!("cargo::rerun-if-changed={}", source.display());
        for entry in WalkDir::new(source).sort_by_file_name() {
            let file = entry?.into_path();
            let is_source =
                file.extension().is_some_and(|kind| ["rs", "toml", "wit"].iter().any(|known| kind == *known));
            if is_source || file.ends_with("LICENSE") {
                let name = file.strip_prefix(&root)?.to_string_lossy();
                let path = file.to_string_lossy();
                writeln!(list, "({name:?}, include_str!({path:?})),")?;
            }
        }
    }
    Ok(fs::write(out.join("vendored.rs"), list + "]")?)
}

/// Returns the manifest of a workspace with only the vendored crates, which inherit the same settings as they do here.
fn workspace(root: &Path) -> Result<String> {
    let read = |folder: &str| anyhow::Ok(fs::read_to_string(root.join(folder).join("Cargo.toml"))?.parse::<Table>()?);
    let manifests = CRATES.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let is_used = |name: &str| {
        let targets = manifests.iter().filter_map(|manifest| manifest.get("target")?.as_table());
        let sections = manifests.iter().chain(targets.flat_map(Table::values).filter_map(Value::as_table));
        let mut lists = sections.flat_map(|section| ["dependencies", "dev-dependencies"].map(|key| section.get(key)));
        lists.any(|list| list.is_some_and(|list| list.get(name).is_some()))
    };
    let mut workspace = read("")?.remove("workspace").context("there is no workspace")?;
    workspace["members"] = CRATES.to_vec().into();
    workspace["dependencies"].as_table_mut().context("there are no dependencies")?.retain(|name, _| is_used(name));
    // A plugin's author should not have to fix warnings that a later compiler finds in vendored code.
    workspace["lints"] = Value::Table("rust = {warnings = 'allow'}".parse()?);
    Ok(toml::to_string(&Table::from_iter([("workspace".to_owned(), workspace)]))?)
}
