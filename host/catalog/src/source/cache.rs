//! Keeps components, manifests and signatures on disk, so that a restart does not need the registry.
//!
//! Nothing in the folder is trusted: every entry is checked when it is read. An incomplete or altered entry is a miss.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use celld_registry::{ManifestDigest, Sha256};
use celld_sandbox::Bytes;

use super::packed::read_within;

/// The prefix of every entry's file name. No other file in the folder is counted or removed.
const PREFIX: &str = "sha256-";

/// A folder of bounded size. When the folder is full, the least recently used entries are removed first.
#[derive(Clone, Debug)]
pub struct Cache {
    /// The path of the folder. If this is `None`, nothing is cached.
    pub folder: Option<PathBuf>,
    /// The largest total size of the entries.
    pub size: Bytes,
}

impl Cache {
    /// Returns the bytes with this digest, if the cache has them intact.
    pub fn get(&self, digest: Sha256) -> Option<Vec<u8>> {
        self.read(&digest.hex()).filter(|bytes| Sha256::of(bytes) == digest)
    }

    /// Stores bytes under their digest.
    pub fn put(&self, bytes: &[u8]) {
        self.write(&Sha256::of(bytes).hex(), bytes);
    }

    /// Returns the cached signature bundle of a manifest. The caller must verify the bundle against the trusted keys.
    pub(super) fn signature(&self, manifest: ManifestDigest) -> Option<Vec<u8>> {
        self.read(&format!("{}.sig", manifest.0.hex()))
    }

    pub(super) fn put_signature(&self, manifest: ManifestDigest, bundle: &[u8]) {
        self.write(&format!("{}.sig", manifest.0.hex()), bundle);
    }

    /// Marks an entry as used, so that it is not the next entry to be removed.
    pub(crate) fn touch(&self, digest: Sha256) {
        self.open(&digest.hex());
    }

    fn open(&self, name: &str) -> Option<File> {
        let file = File::open(self.folder.as_ref()?.join(format!("{PREFIX}{name}"))).ok()?;
        // The error is ignored, because a read-only folder is still useful as a cache.
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        read_within(self.open(name)?, self.size).ok()
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let Some(folder) = &self.folder else { return };
        if bytes.len() > self.size.0 {
            return;
        }
        let store = || {
            fs::create_dir_all(folder)?;
            evict(folder, (self.size.0 - bytes.len()) as u64)?;
            // A partial file that a crash leaves behind has the prefix, so it is eventually removed like any entry.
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

/// Removes entries until the rest fit in `free_bytes`. The most recently used entries are kept first.
fn evict(folder: &Path, mut free_bytes: u64) -> io::Result<()> {
    let files = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
    let mut entries: Vec<_> = files
        .filter_map(|entry| {
            entry.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len(), entry.path())))
        })
        .collect();
    entries.sort();
    for (_, size, path) in entries.into_iter().rev() {
        if size <= free_bytes {
            free_bytes -= size;
        } else {
            // The error is ignored, because another process may have removed the file first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
