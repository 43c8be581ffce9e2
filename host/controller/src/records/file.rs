//! A file of records, written off the passes. When it is full it becomes `NAME.1`, in place of the last.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
};

/// A start of a thousand fleets makes three records for each.
const QUEUE: usize = 4096;

pub struct RotatedFile(mpsc::SyncSender<Arc<str>>);

impl RotatedFile {
    pub fn open(path: PathBuf, size: usize) -> io::Result<Self> {
        let (mut file, (sender, lines)) = (open(&path)?, mpsc::sync_channel::<Arc<str>>(QUEUE));
        let mut write = move |line: &str| {
            let length = file.metadata()?.len();
            if length > 0 && length + line.len() as u64 >= size as u64 {
                fs::rename(&path, path.with_added_extension("1"))
                    .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })?;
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
            tracing::warn!("a record is missing from --records-file, as its disk is too slow");
        }
    }
}

/// Only its owner may read it, as it holds env values. A line that a crash has torn is ended.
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
