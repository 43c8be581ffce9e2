//! This module reads the successful API writes from the API server's audit log, and groups them by namespace.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use anyhow::Result;
use celld_testbed::OPERATOR;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::run::text;

/// An entry describes one successful API write.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Entries are sorted by this version, because the log has them in the order of their replies.
    pub resource_version: u64,
    pub time: Timestamp,
    pub is_by_operator: bool,
    pub is_by_stateful_set_controller: bool,
    pub verb: String,
    pub resource: String,
    pub name: String,
    /// This is the object after the write, or null if the log does not have the object.
    pub object: Value,
}

pub struct AuditLog(Mutex<Reader>);

struct Reader {
    file: BufReader<File>,
    /// The API server may not have finished writing this line.
    line: String,
    latest_resource_version: u64,
    entries_by_namespace: HashMap<String, Vec<Entry>>,
}

impl AuditLog {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Mutex::new(Reader {
            file: BufReader::new(File::open(path)?),
            line: String::new(),
            latest_resource_version: 0,
            entries_by_namespace: HashMap::new(),
        })))
    }

    /// Calls `inspect` with all the entries of a namespace, in the order in which the writes happened.
    pub fn with_entries<T>(&self, namespace: &str, inspect: impl FnOnce(&[Entry]) -> T) -> Result<T> {
        let mut reader = self.0.lock();
        reader.read_new_lines()?;
        let entries = reader.entries_by_namespace.entry(namespace.to_owned()).or_default();
        entries.sort_by_key(|entry| entry.resource_version);
        Ok(inspect(entries))
    }

    pub fn remove_entries(&self, namespace: &str) {
        self.0.lock().entries_by_namespace.remove(namespace);
    }
}

impl Reader {
    fn read_new_lines(&mut self) -> Result<()> {
        while self.file.read_line(&mut self.line)? > 0 && self.line.ends_with('\n') {
            let line = std::mem::take(&mut self.line);
            let is_read = ["get", "list", "watch"].iter().any(|verb| line.contains(&format!("\"verb\":\"{verb}\"")));
            if is_read || line.contains("dryRun=") {
                continue;
            }
            // A restart of the API server can leave an incomplete line, which is skipped.
            if let Ok(event) = serde_json::from_str(&line) {
                self.add(event);
            }
        }
        Ok(())
    }

    fn add(&mut self, mut event: Value) {
        let mut object = event["responseObject"].take();
        let target = &event["objectRef"];
        let namespace =
            target["namespace"].as_str().or(object["spec"]["fleetNamespace"].as_str()).unwrap_or_default().to_owned();
        let has_succeeded = event["responseStatus"]["code"].as_u64().is_some_and(|code| code < 300);
        if !has_succeeded || !namespace.starts_with("run-") {
            return;
        }

        let is_list = object.get("items").is_some();
        let object_version = if is_list { None } else { text(&object["metadata"]["resourceVersion"]).parse().ok() };
        self.latest_resource_version = self.latest_resource_version.max(object_version.unwrap_or_default());
        // When an object is deleted at once, the log shows the version that the object had before the delete.
        let is_deleted_at_once =
            text(&event["verb"]).starts_with("delete") && object["metadata"].get("deletionTimestamp").is_none();
        let resource_version = match object_version {
            Some(version) if !is_deleted_at_once => version,
            _ => self.latest_resource_version,
        };

        // No check reads the spec of a Pod, and keeping every spec would take much memory.
        if target["resource"] == "pods"
            && let Some(fields) = object.as_object_mut()
        {
            fields.remove("spec");
        }
        self.entries_by_namespace.entry(namespace).or_default().push(Entry {
            resource_version,
            time: text(&event["stageTimestamp"]).parse().unwrap_or_default(),
            is_by_operator: event["user"]["username"] == OPERATOR,
            is_by_stateful_set_controller: text(&event["userAgent"]).ends_with("statefulset-controller"),
            verb: text(&event["verb"]).to_owned(),
            resource: text(&target["resource"]).to_owned(),
            name: target["name"].as_str().unwrap_or(text(&object["metadata"]["name"])).to_owned(),
            object,
        });
    }
}
