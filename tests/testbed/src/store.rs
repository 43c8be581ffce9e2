//! Reads and writes a cluster's etcd directly, with `etcdctl`.

use std::{collections::BTreeMap, fmt::Write, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{control_plane::STORE, output, tools};

/// etcd refuses a transaction with more operations than this.
const MAX_OPERATIONS: usize = 128;

/// Stored objects by their keys. Custom resources are stored as JSON, and other objects as Protobuf.
pub type Objects = BTreeMap<String, Vec<u8>>;

pub struct Store<'a> {
    /// The cluster's folder, which holds etcd's socket.
    folder: &'a Path,
}

impl<'a> Store<'a> {
    pub fn of(folder: &'a Path) -> Self {
        Self { folder }
    }

    pub fn list(&self, prefix: &str) -> Result<Objects> {
        let reply: Value = self.etcdctl(&["get", "--write-out=json", "--prefix", prefix], "")?.parse()?;
        let decode = |field: &Value| -> Result<Vec<u8>> {
            let encoded = field.as_str().context("etcdctl printed an entry with no key or no value")?;
            Ok(BASE64_STANDARD.decode(encoded)?)
        };
        let entries = reply["kvs"].as_array().into_iter().flatten();
        entries.map(|entry| Ok((String::from_utf8(decode(&entry["key"])?)?, decode(&entry["value"])?))).collect()
    }

    /// The API server reads any kind of object as JSON too.
    pub fn put(&self, key: &str, value: &str) -> Result<()> {
        self.etcdctl(&["put", key], value)?;
        Ok(())
    }

    /// Writes each object at its key, or fails and writes none if any has changed since its resourceVersion.
    pub fn replace(&self, objects: Vec<(String, Value)>) -> Result<()> {
        let mut conditions = String::new();
        let mut operations = String::new();
        for (key, mut object) in objects {
            // A resourceVersion is etcd's revision of the key, and is not stored in the object.
            let metadata = object["metadata"].as_object_mut().context("an object has no metadata")?;
            let version = metadata.remove("resourceVersion").context("an object has no resourceVersion")?;
            writeln!(conditions, "mod({}) = {version}", quote(&key))?;
            writeln!(operations, "put {} {}", quote(&key), quote(object.to_string()))?;
        }
        let reply = self.etcdctl(&["txn"], &format!("{conditions}\n{operations}\n\n"))?;
        ensure!(reply.starts_with("SUCCESS"), "an object changed meanwhile");
        Ok(())
    }

    /// Writes each key that has a value, and deletes each key that has none.
    pub fn write_all(&self, changes: &[(&str, Option<&[u8]>)]) -> Result<()> {
        for batch in changes.chunks(MAX_OPERATIONS) {
            let mut operations = String::new();
            for (key, value) in batch {
                match value {
                    Some(value) => writeln!(operations, "put {} {}", quote(key), quote(value))?,
                    None => writeln!(operations, "del {}", quote(key))?,
                }
            }
            self.etcdctl(&["txn"], &format!("\n{operations}\n\n"))?;
        }
        Ok(())
    }

    fn etcdctl(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new(tools::find("etcdctl")?);
        // The default of five seconds is too short for a busy machine, and a write that timed out may still be applied.
        command.current_dir(self.folder).args(["--endpoints", STORE, "--dial-timeout=1m", "--command-timeout=1m"]);
        output(command.args(arguments), input)
    }
}

/// `etcdctl txn` reads Go's string literals, which have the same escapes as Rust's but for the single quote.
fn quote(bytes: impl AsRef<[u8]>) -> String {
    let parts = bytes.as_ref().split(|byte| *byte == b'\'').map(|part| part.escape_ascii().to_string());
    format!("\"{}\"", parts.collect::<Vec<_>>().join("'"))
}
