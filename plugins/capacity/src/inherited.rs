//! Imports the strikes and the review of a fleet that the Go operator scaled.

use std::collections::BTreeMap;

use celld_sdk::{Timestamp, capacity::Input};
use serde::Deserialize;

use crate::{
    history::History,
    observation::{Load, digest},
    review::{MAX_STRIKES, Review},
};

#[derive(Deserialize)]
struct Extra {
    inherited: Option<Inherited>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inherited {
    observed_at: Timestamp,
    pending_since: Option<Timestamp>,
    strikes: Option<u32>,
    addition: Option<Addition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Addition {
    target: u32,
    before: Option<BTreeMap<String, EarlierLoad>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EarlierLoad {
    #[serde(rename = "CPU")]
    cpu: u64,
    #[serde(rename = "MemoryMiB")]
    memory: u64,
    #[serde(rename = "Pressure")]
    strained: bool,
}

/// Replaces the history with the Go operator's. Each version of the Go operator's history is imported once. A new
/// version means that the Go operator has managed the fleet again.
pub fn adopt(history: &mut History, input: &Input) {
    let inherited = input.read_extra().ok().and_then(|extra: Extra| extra.inherited);
    let Some(inherited) = inherited.filter(|inherited| Some(inherited.observed_at) != history.inherited_at) else {
        return;
    };
    let review = inherited.addition.map(|Addition { target, before }| {
        let convert =
            |(identity, EarlierLoad { cpu, memory, strained })| (digest(&identity), Load { cpu, memory, strained });
        Review::new(before.into_iter().flatten().map(convert).collect(), target)
    });
    *history = History {
        inherited_at: Some(inherited.observed_at),
        pending_since: inherited.pending_since,
        strikes: inherited.strikes.unwrap_or_default().try_into().unwrap_or(MAX_STRIKES).min(MAX_STRIKES),
        review,
        ..History::default()
    };
}
