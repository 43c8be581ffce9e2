//! Collects the records of the plugin calls that are made about one object.

use celld_catalog::{ComponentDigest, Policies};
use celld_model::PolicyError;
use celld_sandbox::{CallError, GuestLog, Level, Role};
use jiff::Timestamp;
use k8s_openapi::{Metadata, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use super::{
    exchange::Input,
    format::{Guarded, Record, VERSION},
};

/// Collects the records of one reconcile or one admission review. It is passed to every function that calls a plugin.
pub struct Recorder {
    /// The object that the calls are about, or `None` for a recorder that keeps nothing.
    object: Option<RecordedObject>,
    records: Vec<Record>,
}

/// The fields that all records about one object share.
struct RecordedObject {
    time: Timestamp,
    kind: &'static str,
    namespace: String,
    name: String,
    plugins: Vec<(Role, String)>,
}

impl Recorder {
    /// Makes a recorder for an object that is served by these plugins.
    pub fn new<K: Metadata<Ty = ObjectMeta>>(time: Timestamp, object: &K, policies: &Policies) -> Self {
        let metadata = object.metadata();
        let object = RecordedObject {
            time,
            kind: K::KIND,
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            plugins: policies.by_role().map(|(role, policy)| (role, policy.name.clone())).collect(),
        };
        Self { object: Some(object), records: Vec::new() }
    }

    /// Makes a recorder that keeps nothing, for calls whose answers are not applied.
    pub fn disabled() -> Self {
        Self { object: None, records: Vec::new() }
    }

    /// Returns the records, in the order of the calls.
    pub fn into_records(self) -> Vec<Record> {
        self.records
    }

    pub(crate) fn record_call<I: Input>(
        &mut self,
        plugin: &str,
        digest: ComponentDigest,
        input: &I,
        answer: &Result<I::Answer, CallError>,
        log: GuestLog,
    ) {
        let Some(object) = &self.object else { return };
        let pipeline = object.plugins.iter().filter(|(role, _)| *role == I::ROLE);
        let log_line = |(level, line)| {
            let level = match level {
                Level::Debug => "debug",
                Level::Info => "info",
                Level::Warn => "warn",
                Level::Error => "error",
            };
            format!("{level}: {line}")
        };
        self.records.push(Record {
            version: VERSION,
            time: object.time,
            kind: object.kind.to_owned(),
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            plugin: plugin.to_owned(),
            digest: digest.to_string(),
            pipeline: pipeline.map(|(_, name)| name.clone()).collect(),
            exchange: input.clone().with_answer(answer.as_ref().ok().cloned()),
            error: answer.as_ref().err().map(|error| error.failure.to_string()),
            guard: Guarded::default(),
            log: log.lines.into_iter().map(log_line).collect(),
            actions: Vec::new(),
            redacted: false,
        });
    }

    /// If the error is a refusal by the guard, adds it to the record of the refused plugin's latest call.
    pub(crate) fn record_refusal(&mut self, role: Role, error: &PolicyError) {
        if let PolicyError::Refused { plugin, violation } = error {
            let guard = Guarded { refused: Some(violation.rule.to_string()), notes: vec![violation.to_string()] };
            self.record_guard(role, plugin, guard);
        }
    }

    /// Adds the result of the guard's check to the record of that plugin's latest call.
    pub(crate) fn record_guard(&mut self, role: Role, plugin: &str, guard: Guarded) {
        if let Some(record) =
            self.records.iter_mut().rfind(|record| record.exchange.role() == role && record.plugin == plugin)
        {
            record.guard = guard;
        }
    }
}
