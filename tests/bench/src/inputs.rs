//! Builds each input twice: in the host's types for the sandbox, and in the SDK's for the native build of a policy.

use celld_api::CelldFleet;
use celld_sdk::testing;
use serde_json::json;

pub const MEMBERS: u32 = 10;
/// A member's `/state`, less its lists of cells.
pub const STATE: &str = include_str!("state.json");

/// Returns an autoscaled PersistentFleet.
pub fn fleet(members: u32) -> CelldFleet {
    testing::fleet(json!({
        "profile": "PersistentFleet",
        "replicas": members,
        "storage": {"storageClassName": "disks"},
        "execution": {"cpuRequest": "500m", "memoryRequest": "1Gi", "memoryLimit": "2Gi"},
        "env": [{"name": "CELLD_LOG", "value": "info"}],
        "capacity": {"mode": "ScaleOut", "maxReplicas": 100},
    }))
}

macro_rules! inputs {
    ($module:ident: $capacity:path, $healing:path, $render:path, $validation:path) => {
        pub mod $module {
            use celld_sdk::testing::NOW;
            pub use {$capacity as capacity, $healing as healing, $render as render, $validation as validation};

            use super::{MEMBERS, STATE};

            const HOUR: i64 = 3_600_000;

            fn fleet() -> String {
                serde_json::json!(super::fleet(MEMBERS)).to_string()
            }

            fn uid(ordinal: u32) -> String {
                format!("8a6f1c52-0d3e-4b7a-9c11-{ordinal:012}")
            }

            /// Returns an input with busy members, at `seconds` after the start. `state` is what an earlier call
            /// returned.
            pub fn capacity(seconds: i64, state: Option<&str>) -> capacity::Input {
                let now = NOW + seconds * 1000;
                let sample = |ordinal| capacity::Sample {
                    name: format!("shop-{ordinal}"),
                    ordinal: Some(ordinal),
                    identity: Some(format!("{}/containerd://{ordinal:064}/0", uid(ordinal))),
                    ready: true,
                    controlled: true,
                    usage: Ok(capacity::Usage {
                        cpu_millicores: 900,
                        memory_mib: 300,
                        sampled_at: now,
                        window_ms: 15_000,
                        received_at: now,
                    }),
                    runtime: Ok(capacity::Runtime {
                        sampled_at: now,
                        received_at: now,
                        pressured: false,
                        memory_headroom: true,
                        draining: false,
                        rebalance_paused: false,
                        capacity_waiting: 0,
                        activation_waiting: 0,
                        restoring: 0,
                        resident_cells: 2000,
                        memory_mib: 300,
                        state: STATE.to_owned(),
                    }),
                };
                let format = celld_capacity::STATE_FORMAT.to_owned();
                capacity::Input {
                    settings: "{}".to_owned(),
                    fleet: fleet(),
                    now,
                    applied: MEMBERS,
                    samples: (0..MEMBERS).map(sample).collect(),
                    signals: Vec::new(),
                    state: state.map(|data| capacity::State { format, data: data.to_owned() }),
                    last_action: None,
                    interrupted: false,
                    extra: "{}".to_owned(),
                }
            }

            /// Returns an input whose first member has been down for an hour.
            pub fn healing() -> healing::Input {
                let revision = || "shop-6c9f7d5b84".to_owned();
                let member = |ordinal| healing::Member {
                    ordinal,
                    name: format!("shop-{ordinal}"),
                    pod: Some(healing::Pod {
                        uid: uid(ordinal),
                        created_at: NOW - HOUR,
                        deletion_due: None,
                        force_deleted: false,
                        finalizers: Vec::new(),
                        node: Some(format!("node-{ordinal}")),
                        ready: ordinal > 0,
                        ready_changed_at: NOW - HOUR,
                        unschedulable: None,
                        waiting: Vec::new(),
                        revision: revision(),
                    }),
                    claim: Some(healing::Claim {
                        uid: uid(MEMBERS + ordinal),
                        created_at: NOW - 24 * HOUR,
                        phase: healing::ClaimPhase::Bound,
                        terminating: false,
                    }),
                };
                healing::Input {
                    settings: "{}".to_owned(),
                    fleet: fleet(),
                    now: NOW,
                    applied: MEMBERS,
                    members: (0..MEMBERS).map(member).collect(),
                    rollout: healing::Rollout {
                        settled: true,
                        current_revision: revision(),
                        update_revision: revision(),
                        change: None,
                    },
                    replacement_delay_ms: 600_000,
                    extra: "{}".to_owned(),
                }
            }

            pub fn render() -> render::Input {
                render::Input {
                    settings: "{}".to_owned(),
                    fleet: fleet(),
                    operator: render::OperatorFacts {
                        namespace: "celld-system".to_owned(),
                        service_account: "celld-operator".to_owned(),
                        local_test: false,
                        claim_access_mode: "ReadWriteOncePod".to_owned(),
                    },
                    reservation: format!("s3-{:056}", 0),
                    mesh_transition: false,
                    objects: Vec::new(),
                    extra: "{}".to_owned(),
                }
            }

            pub fn validation() -> validation::Input {
                validation::Input {
                    settings: "{}".to_owned(),
                    now: NOW,
                    operation: validation::Operation::Create,
                    kind: "CelldFleet".to_owned(),
                    object: fleet(),
                    old_object: None,
                    user: None,
                    related: Vec::new(),
                    extra: "{}".to_owned(),
                }
            }
        }
    };
}

inputs!(sandboxed: celld_sandbox::capacity, celld_sandbox::healing, celld_sandbox::render, celld_sandbox::validation);
inputs!(native:
    celld_sdk::bindings::capacity::exports::celld::policy::capacity,
    celld_sdk::bindings::healing::exports::celld::policy::healing,
    celld_sdk::bindings::render::exports::celld::policy::render,
    celld_sdk::bindings::validation::exports::celld::policy::validation
);
