//! Collects the calls that one piece of work makes. Plugin calls block, so they are all on its thread.

use std::cell::RefCell;

use celld_catalog::{ComponentDigest, Policies};
use celld_model::{PolicyError, Violation};
use celld_sandbox::{CallError, GuestLog, Role};
use jiff::Timestamp;
use k8s_openapi::{Metadata, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use super::{
    exchange::Input,
    format::{Guarded, Record, VERSION},
};

thread_local! {
    static CALL_RECORDER: RefCell<Option<(RecordedObject, Vec<Record>)>> = const { RefCell::new(None) };
}

/// What the calls are about.
#[derive(Clone, Debug)]
pub struct RecordedObject {
    time: Timestamp,
    kind: &'static str,
    namespace: String,
    name: String,
    plugins: Vec<(Role, String)>,
}

impl RecordedObject {
    /// An object with the plugins that serve it.
    pub fn new<K: Metadata<Ty = ObjectMeta>>(time: Timestamp, object: &K, policies: &Policies) -> Self {
        let ObjectMeta { namespace, name, .. } = object.metadata();
        let [namespace, name] = [namespace, name].map(|text| text.clone().unwrap_or_default());
        let plugins = policies.by_role().map(|(role, policy)| (role, policy.name.clone())).collect();
        Self { time, kind: K::KIND, namespace, name, plugins }
    }
}

/// Does the work, and gives a record of each call that it made.
pub fn capture<T>(recorded_object: RecordedObject, work: impl FnOnce() -> T) -> (T, Vec<Record>) {
    CALL_RECORDER.set(Some((recorded_object, Vec::new())));
    (work(), CALL_RECORDER.take().map(|(_, records)| records).unwrap_or_default())
}

/// Does work whose calls decide nothing.
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    let (recorder, result) = (CALL_RECORDER.take(), work());
    CALL_RECORDER.set(recorder);
    result
}

pub fn note_call<I: Input>(
    plugin: &str,
    digest: ComponentDigest,
    input: &I,
    answer: &Result<I::Answer, CallError>,
    log: GuestLog,
) {
    CALL_RECORDER.with_borrow_mut(|recorder| {
        let Some((recorded_object, records)) = recorder else { return };
        let own = recorded_object.plugins.iter().filter(|(role, _)| *role == I::ROLE);
        records.push(Record {
            version: VERSION,
            time: recorded_object.time,
            kind: recorded_object.kind.to_owned(),
            namespace: recorded_object.namespace.clone(),
            name: recorded_object.name.clone(),
            plugin: plugin.to_owned(),
            digest: digest.to_string(),
            pipeline: own.map(|(_, name)| name.clone()).collect(),
            exchange: input.clone().with(answer.as_ref().ok().cloned()),
            error: answer.as_ref().err().map(|error| error.failure.to_string()),
            guard: Guarded::default(),
            log: log
                .lines
                .into_iter()
                .map(|(level, line)| {
                    format!("{}: {line}", serde_json::json!(level).as_str().unwrap_or_default().to_lowercase())
                })
                .collect(),
            actions: Vec::new(),
            redacted: false,
        });
    });
}

pub fn note_refusal(role: Role, error: &PolicyError) {
    if let PolicyError::Refused { plugin, violation } = error {
        let guard = Guarded { refused: Some(violation.rule.to_string()), notes: vec![violation.to_string()] };
        amend(|record| record.exchange.role() == role && record.plugin == *plugin, guard);
    }
}

/// Notes how the guard departed from the capacity answer that was just given.
pub fn note_count_decision(notes: &[String]) {
    amend(|_| true, Guarded { refused: None, notes: notes.to_vec() });
}

fn amend(is_meant: impl Fn(&Record) -> bool, guard: Guarded) {
    CALL_RECORDER.with_borrow_mut(|recorder| {
        if let Some(record) = recorder.iter_mut().flat_map(|(_, records)| records).rfind(|record| is_meant(record)) {
            record.guard = guard;
        }
    });
}

/// Notes on a healing call that led to nothing why a live read stood against it.
pub fn note_live_recheck_violation(calls: &mut [Record], violation: Option<Violation>) {
    let unheeded = calls.iter_mut().rfind(|call| call.exchange.role() == Role::Healing && call.actions.is_empty());
    if let Some((call, violation)) = unheeded.zip(violation) {
        call.guard.notes.push(format!("a live read broke {violation}"));
    }
}
