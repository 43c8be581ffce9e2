//! Which calls are worth keeping: those that led to an action, a changed answer, a failure or a refusal.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use celld_model::Fingerprint;
use celld_sandbox::Role;

use super::{exchange::Exchange, format::Record};

/// Remembers the gist of each plugin's last answer about one object.
#[derive(Default)]
pub struct RecordFilter(HashMap<(Role, usize), Fingerprint>);

impl RecordFilter {
    /// Takes the calls of one pass.
    pub fn retain_changed(&mut self, mut records: Vec<Record>) -> Vec<Record> {
        let mut counts = HashMap::new();
        records.retain(|record| {
            let role = record.exchange.role();
            let place = *counts.entry(role).and_modify(|count| *count += 1).or_insert(0);
            let fingerprint = fingerprint(record);
            let is_changed = self.0.insert((role, place), fingerprint) != Some(fingerprint);
            is_changed || !record.actions.is_empty() || record.error.is_some() || record.guard.refused.is_some()
        });
        records
    }
}

/// A message or a state may move with every sample, and does not make an answer new.
fn fingerprint(Record { plugin, digest, guard, exchange, .. }: &Record) -> Fingerprint {
    let who = (plugin, digest, guard);
    match exchange {
        // Written as JSON strings, the manifests would cost as much as rendering them.
        Exchange::Render { answer, .. } => {
            Fingerprint::of(&(who, BuildHasherDefault::<DefaultHasher>::new().hash_one(answer)))
        }
        Exchange::Validation { answer, .. } => Fingerprint::of(&(who, answer)),
        Exchange::Capacity { answer, .. } => {
            Fingerprint::of(&(who, answer.as_ref().map(|it| (it.verdict, &it.reason))))
        }
        Exchange::Healing { answer, .. } => Fingerprint::of(&(who, answer.as_ref().map(|it| (it.verdict, &it.reason)))),
    }
}
