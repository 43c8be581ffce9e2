//! Selects the calls that are worth keeping: those that led to an action, a changed answer, a failure or a refusal.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use celld_model::Fingerprint;
use celld_sandbox::Role;

use super::{exchange::Exchange, format::Record};

/// Remembers a fingerprint of each plugin's last answer about one object.
#[derive(Default)]
pub struct RecordFilter(HashMap<(Role, usize), Fingerprint>);

impl RecordFilter {
    /// Takes the records of one reconcile, and returns those that are worth keeping.
    pub fn retain_changed(&mut self, mut records: Vec<Record>) -> Vec<Record> {
        let mut counts = HashMap::new();
        records.retain(|record| {
            let role = record.exchange.role();
            let position = *counts.entry(role).and_modify(|count| *count += 1).or_insert(0);
            let fingerprint = fingerprint(record);
            let is_changed = self.0.insert((role, position), fingerprint) != Some(fingerprint);
            is_changed || !record.actions.is_empty() || record.error.is_some() || record.guard.refused.is_some()
        });
        records
    }
}

/// Returns the fingerprint of an answer. The message and the state are left out, because they may change with every
/// sample.
fn fingerprint(record: &Record) -> Fingerprint {
    let Record { plugin, digest, guard, exchange, .. } = record;
    let common = (plugin, digest, guard);
    match exchange {
        // Encoding the manifests as JSON strings would cost as much as rendering them, so they are hashed directly.
        Exchange::Render { answer, .. } => {
            Fingerprint::of(&(common, BuildHasherDefault::<DefaultHasher>::new().hash_one(answer)))
        }
        Exchange::Validation { answer, .. } => Fingerprint::of(&(common, answer)),
        Exchange::Capacity { answer, .. } => {
            Fingerprint::of(&(common, answer.as_ref().map(|it| (it.verdict, &it.reason))))
        }
        Exchange::Healing { answer, .. } => {
            Fingerprint::of(&(common, answer.as_ref().map(|it| (it.verdict, &it.reason))))
        }
    }
}
