//! Computes the samples that simulated members report for one row of a trace.

use celld_api::{CelldFleet, fleet::Layout};
use celld_sandbox::capacity::{Runtime, Sample, Usage};
use serde_json::{Value, json};

use crate::trace::{CPU, HOT_CPU, MEMORY, Row, Trace};

const EMPTY: &str = "the trace has no value here";

/// Returns a sample for each member under one row's load. `members` lists the members in order, each with its serial
/// number and whether it is Ready.
pub fn samples(fleet: &CelldFleet, trace: &Trace, row: &Row, members: &[(u64, bool)], now: i64) -> Vec<Sample> {
    #[allow(clippy::cast_precision_loss)]
    let ready = members.iter().filter(|(_, is_ready)| *is_ready).count().max(1) as f64;
    // A column that the trace lacks is zero. An empty cell is unknown, as a missing sample would be.
    let total = |column| trace.cell(row, column).unwrap_or(Some(0.0));
    let per_member = |column| total(column).map(|total| total / ready);
    let runtime = runtime(trace, row, &|column| per_member(column).map(round_up), now).ok_or_else(|| EMPTY.to_owned());
    let window_ms = fleet
        .spec
        .capacity
        .as_ref()
        .map_or(15, |policy| policy.min_window_seconds.max(policy.max_window_seconds.min(15)));
    let sample = |(ordinal, &(serial, is_ready)): (u32, &(u64, bool))| {
        let usage = || {
            let cpu = per_member(CPU)? + if ordinal == 0 { total(HOT_CPU)? } else { 0.0 };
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
            runtime: if is_ready { runtime.clone() } else { Err(starting()) },
        }
    };
    (0..).zip(members).map(sample).collect()
}

fn runtime(trace: &Trace, row: &Row, per_member: &dyn Fn(&'static str) -> Option<u64>, now: i64) -> Option<Runtime> {
    let flag = |column, default| trace.cell(row, column).map_or(Some(default), |value| value.map(|value| value != 0.0));
    let mut runtime = Runtime {
        sampled_at: now,
        received_at: now,
        pressured: flag("pressured", false)?,
        memory_headroom: flag("memory_headroom", true)?,
        draining: flag("draining", false)?,
        rebalance_paused: flag("rebalance_paused", false)?,
        capacity_waiting: per_member("capacity_waiting")?,
        activation_waiting: per_member("activation_waiting")?,
        restoring: per_member("restoring")?,
        resident_cells: per_member("resident_cells")?,
        memory_mib: per_member(MEMORY).unwrap_or_default(),
        state: String::new(),
    };
    runtime.state = state(&runtime, per_member("owned_cells")?, per_member("occupied")?).to_string();
    Some(runtime)
}

fn state(runtime: &Runtime, owned_cells: u64, occupied: u64) -> Value {
    let bytes = runtime.memory_mib.saturating_mul(1 << 20);
    json!({
        "owned_cells": owned_cells,
        "occupied": occupied,
        "capacity_waiting": runtime.capacity_waiting,
        "activation_waiting": runtime.activation_waiting,
        "restoring": runtime.restoring,
        "node_load": {
            "sampled_ms": runtime.sampled_at,
            "pressured": runtime.pressured,
            "memory_headroom": runtime.memory_headroom,
            "draining": runtime.draining,
            "rebalance_paused": runtime.rebalance_paused,
            "resident_cells": runtime.resident_cells,
            "rss_bytes": bytes,
            "in_use_bytes": bytes,
        },
    })
}

/// Rounds up, as the operator does. The cast is safe, because a trace's values are between 0 and 1e12.
#[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss)]
fn round_up(value: f64) -> u64 {
    value.ceil() as u64
}
