//! The parameters of a fleet's capacity policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::crd::rules;
use crate::field::int;

/// Sets when a fleet grows and shrinks. Thresholds are absolute, and apply to each member separately.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::capacity()))]
pub struct Capacity {
    /// mode sets which of the capacity plugin's recommendations are applied. Shadow applies none. ScaleOut applies
    /// additions. Automatic also applies removals, if the operator has automatic scale-in turned on for the fleet.
    /// External ignores the other capacity fields, and leaves spec.replicas to a writer of /scale, such as an
    /// autoscaler.
    #[serde(default)]
    pub mode: CapacityMode,
    /// minReplicas is the fewest members that the capacity plugin may choose, and must be at least the number of
    /// zones.
    /// spec.replicas may be lower.
    #[serde(default = "int::<3>")]
    #[schemars(range(min = 1, max = 100))]
    pub min_replicas: i32,
    /// maxReplicas is the most members that the capacity plugin may choose. spec.replicas may be higher.
    #[serde(default = "int::<10>")]
    #[schemars(range(min = 1, max = 100))]
    pub max_replicas: i32,
    /// scaleOutStep is the most members that one scale-out adds.
    #[serde(default = "int::<1>")]
    #[schemars(range(min = 1, max = 10))]
    pub scale_out_step: i32,
    /// sampleIntervalSeconds is the time between two samples of the members' load. An earlier sample does not count
    /// toward minSamples.
    #[serde(default = "int::<15>")]
    #[schemars(range(min = 5, max = 300))]
    pub sample_interval_seconds: i32,
    /// maxAgeSeconds is the age above which a load sample is ignored. A sample of Metrics Server counts for at least
    /// twice the period that it averages. A longer gap between samples restarts the stabilization time.
    #[serde(default = "int::<45>")]
    #[schemars(range(min = 10, max = 600))]
    pub max_age_seconds: i32,
    /// minWindowSeconds is the shortest period over which Metrics Server may have averaged a usable CPU sample.
    #[serde(default = "int::<5>")]
    #[schemars(range(min = 1, max = 60))]
    pub min_window_seconds: i32,
    /// maxWindowSeconds is the longest period over which Metrics Server may have averaged a usable CPU sample. A third
    /// more is tolerated, because the period varies from one sample to the next.
    #[serde(default = "int::<60>")]
    #[schemars(range(min = 5, max = 300))]
    pub max_window_seconds: i32,
    /// minSamples is how many samples in a row must show high or low load before the fleet is scaled.
    #[serde(default = "int::<3>")]
    #[schemars(range(min = 2, max = 100))]
    pub min_samples: i32,
    /// scaleOutStabilizationSeconds is how long load must stay high before members are added.
    #[serde(default = "int::<30>")]
    #[schemars(range(min = 10, max = 3600))]
    pub scale_out_stabilization_seconds: i32,
    /// scaleInStabilizationSeconds is how long load must stay low before a member is removed.
    #[serde(default = "int::<600>")]
    #[schemars(range(min = 60, max = 86_400))]
    pub scale_in_stabilization_seconds: i32,
    /// scaleOutCooldownSeconds is how long an automatic scale-out waits after any change in the number of members.
    #[serde(default = "int::<300>")]
    #[schemars(range(min = 30, max = 86_400))]
    pub scale_out_cooldown_seconds: i32,
    /// scaleInCooldownSeconds is how long an automatic scale-in waits after any change in the number of members.
    #[serde(default = "int::<900>")]
    #[schemars(range(min = 60, max = 86_400))]
    pub scale_in_cooldown_seconds: i32,
    /// provisioningTimeoutSeconds is how long a member may take to become Ready and report its load. After that,
    /// status.capacity has the reason IneffectiveCapacity.
    #[serde(default = "int::<600>")]
    #[schemars(range(min = 60, max = 86_400))]
    pub provisioning_timeout_seconds: i32,
    /// redistributionObservationSeconds is how long the capacity plugin watches a scale-out before it judges whether
    /// the new members took any load.
    #[serde(default = "int::<120>")]
    #[schemars(range(min = 30, max = 3600))]
    pub redistribution_observation_seconds: i32,
    /// cpuHighMillicores is the CPU use at which a member's load is high. One such member is enough for a scale-out.
    #[serde(default = "int::<200>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub cpu_high_millicores: i32,
    /// cpuLowMillicores is the CPU use that every member must stay under for a scale-in.
    #[serde(default = "int::<80>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub cpu_low_millicores: i32,
    /// memoryHighMiB is the memory use at which a member's load is high. One such member is enough for a scale-out.
    #[serde(rename = "memoryHighMiB", default = "int::<768>")]
    #[schemars(range(min = 1, max = 1_048_576))]
    pub memory_high_mib: i32,
    /// memoryLowMiB is the memory use that every member must stay under for a scale-in.
    #[serde(rename = "memoryLowMiB", default = "int::<384>")]
    #[schemars(range(min = 1, max = 1_048_576))]
    pub memory_low_mib: i32,
}

/// Sets which of the capacity plugin's recommendations are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CapacityMode {
    /// No recommendation is applied.
    #[default]
    Shadow,
    /// Additions are applied.
    ScaleOut,
    /// Additions are applied. Removals are applied too if automatic scale-in is turned on for the fleet.
    Automatic,
    /// No capacity plugin runs, and a writer of `/scale` sets the number of members.
    External,
}

impl CapacityMode {
    /// Returns the name that the spec and `status.capacity.mode` use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shadow => "Shadow",
            Self::ScaleOut => "ScaleOut",
            Self::Automatic => "Automatic",
            Self::External => "External",
        }
    }
}
