//! Runs a capacity case, in which members under a steady load are observed once or over a period.

use celld_api::fleet::Layout;
use celld_catalog::Policy;
use celld_model::{CapacityResult, PolicyError, samples::MemberState};
use celld_policy::{capacity::CapacityRequest, record::Recorder};
use celld_sandbox::capacity::{Action, Reading, Sample, Signal, State, Usage, Verdict};
use jiff::{SignedDuration, Timestamp};

use serde_json::{Value, json};

use super::{
    file::Case,
    inputs::{ActionSpec, CapacityMember},
};

/// The most observations before the last one. This is one day at the default interval.
const MAX_OBSERVATIONS: u64 = 5760;

pub fn run(case: &Case, policy: &Policy) -> Result<Value, PolicyError> {
    let spec = &case.spec;
    let applied = i32::try_from(case.capacity_members.len()).unwrap_or(i32::MAX);
    let interval = case.fleet.spec.capacity.as_ref().map_or(1, |policy| policy.sample_interval_seconds.max(1));
    let earlier = spec.duration.map_or(0, |span| span.0.as_secs() / u64::from(interval.unsigned_abs()));
    let call_plugin = |now: Timestamp, state| {
        let signal = |(name, value): (&String, &Option<f64>)| Signal {
            name: name.clone(),
            reading: value
                .map(|value| Reading { value, age_ms: 0 })
                .ok_or_else(|| "the case gives no value".to_owned()),
        };
        let last_action = spec.last_action.map(|ActionSpec { ago, before, after, manual }| Action {
            at: super::healing::before(case.now, ago),
            before,
            after,
            manual,
        });
        let request = CapacityRequest {
            extra: "{}".to_owned(),
            fleet: &case.fleet,
            now,
            applied,
            samples: (0..)
                .zip(&case.capacity_members)
                .map(|(ordinal, member)| member.sample(case, ordinal, now))
                .collect(),
            signals: spec.signals.iter().map(signal).collect(),
            state,
            last_action,
            interrupted: false,
            scale_in: spec.automatic_scale_in,
        };
        celld_policy::capacity::call_capacity(policy, request, &mut Recorder::disabled())
    };
    let mut state = spec.state.clone().map(|state| State { format: state.format, data: state.data.to_string() });
    for intervals_ago in (1..=earlier.min(MAX_OBSERVATIONS).cast_signed()).rev() {
        let then =
            case.now.saturating_sub(SignedDuration::from_secs(intervals_ago * i64::from(interval))).unwrap_or(case.now);
        state = call_plugin(then, state)?.state;
    }
    call_plugin(case.now, state).map(describe)
}

/// Returns the name of a verdict and its replica count.
pub fn verdict_name_and_count(verdict: Verdict) -> (&'static str, Option<u32>) {
    match verdict {
        Verdict::Hold => ("hold", None),
        Verdict::Target(count) => ("target", Some(count)),
        Verdict::Advise(count) => ("advise", Some(count)),
        Verdict::Uncertain(count) => ("uncertain", Some(count)),
    }
}

/// Returns a capacity result in the form that a case's `expect` is compared with.
pub fn describe(answer: CapacityResult) -> Value {
    let (verdict, count) = verdict_name_and_count(answer.verdict);
    let state = answer
        .state
        .map(|state| json!({"format": state.format, "data": serde_json::from_str::<Value>(&state.data).ok()}));
    json!({
        "verdict": verdict,
        "count": count,
        "replicas": answer.decision.next.unwrap_or(answer.applied),
        "reason": answer.status.reason,
        "message": answer.status.message,
        "state": state,
    })
}

impl CapacityMember {
    fn sample(&self, case: &Case, ordinal: u32, now: Timestamp) -> Sample {
        let at = now.as_millisecond();
        let bytes = u64::from(self.memory_mib) << 20;
        let mut state = json!({
            "owned_cells": self.resident_cells,
            "occupied": self.resident_cells,
            "capacity_waiting": 0,
            "activation_waiting": 0,
            "restoring": 0,
            "node_load": {
                "sampled_ms": at,
                "pressured": false,
                "memory_headroom": true,
                "draining": false,
                "rebalance_paused": false,
                "resident_cells": self.resident_cells,
                "rss_bytes": bytes,
                "in_use_bytes": bytes,
            },
            "shutdown": {"schema_version": 1, "runtime_generation": "test"},
        });
        json_patch::merge(&mut state, &self.state);
        let state = MemberState::read(state.to_string().as_bytes(), now);
        let usage = |cpu_millicores| Usage {
            cpu_millicores,
            memory_mib: self.memory_mib.into(),
            sampled_at: at,
            window_ms: 15_000,
            received_at: at,
        };
        Sample {
            name: case.fleet.member_name(ordinal.cast_signed()),
            ordinal: (case.fleet.layout() != Layout::Deployment).then_some(ordinal),
            identity: Some(format!("pod-{ordinal}/celld/0")),
            ready: self.ready,
            controlled: true,
            usage: self.cpu_millicores.map(usage).ok_or_else(|| "the case gives no value".to_owned()),
            runtime: state.and_then(|state| state.runtime).map_err(|error| error.to_string()),
        }
    }
}
