//! Finds the component that was last built in a project.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::Language;

/// A component that has been built.
pub struct Build {
    /// The path of the component.
    pub component: PathBuf,
    /// True if a source file is newer than the component.
    pub is_stale: bool,
}

/// Returns the folder and the language of the project that contains `path`.
pub fn enclosing_project(path: &Path) -> Option<(&Path, Language)> {
    path.ancestors().find_map(|folder| {
        let language = Language::ALL.into_iter().find(|language| folder.join(language.manifest()).is_file())?;
        Some((folder, language))
    })
}

/// Returns the latest build of a project. In Rust, only a release build for a WASI target counts.
pub fn last_build(project: &Path, language: Language) -> Option<Build> {
    let builds = match language {
        Language::Rust => cargo_builds(project)?,
        Language::TypeScript | Language::Python => files_in(&project.join("build")),
    };
    let components = builds.into_iter().filter(|file| file.extension().is_some_and(|kind| kind == "wasm"));
    let (built_at, component) = components.filter_map(|file| Some((modified(&file)?, file))).max()?;
    let is_stale = files_in(&project.join("src")).iter().any(|source| modified(source) > Some(built_at));
    Some(Build { component, is_stale })
}

fn cargo_builds(project: &Path) -> Option<Vec<PathBuf>> {
    let manifest: toml::Table = fs::read_to_string(project.join("Cargo.toml")).ok()?.parse().ok()?;
    let name = manifest.get("package")?.get("name")?.as_str()?.replace('-', "_");
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| project.join("target"), PathBuf::from);
    Some(["wasm32-wasip1", "wasm32-wasip2"].map(|triple| target.join(format!("{triple}/release/{name}.wasm"))).to_vec())
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}
