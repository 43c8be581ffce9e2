//! Writes records to a file on a separate thread, so that no reconcile waits for the disk. A full file is renamed to
//! `NAME.1`, which replaces the previous one.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
};

/// The queue must hold the burst at startup, when each of a thousand fleets makes three records.
const QUEUE_LENGTH: usize = 4096;

pub struct RotatedFile(mpsc::SyncSender<Arc<str>>);

impl RotatedFile {
    pub fn open(path: PathBuf, max_size: usize) -> io::Result<Self> {
        let mut file = open(&path)?;
        let (sender, lines) = mpsc::sync_channel::<Arc<str>>(QUEUE_LENGTH);
        let mut write = move |line: &str| {
            let length = file.metadata()?.len();
            if length > 0 && length + line.len() as u64 >= max_size as u64 {
                // The rename may fail because someone has removed the file, and then a new file is enough.
                if let Err(error) = fs::rename(&path, path.with_added_extension("1"))
                    && path.exists()
                {
                    return Err(error);
                }
                file = open(&path)?;
            }
            file.write_all(format!("{line}\n").as_bytes())
        };
        thread::Builder::new().name("records".to_owned()).spawn(move || {
            for error in lines.into_iter().filter_map(|line| write(&line).err()) {
                tracing::warn!("a record is missing from --records-file: {error}");
            }
        })?;
        Ok(Self(sender))
    }

    pub fn append(&self, line: Arc<str>) {
        if self.0.try_send(line).is_err() {
            tracing::warn!("a record is missing from --records-file, because its disk is too slow");
        }
    }
}

/// Opens the file for appending, and ends a line that a crash left incomplete. Only the owner may read a new file,
/// because records hold the values of environment variables.
fn open(path: &Path) -> io::Result<File> {
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = *b"\n";
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    Ok(file)
}
