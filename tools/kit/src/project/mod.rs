//! Makes a plugin project, and keeps its copy of the WIT and the SDK current.

mod last_build;
mod templates;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use celld_catalog::ComponentDigest;
use celld_sandbox::Role;

use self::templates::LOCK_FILE;
pub use self::{
    last_build::{Build, enclosing_project, last_build},
    templates::Language,
};

/// Where a project keeps the WIT and, in Rust, the SDK and the built-ins' libraries.
pub const VENDOR: &str = "vendor/celld";
/// The file that lists each vendored file with its digest. A refresh uses it to tell an edit from an older version.
const INVENTORY: &str = "inventory.json";
const VENDORED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/vendored.rs"));

/// Why a project was not made or refreshed.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    /// The project's name is not valid as the name of both a crate and a plugin.
    #[error("{0:?} cannot name a plugin; use lower-case words and dashes, as in business-hours")]
    Name(String),
    /// One of the project's dependencies has the same name as the project.
    #[error("a crate that the project depends on is named {0}; choose another name")]
    Taken(String),
    /// The project's path exists and is not an empty folder.
    #[error("{0} exists and is not an empty folder; choose another name, or run `celld-operator plugin refresh` there")]
    Occupied(PathBuf),
    /// There is no project to refresh.
    #[error("{0} has no {VENDOR}/{INVENTORY}; name a folder that `celld-operator plugin new` made")]
    NotAProject(PathBuf),
    /// A refresh would overwrite these edited files.
    #[error(
        "these files in {VENDOR} have been edited: {0}; move the changes to your own code, or add --force to drop them"
    )]
    Edited(String),
    /// A file could not be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

/// Creates a project in a new or empty folder. Returns the project's name, which is the last part of the path.
pub fn create(folder: &Path, role: Role, language: Language) -> Result<String, ProjectError> {
    let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned();
    check_name(&name)?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(ProjectError::Occupied(folder.to_owned()));
    }
    for (file, text) in templates::files(&name, role, language) {
        write(&folder.join(file), &text)?;
    }
    vendor(&folder.join(VENDOR), &vendored_files(language == Language::Rust))?;
    Ok(name)
}

/// Updates the vendored files to this program's versions. Returns the number of files that changed.
pub fn refresh(folder: &Path, force: bool) -> Result<usize, ProjectError> {
    let vendor_folder = folder.join(VENDOR);
    let inventory = fs::read(vendor_folder.join(INVENTORY)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let inventory: BTreeMap<String, ComponentDigest> =
        inventory.ok_or_else(|| ProjectError::NotAProject(folder.to_owned()))?;
    let files = vendored_files(inventory.contains_key(Language::Rust.manifest()));
    let current: BTreeMap<_, _> = files.iter().map(|(name, text)| (*name, digest(text))).collect();
    let is_inside =
        |name: &&String| Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
    let listed: Vec<_> = inventory.keys().filter(is_inside).map(String::as_str).collect();

    let is_edited = |name: &&str| {
        let found = fs::read(vendor_folder.join(name)).map(|bytes| digest(&String::from_utf8_lossy(&bytes)));
        found.is_ok_and(|found| ![inventory.get(*name), current.get(name)].contains(&Some(&found)))
    };
    let edited: Vec<_> = listed.iter().copied().filter(is_edited).collect();
    if !edited.is_empty() && !force {
        return Err(ProjectError::Edited(edited.join(", ")));
    }
    let mut removed = 0;
    for name in &listed {
        if !current.contains_key(*name) && fs::remove_file(vendor_folder.join(name)).is_ok() {
            removed += 1;
        }
    }
    Ok(removed + vendor(&vendor_folder, &files)?)
}

/// Returns the path and the text of each file that a project gets. Only a Rust project has a use for the crates.
fn vendored_files(with_crates: bool) -> Vec<(&'static str, &'static str)> {
    VENDORED.iter().copied().filter(|(name, _)| with_crates || name.starts_with("wit/") || *name == "LICENSE").collect()
}

fn check_name(name: &str) -> Result<(), ProjectError> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
    };
    let is_reserved = ["builtin", "test", "core", "std", "alloc", "self", "super", "crate"].contains(&name);
    if name.len() > 63 || is_reserved || !name.split(['-', '_']).all(is_word) {
        return Err(ProjectError::Name(name.to_owned()));
    }
    let is_dependency =
        name.starts_with("celld-") && LOCK_FILE.contains(&format!("name = \"{name}\"")) || name.starts_with("serde");
    if is_dependency { Err(ProjectError::Taken(name.to_owned())) } else { Ok(()) }
}

/// Writes the vendored files that differ, so that Cargo rebuilds no more than it must. Returns how many it wrote.
fn vendor(vendor_folder: &Path, files: &[(&str, &str)]) -> Result<usize, ProjectError> {
    let is_stale = |(name, text): &&(&str, &str)| {
        !fs::read_to_string(vendor_folder.join(name)).is_ok_and(|old| digest(&old) == digest(text))
    };
    let stale: Vec<_> = files.iter().filter(is_stale).collect();
    stale.iter().try_for_each(|(name, text)| write(&vendor_folder.join(name), text))?;
    let inventory: BTreeMap<_, _> = files.iter().map(|(name, text)| (name, digest(text))).collect();
    write(&vendor_folder.join(INVENTORY), &format!("{:#}\n", serde_json::json!(inventory)))?;
    Ok(stale.len())
}

/// Returns the digest of a text with its line endings normalized, because Git may have changed them.
fn digest(text: &str) -> ComponentDigest {
    ComponentDigest::of(text.replace("\r\n", "\n").as_bytes())
}

fn write(file: &Path, text: &str) -> Result<(), ProjectError> {
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text));
    written.map_err(|error| ProjectError::Write(file.to_owned(), error))
}
