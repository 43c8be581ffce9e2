//! The parameters of a fleet's capacity policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::crd::rules;
use crate::field::int;

/// When the fleet grows and shrinks. Thresholds are absolute, and apply to each member alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::capacity()))]
pub struct Capacity {
    /// Shadow only recommends. ScaleOut adds members. Automatic also recommends removals, which are applied only
    /// where the operator is set to. External leaves replicas to a writer of /scale, such as an autoscaler, and
    /// ignores the other fields.
    #[serde(default)]
    pub mode: CapacityMode,
    /// The policy's floor, at least azCount. A manual count may be lower.
    #[serde(default = "int::<3>")]
    #[schemars(range(min = 1, max = 100))]
    pub min_replicas: i32,
    /// The policy's ceiling. A manual count may be higher.
    #[serde(default = "int::<10>")]
    #[schemars(range(min = 1, max = 100))]
    pub max_replicas: i32,
    /// The most members that one decision adds.
    #[serde(default = "int::<1>")]
    #[schemars(range(min = 1, max = 10))]
    pub scale_out_step: i32,
    /// The least time between two observations that count.
    #[serde(default = "int::<15>")]
    #[schemars(range(min = 5, max = 300))]
    pub sample_interval_seconds: i32,
    /// The oldest usable sample, and the longest gap within a window.
    #[serde(default = "int::<45>")]
    #[schemars(range(min = 10, max = 600))]
    pub max_age_seconds: i32,
    /// The shortest period over which Metrics Server may have averaged CPU.
    #[serde(default = "int::<5>")]
    #[schemars(range(min = 1, max = 60))]
    pub min_window_seconds: i32,
    /// The longest period over which Metrics Server may have averaged CPU.
    #[serde(default = "int::<60>")]
    #[schemars(range(min = 5, max = 300))]
    pub max_window_seconds: i32,
    /// How many new observations a window needs.
    #[serde(default = "int::<3>")]
    #[schemars(range(min = 2, max = 100))]
    pub min_samples: i32,
    /// How long demand must stay high before an addition.
    #[serde(default = "int::<30>")]
    #[schemars(range(min = 10, max = 3600))]
    pub scale_out_stabilization_seconds: i32,
    /// How long demand must stay low before a removal.
    #[serde(default = "int::<600>")]
    #[schemars(range(min = 60, max = 86_400))]
    pub scale_in_stabilization_seconds: i32,
    /// The wait between any change of count and an addition.
    #[serde(default = "int::<300>")]
    #[schemars(range(min = 30, max = 86_400))]
    pub scale_out_cooldown_seconds: i32,
    /// The wait between any change of count and a removal.
    #[serde(default = "int::<900>")]
    #[schemars(range(min = 60, max = 86_400))]
    pub scale_in_cooldown_seconds: i32,
    /// How long a new member may take to become useful before it is reported as ineffective.
    #[serde(default = "int::<600>")]
    #[schemars(range(min = 60, max = 86_400))]
    pub provisioning_timeout_seconds: i32,
    /// How long to watch an addition before judging whether load moved to it.
    #[serde(default = "int::<120>")]
    #[schemars(range(min = 30, max = 3600))]
    pub redistribution_observation_seconds: i32,
    /// The CPU use at which a member is busy.
    #[serde(default = "int::<200>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub cpu_high_millicores: i32,
    /// The CPU use under which a member is quiet.
    #[serde(default = "int::<80>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub cpu_low_millicores: i32,
    /// The memory use at which a member is busy.
    #[serde(rename = "memoryHighMiB", default = "int::<768>")]
    #[schemars(range(min = 1, max = 1_048_576))]
    pub memory_high_mib: i32,
    /// The memory use under which a member is quiet.
    #[serde(rename = "memoryLowMiB", default = "int::<384>")]
    #[schemars(range(min = 1, max = 1_048_576))]
    pub memory_low_mib: i32,
}

/// Which of a policy's decisions are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CapacityMode {
    /// None.
    #[default]
    Shadow,
    /// Additions.
    ScaleOut,
    /// Additions, and removals where the operator allows them.
    Automatic,
    /// No policy runs; a writer of `/scale` sets the count.
    External,
}

impl CapacityMode {
    /// Gives the name that the spec and `status.capacity.mode` use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shadow => "Shadow",
            Self::ScaleOut => "ScaleOut",
            Self::Automatic => "Automatic",
            Self::External => "External",
        }
    }
}
