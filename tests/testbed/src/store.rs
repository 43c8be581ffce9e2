//! Reads and writes a cluster's etcd directly, with `etcdctl`.

use std::{collections::BTreeMap, fmt::Write, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{control_plane::STORE, output, tools};

/// etcd refuses a transaction with more operations than this.
const MAX_OPERATIONS: usize = 128;

/// Stored objects as JSON, by their keys.
pub type Objects = BTreeMap<String, String>;

pub struct Store<'a> {
    /// The cluster's folder, which holds etcd's socket.
    folder: &'a Path,
}

impl<'a> Store<'a> {
    pub fn of(folder: &'a Path) -> Self {
        Self { folder }
    }

    pub fn get(&self, key: &str) -> Result<Option<String>> {
        Ok(self.read(&[key])?.remove(key))
    }

    pub fn list(&self, prefix: &str) -> Result<Objects> {
        self.read(&["--prefix", prefix])
    }

    pub fn put(&self, key: &str, value: &str) -> Result<()> {
        self.etcdctl(&["put", key], value)?;
        Ok(())
    }

    /// Writes `new`, and fails if the stored value is no longer `old`.
    pub fn replace(&self, key: &str, old: &str, new: &str) -> Result<()> {
        let script = format!("value({}) = {}\n\nput {} {}\n\n\n", quote(key), quote(old), quote(key), quote(new));
        ensure!(self.etcdctl(&["txn"], &script)?.starts_with("SUCCESS"), "{key} changed meanwhile");
        Ok(())
    }

    /// Writes each key that has a value, and deletes each key that has none.
    pub fn write_all(&self, changes: &[(&str, Option<&str>)]) -> Result<()> {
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

    fn read(&self, range: &[&str]) -> Result<Objects> {
        let reply: Value = self.etcdctl(&[&["get", "--write-out=json"], range].concat(), "")?.parse()?;
        let decode = |field: &Value| -> Result<String> {
            let encoded = field.as_str().context("etcdctl printed an entry with no key or no value")?;
            Ok(String::from_utf8(BASE64_STANDARD.decode(encoded)?)?)
        };
        let entries = reply["kvs"].as_array().into_iter().flatten();
        entries.map(|entry| Ok((decode(&entry["key"])?, decode(&entry["value"])?))).collect()
    }

    fn etcdctl(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new(tools::find("etcdctl")?);
        // The default of five seconds is too short for a busy machine, and a write that timed out may still be applied.
        command.current_dir(self.folder).args(["--endpoints", STORE, "--dial-timeout=1m", "--command-timeout=1m"]);
        output(command.args(arguments), input)
    }
}

/// `etcdctl txn` reads Go's string literals, which include those of JSON.
fn quote(text: &str) -> String {
    Value::from(text).to_string()
}
