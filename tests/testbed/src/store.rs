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

/// A write that applies only if the key still has the old value.
pub struct Replacement<'a> {
    pub key: &'a str,
    pub old: &'a str,
    pub new: String,
}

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

    /// Writes the new value of every key, or fails and writes none if any key no longer has its old value.
    pub fn replace(&self, replacements: &[Replacement<'_>]) -> Result<()> {
        let mut conditions = String::new();
        let mut operations = String::new();
        for Replacement { key, old, new } in replacements {
            writeln!(conditions, "value({}) = {}", quote(key), quote(old))?;
            writeln!(operations, "put {} {}", quote(key), quote(new))?;
        }
        let reply = self.etcdctl(&["txn"], &format!("{conditions}\n{operations}\n\n"))?;
        ensure!(reply.starts_with("SUCCESS"), "an object changed meanwhile");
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
