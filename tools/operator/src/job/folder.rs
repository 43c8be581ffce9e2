//! Reads the folder of a bundled Worker, which travels to the Job in a ConfigMap.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use walkdir::{DirEntry, WalkDir};

/// A ConfigMap holds 1 MiB.
const MAX_BYTES: u64 = 1_000_000;
/// Each file is a mount of the Job's container.
const MAX_FILES: usize = 200;
const USE_AN_IMAGE: &str = "put the folder in an image, and name that with --image";

/// The files to deploy.
pub struct Folder {
    /// Each file's path inside the folder, with its content, sorted by path.
    pub files: Vec<(String, Vec<u8>)>,
    /// The paths that were left out.
    pub left_out: Vec<String>,
}

impl Folder {
    pub fn read(root: &Path) -> Result<Self> {
        check_configuration(root)?;
        let mut folder = Self { files: Vec::new(), left_out: Vec::new() };
        let mut bytes = 0;
        let mut entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.with_context(|| format!("cannot read the folder {}", root.display()))?;
            let relative = entry.path().strip_prefix(root)?;
            let path = relative
                .to_str()
                .with_context(|| format!("the name {} is not UTF-8; rename it", relative.display()))?;
            if is_left_out(&entry) {
                folder.left_out.push(path.to_owned());
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if !entry.file_type().is_dir() {
                ensure!(
                    entry.file_type().is_file(),
                    "{path} is not a regular file, and celld follows no link; copy the file there"
                );
                bytes += entry.metadata()?.len();
                ensure!(bytes <= MAX_BYTES, "{} holds more than {MAX_BYTES} bytes; {USE_AN_IMAGE}", root.display());
                ensure!(
                    folder.files.len() < MAX_FILES,
                    "{} holds more than {MAX_FILES} files; {USE_AN_IMAGE}",
                    root.display()
                );
                folder
                    .files
                    .push((path.to_owned(), fs::read(entry.path()).with_context(|| format!("cannot read {path}"))?));
            }
        }
        Ok(folder)
    }
}

fn check_configuration(root: &Path) -> Result<()> {
    let name = root.display();
    ensure!(root.is_dir(), "{name} is not a folder; name the folder that holds wrangler.jsonc");
    if root.join("wrangler.jsonc").exists() || root.join("wrangler.json").exists() {
        return Ok(());
    }
    if root.join("wrangler.toml").exists() {
        bail!("{name} has only a wrangler.toml, and celld reads no TOML; write its settings into wrangler.jsonc");
    }
    bail!("{name} has no wrangler.jsonc or wrangler.json; name the folder that holds one")
}

/// Hidden files, such as `.dev.vars` and `.git`, often hold secrets. The two exceptions belong to a Worker's assets.
fn is_left_out(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name == "node_modules" || name.starts_with('.') && ![".well-known", ".assetsignore"].contains(&&*name)
}
