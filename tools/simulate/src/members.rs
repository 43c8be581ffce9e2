//! Computes the samples that simulated members report for one row of a trace.

use celld_api::{CelldFleet, fleet::Layout};
use celld_model::samples::MemberState;
use celld_sandbox::capacity::{Runtime, Sample, Usage};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    figures::{self, Sharing},
    trace::{CPU, HOT_CPU, MEMORY, Row, Trace},
};

const EMPTY: &str = "the trace has no value here";
/// The operator refuses a reply with more memory than this.
const MAX_MEMORY_MIB: u64 = 1 << 30;

/// Values in a member's `/state`, each with the keys that lead to it.
type Fields<'a> = Vec<(Vec<&'a str>, Value)>;

/// Returns a sample for each member under one row's load. `members` lists the members in order, each with its serial
/// number and whether it is Ready.
pub fn samples(fleet: &CelldFleet, trace: &Trace, row: &Row, members: &[(u64, bool)], now: i64) -> Vec<Sample> {
    #[allow(clippy::cast_precision_loss)]
    let ready = members.iter().filter(|(_, is_ready)| *is_ready).count().max(1) as f64;
    // A column that the trace lacks is zero. An empty cell is unknown, as a missing sample would be.
    let total = |column| trace.cell(row, column).unwrap_or(Some(0.0));
    let per_member = |column| total(column).map(|total| total / ready);
    let window_ms = fleet
        .spec
        .capacity
        .as_ref()
        .map_or(15, |policy| policy.min_window_seconds.max(policy.max_window_seconds.min(15)));
    // Most members report the same figures as the member before, and reading a reply is most of a simulation's work.
    let mut previous: Option<(Fields, Result<Runtime, String>)> = None;
    let mut runtime_of = |ordinal| {
        let fields = fields(trace, row, ordinal, ready)?;
        previous.take_if(|(previous_fields, _)| *previous_fields != fields);
        let (_, runtime) = previous.get_or_insert_with(|| (fields.clone(), runtime(&fields, now)));
        runtime.clone()
    };
    let sample = |(ordinal, &(serial, is_ready)): (u32, &(u64, bool))| {
        let usage = || {
            let cpu = trace.cell(row, CPU)?? / ready + if ordinal == 0 { total(HOT_CPU)? } else { 0.0 };
            let window_ms = u64::from(window_ms.unsigned_abs()) * 1000;
            Some(Usage {
                cpu_millicores: round_up(cpu),
                memory_mib: round_up(per_member(MEMORY)?),
                sampled_at: now,
                window_ms,
                received_at: now,
            })
        };
        let starting = || "the member is starting".to_owned();
        Sample {
            name: format!("{}-{ordinal}", fleet.name()),
            ordinal: (fleet.layout() != Layout::Deployment).then_some(ordinal),
            identity: is_ready.then(|| format!("simulated-{serial}/celld/0")),
            ready: is_ready,
            controlled: true,
            usage: if is_ready { usage().ok_or_else(|| EMPTY.to_owned()) } else { Err(starting()) },
            runtime: if is_ready { runtime_of(ordinal) } else { Err(starting()) },
        }
    };
    (0..).zip(members).map(sample).collect()
}

/// Returns the values that a row sets in one member's `/state`. An error is the text that the plugin receives in place
/// of the figures.
fn fields<'a>(trace: &'a Trace, row: &Row, ordinal: u32, ready: f64) -> Result<Fields<'a>, String> {
    let memory_mib = trace.cell(row, MEMORY).flatten().map_or(0, |total| round_up(total / ready));
    let bytes = memory_mib.min(MAX_MEMORY_MIB) << 20;
    let mut fields =
        vec![(vec!["node_load", "rss_bytes"], bytes.into()), (vec!["node_load", "in_use_bytes"], bytes.into())];
    for (column, value) in trace.columns.iter().zip(&row.values) {
        let Some(figure) = figures::find(column) else { continue };
        let value = match *value {
            Some(value) => value,
            None if figures::is_required(column) => return Err(EMPTY.to_owned()),
            None => continue,
        };
        let value = match figure.sharing {
            Sharing::Split => Value::from(share(round_up(value), ordinal, round_up(ready))),
            Sharing::PerMember => Value::from(round_up(value)),
            Sharing::Boolean => Value::from(value != 0.0),
        };
        fields.extend(figure.paths.into_iter().map(|path| (path, value.clone())));
    }
    Ok(fields)
}

/// Builds a member's `/state` with these values, and reads it as the operator does.
fn runtime(fields: &Fields, now: i64) -> Result<Runtime, String> {
    // The operator requires these fields, and the two memory fields that `fields` returns.
    let mut state = json!({
        "owned_cells": 0,
        "occupied": 0,
        "capacity_waiting": 0,
        "activation_waiting": 0,
        "restoring": 0,
        "node_load": {
            "sampled_ms": now,
            "pressured": false,
            "memory_headroom": true,
            "draining": false,
            "rebalance_paused": false,
            "resident_cells": 0,
        },
    });
    for (path, value) in fields {
        set(&mut state, path, value.clone());
    }
    let received_at = Timestamp::from_millisecond(now).map_err(|error| error.to_string())?;
    let state = MemberState::read(state.to_string().as_bytes(), received_at);
    state.and_then(|state| state.runtime).map_err(|error| error.to_string())
}

/// Returns one member's share of a total. The shares add up to the total, since the Ready members have the lowest ordinals.
fn share(total: u64, ordinal: u32, members: u64) -> u64 {
    total / members + u64::from(u64::from(ordinal) < total % members)
}

fn set(mut target: &mut Value, path: &[&str], value: Value) {
    for key in path {
        if !target.is_object() {
            *target = json!({});
        }
        target = &mut target[key];
    }
    *target = value;
}

/// Rounds up, as the operator does. The cast is safe, because a trace's values are between 0 and 1e15.
#[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss)]
fn round_up(value: f64) -> u64 {
    value.ceil() as u64
}
