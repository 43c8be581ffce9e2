//! Makes a plugin project, and keeps its copy of the SDK current.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use celld_catalog::ComponentDigest;
use celld_sandbox::Role;

/// Where a project keeps the WIT, the SDK and the built-ins' libraries.
pub const VENDOR: &str = "vendor/celld";
/// The file that lists each vendored file with its digest. A refresh uses it to tell an edit from an older version.
const INVENTORY: &str = "inventory.json";
const VENDORED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/vendored.rs"));
/// The lock file of a new project, so that it starts with the versions that were tested. Cargo drops unused entries.
const LOCK_FILE: &str = include_str!("../../../Cargo.lock");

macro_rules! template {
    ($file:expr) => {
        include_str!(concat!("../../../plugins/templates/", $file))
    };
}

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
pub fn create(folder: &Path, role: Role) -> Result<String, ProjectError> {
    let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned();
    check_name(&name)?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(ProjectError::Occupied(folder.to_owned()));
    }
    let (source, cases) = match role {
        Role::Render => (template!("render.rs"), template!("render.yaml")),
        Role::Capacity => (template!("capacity.rs"), template!("capacity.yaml")),
        Role::Healing => (template!("healing.rs"), template!("healing.yaml")),
        Role::Validation => (template!("validation.rs"), template!("validation.yaml")),
    };
    let fill = |text: &str| {
        text.replace("$name", &name).replace("$crate", &name.replace('-', "_")).replace("$role", &role.to_string())
    };
    for (file, text) in [
        ("Cargo.toml", fill(template!("project/manifest.toml")).as_str()),
        ("README.md", &fill(template!("project/README.md"))),
        ("Cargo.lock", LOCK_FILE),
        (".gitignore", "/target\n"),
        ("src/lib.rs", source),
        ("cases.yaml", cases),
    ] {
        write(&folder.join(file), text)?;
    }
    vendor(&folder.join(VENDOR))?;
    Ok(name)
}

/// Updates the vendored files to this program's versions. Returns the number of files that changed.
pub fn refresh(folder: &Path, force: bool) -> Result<usize, ProjectError> {
    let vendor_folder = folder.join(VENDOR);
    let inventory = fs::read(vendor_folder.join(INVENTORY)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let inventory: BTreeMap<String, ComponentDigest> =
        inventory.ok_or_else(|| ProjectError::NotAProject(folder.to_owned()))?;
    let current: BTreeMap<_, _> = VENDORED.iter().map(|(name, text)| (*name, digest(text))).collect();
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
    Ok(removed + vendor(&vendor_folder)?)
}

/// A component that Cargo has built.
pub struct Build {
    /// The path of the component.
    pub component: PathBuf,
    /// True if a source file is newer than the component.
    pub is_stale: bool,
}

/// Returns the latest release build, for `wasm32-wasip1` or `wasm32-wasip2`, of the project that contains `path`.
pub fn last_build(path: &Path) -> Option<Build> {
    let project = path.ancestors().find(|folder| folder.join("Cargo.toml").is_file())?;
    let manifest: toml::Table = fs::read_to_string(project.join("Cargo.toml")).ok()?.parse().ok()?;
    let name = manifest.get("package")?.get("name")?.as_str()?.replace('-', "_");
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| project.join("target"), PathBuf::from);
    let modified = |file: &Path| file.metadata().and_then(|metadata| metadata.modified()).ok();
    let builds = ["wasm32-wasip1", "wasm32-wasip2"].map(|triple| target.join(format!("{triple}/release/{name}.wasm")));
    let (built_at, component) = builds.into_iter().filter_map(|file| Some((modified(&file)?, file))).max()?;
    let mut sources = project.join("src").read_dir().into_iter().flatten().flatten();
    Some(Build { is_stale: sources.any(|source| modified(&source.path()) > Some(built_at)), component })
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
fn vendor(vendor_folder: &Path) -> Result<usize, ProjectError> {
    let is_stale = |(name, text): &&(&str, &str)| {
        !fs::read_to_string(vendor_folder.join(name)).is_ok_and(|old| digest(&old) == digest(text))
    };
    let stale: Vec<_> = VENDORED.iter().filter(is_stale).collect();
    stale.iter().try_for_each(|(name, text)| write(&vendor_folder.join(name), text))?;
    let inventory: BTreeMap<_, _> = VENDORED.iter().map(|(name, text)| (name, digest(text))).collect();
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
