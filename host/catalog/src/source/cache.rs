//! Components, manifests and signatures on disk, so that a restart does not need the registry.
//!
//! Nothing in the folder is trusted: every entry is checked when it is read. A torn or altered one is a miss.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use celld_registry::{ManifestDigest, Sha256};
use celld_sandbox::Bytes;

use super::packed::read_within;

/// Starts the name of every entry. No other file in the folder is counted or removed.
const PREFIX: &str = "sha256-";

/// A folder of bounded size, from which the entries that were used longest ago go first.
#[derive(Clone, Debug)]
pub struct Cache {
    /// Where it is; with none, nothing is kept.
    pub folder: Option<PathBuf>,
    /// The most that its entries take together.
    pub size: Bytes,
}

impl Cache {
    /// The bytes with this digest, if they are there and whole.
    pub fn get(&self, digest: Sha256) -> Option<Vec<u8>> {
        self.read(&digest.hex()).filter(|bytes| Sha256::of(bytes) == digest)
    }

    /// Keeps bytes under their digest.
    pub fn put(&self, bytes: &[u8]) {
        self.write(&Sha256::of(bytes).hex(), bytes);
    }

    /// The caller checks it against the keys.
    pub(super) fn signature(&self, manifest: ManifestDigest) -> Option<Vec<u8>> {
        self.read(&format!("{}.sig", manifest.0.hex()))
    }

    pub(super) fn put_signature(&self, manifest: ManifestDigest, bundle: &[u8]) {
        self.write(&format!("{}.sig", manifest.0.hex()), bundle);
    }

    /// Marks an entry as used, so that it is not the next to go.
    pub(crate) fn touch(&self, digest: Sha256) {
        self.open(&digest.hex());
    }

    fn open(&self, name: &str) -> Option<File> {
        let file = File::open(self.folder.as_ref()?.join(format!("{PREFIX}{name}"))).ok()?;
        // A folder that is read-only can still be read.
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        read_within(self.open(name)?, self.size).ok()
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let Some(folder) = self.folder.as_ref().filter(|_| bytes.len() <= self.size.0) else { return };
        let store = || {
            fs::create_dir_all(folder)?;
            make_room(folder, (self.size.0 - bytes.len()) as u64)?;
            // What a crash leaves of this has the prefix, and so goes in its turn.
            let mut partial = tempfile::Builder::new().prefix(PREFIX).suffix(".partial").tempfile_in(folder)?;
            partial.write_all(bytes)?;
            partial.persist(folder.join(format!("{PREFIX}{name}"))).map(drop).map_err(io::Error::from)
        };
        if let Err(error) = store() {
            tracing::warn!(
                "cannot write to the plugin cache {}: {error}; name a writable folder with --plugin-cache",
                folder.display()
            );
        }
    }
}

fn make_room(folder: &Path, mut room: u64) -> io::Result<()> {
    let own = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
    let mut entries: Vec<_> = own
        .filter_map(|entry| {
            entry.metadata().ok().and_then(|facts| Some((facts.modified().ok()?, facts.len(), entry.path())))
        })
        .collect();
    entries.sort();
    for (_, size, path) in entries.into_iter().rev() {
        match room.checked_sub(size) {
            Some(left) => room = left,
            // Another process may have removed it first.
            None => drop(fs::remove_file(path)),
        }
    }
    Ok(())
}
