//! Inputs for testing a policy natively, with `cargo test`. Their fields are public, so a test can change them.

use celld_api::CelldFleet;
use serde_json::{Value, json};

use crate::{Timestamp, capacity, healing, render, states::InnerDecisions, validation};

/// Every input from this module has this time: Monday, 2026-01-05T12:00:00Z.
pub const NOW: Timestamp = 1_767_614_400_000;

const HOUR: Timestamp = 3_600_000;

/// Returns a valid Bucket fleet `shop` of three members in the namespace `fleets`, with `spec` merged into its spec.
/// A null in `spec` removes a field.
///
/// # Panics
///
/// Panics if the result does not have the shape of a fleet.
pub fn fleet(spec: Value) -> CelldFleet {
    let mut fleet = json!({
        "metadata": {"name": "shop", "namespace": "fleets", "uid": "8a6f1c52-0d3e-4b7a-9c11-5e2f7d904b63"},
        "spec": {
            "profile": "Bucket",
            "runtimeImage": format!("registry.example.com/celld@sha256:{}", "0".repeat(64)),
            "serviceAccountName": "celld",
            "storage": {"bucket": "shop-cells", "region": "us-east-1"},
            "placement": {"zones": ["us-east-1a", "us-east-1b", "us-east-1c"], "azCount": 3},
        },
    });
    merge(&mut fleet["spec"], spec);
    serde_json::from_value(fleet).expect("the spec should have the shape of a CelldFleet's")
}

/// Applies a JSON merge patch.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        *target = patch;
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in patch {
        match target.as_object_mut() {
            Some(fields) if value.is_null() => {
                fields.remove(&key);
            }
            _ => merge(&mut target[key], value),
        }
    }
}

/// Returns the input of a render stage, under an operator with default flags.
pub fn render_input(fleet: CelldFleet) -> render::Input {
    let operator = render::OperatorFacts {
        namespace: "celld-system".to_owned(),
        service_account: "celld-operator".to_owned(),
        local_test: false,
        claim_access_mode: "ReadWriteOncePod".to_owned(),
    };
    render::Input {
        fleet,
        operator,
        reservation: "s3-example".to_owned(),
        mesh_transition: false,
        router: None,
        wake_seconds: 0,
        is_ipv6: false,
        has_public_pod_addresses: false,
        extra_json: "{}".to_owned(),
    }
}

/// Returns the validation input for the creation of a fleet.
pub fn validation_input(fleet: &CelldFleet) -> validation::Input {
    validation::Input {
        now: NOW,
        operation: validation::Operation::Create,
        user: None,
        kind: "CelldFleet".to_owned(),
        object: json!(fleet).to_string(),
        old_object: None,
        related: Vec::new(),
        extra: "{}".to_owned(),
    }
}

/// Returns the capacity input for a fleet with one Ready member for each entry of `cpu_millicores`, all just sampled.
pub fn capacity_input(fleet: CelldFleet, cpu_millicores: &[u64]) -> capacity::Input {
    let sample = |(ordinal, &cpu_millicores)| capacity::Sample {
        name: format!("{}-{ordinal}", fleet.name()),
        ordinal: Some(ordinal),
        identity: Some(format!("pod-{ordinal}/container/0")),
        ready: true,
        controlled: true,
        usage: Ok(capacity::Usage {
            cpu_millicores,
            memory_mib: 128,
            sampled_at: NOW,
            window_ms: 15_000,
            received_at: NOW,
        }),
        runtime: Ok(capacity::Runtime {
            sampled_at: NOW,
            received_at: NOW,
            pressured: false,
            memory_headroom: true,
            draining: false,
            rebalance_paused: false,
            capacity_waiting: 0,
            activation_waiting: 0,
            restoring: 0,
            resident_cells: 0,
            memory_mib: 128,
            state: "{}".to_owned(),
        }),
    };
    let samples: Vec<_> = (0..).zip(cpu_millicores).map(sample).collect();
    let applied = u32::try_from(samples.len()).unwrap_or(u32::MAX);
    capacity::Input {
        fleet,
        now: NOW,
        applied,
        samples,
        signals: Vec::new(),
        state: None,
        last_action: None,
        interrupted: false,
        extra: "{}".to_owned(),
        inner_states: Vec::new(),
        inner_decisions: InnerDecisions::default(),
    }
}

/// Calls a capacity policy as its component does. The decision's state then includes that of any policy that it wraps,
/// so a test can pass it to the next call.
pub fn decide(policy: &impl capacity::CapacityPolicy, input: &capacity::Input) -> crate::Result<capacity::Decision> {
    capacity::call(policy, input.clone())
}

/// Merges figures into the `/state` of every member that answers, as in `json!({"node_load": {"host_websockets": 9}})`.
pub fn set_figures(input: &mut capacity::Input, figures: &Value) {
    for runtime in input.samples.iter_mut().filter_map(|sample| sample.runtime.as_mut().ok()) {
        let mut state = serde_json::from_str(&runtime.state).unwrap_or(Value::Null);
        merge(&mut state, figures.clone());
        runtime.state = state.to_string();
    }
}

/// Returns the healing input for a fleet whose members have all been Ready for an hour, on disks that are a day old.
pub fn healing_input(fleet: CelldFleet) -> healing::Input {
    let revision = || "revision-1".to_owned();
    let member = |ordinal| healing::Member {
        ordinal,
        name: format!("{}-{ordinal}", fleet.name()),
        pod: Some(healing::Pod {
            uid: format!("pod-{ordinal}"),
            created_at: NOW - HOUR,
            deletion_due: None,
            force_deleted: false,
            finalizers: Vec::new(),
            node: Some(format!("node-{ordinal}")),
            ready: true,
            ready_changed_at: NOW - HOUR,
            unschedulable: None,
            waiting: Vec::new(),
            revision: revision(),
        }),
        claim: (fleet.layout() == celld_api::fleet::Layout::Persistent).then(|| healing::Claim {
            uid: format!("claim-{ordinal}"),
            created_at: NOW - 24 * HOUR,
            phase: healing::ClaimPhase::Bound,
            terminating: false,
        }),
    };
    let applied = fleet.spec.replicas.unsigned_abs();
    let members = (0..applied).map(member).collect();
    let rollout =
        healing::Rollout { settled: true, current_revision: revision(), update_revision: revision(), change: None };
    healing::Input {
        fleet,
        now: NOW,
        applied,
        members,
        rollout,
        replacement_delay_ms: 600_000,
        extra: healing::Extra::default(),
        extra_json: "{}".to_owned(),
    }
}
