//! The successful writes in the API server's audit log, by namespace.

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

/// One write.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its place in the store's history. The log has writes in the order of their replies.
    pub version: u64,
    pub at: Timestamp,
    pub is_operators: bool,
    pub is_stateful_set_controllers: bool,
    pub verb: String,
    pub resource: String,
    pub name: String,
    /// The object afterwards, where the log has it.
    pub object: Value,
}

pub struct Ledger(Mutex<Reader>);

struct Reader {
    log: BufReader<File>,
    /// The line that is still being written.
    line: String,
    latest: u64,
    namespaces: HashMap<String, Vec<Entry>>,
}

impl Ledger {
    pub fn open(log: &Path) -> Result<Self> {
        let log = BufReader::new(File::open(log)?);
        Ok(Self(Mutex::new(Reader { log, line: String::new(), latest: 0, namespaces: HashMap::new() })))
    }

    /// Looks at all that has happened in a namespace, in order.
    pub fn with<T>(&self, namespace: &str, look: impl FnOnce(&[Entry]) -> T) -> Result<T> {
        let reader = &mut *self.0.lock();
        while reader.log.read_line(&mut reader.line)? > 0 && reader.line.ends_with('\n') {
            let line = std::mem::take(&mut reader.line);
            let is_read = ["get", "list", "watch"].iter().any(|verb| line.contains(&format!("\"verb\":\"{verb}\"")));
            // A restart of the API server can tear a line.
            if let Some(event) =
                (!is_read && !line.contains("dryRun=")).then(|| serde_json::from_str(&line).ok()).flatten()
            {
                reader.file(event);
            }
        }
        let entries = reader.namespaces.entry(namespace.to_owned()).or_default();
        entries.sort_by_key(|entry| entry.version);
        Ok(look(entries))
    }

    pub fn forget(&self, namespace: &str) {
        self.0.lock().namespaces.remove(namespace);
    }
}

impl Reader {
    fn file(&mut self, mut event: Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut object = event["responseObject"].take();
        let target = &event["objectRef"];
        let namespace =
            target["namespace"].as_str().or(object["spec"]["fleetNamespace"].as_str()).unwrap_or_default().to_owned();
        let is_done = event["responseStatus"]["code"].as_u64().is_some_and(|code| code < 300);
        if !is_done || !namespace.starts_with("run-") {
            return;
        }
        let own = text(&object["metadata"]["resourceVersion"]).parse().ok().filter(|_| object.get("items").is_none());
        self.latest = self.latest.max(own.unwrap_or_default());
        // An object that goes at once is shown as it last was.
        let is_stamped =
            !text(&event["verb"]).starts_with("delete") || object["metadata"].get("deletionTimestamp").is_some();
        if target["resource"] == "pods" {
            object.as_object_mut().map(|fields| fields.remove("spec"));
        }
        self.namespaces.entry(namespace).or_default().push(Entry {
            version: own.filter(|_| is_stamped).unwrap_or(self.latest),
            at: text(&event["stageTimestamp"]).parse().unwrap_or_default(),
            is_operators: event["user"]["username"] == OPERATOR,
            is_stateful_set_controllers: text(&event["userAgent"]).ends_with("statefulset-controller"),
            verb: text(&event["verb"]),
            resource: text(&target["resource"]),
            name: target["name"].as_str().map_or_else(|| text(&object["metadata"]["name"]), str::to_owned),
            object,
        });
    }
}
