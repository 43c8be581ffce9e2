//! Defines the metrics of each fleet, which only the leader exports.

use std::{collections::BTreeMap, fmt};

use celld_api::{
    CelldFleet, Time,
    fleet::{CapacityMode, CapacityStatus, PolicyStatus, RolloutState, ShadowState, ShadowStatus},
};
use celld_model::RepairKind;
use celld_planner::status::{FleetGauges, FleetLoad, Report};
use jiff::Timestamp;

use super::encoder::{Encoder, Labels};

/// Maps each kind of repair to its value of the `action` label.
const REPAIRS: [(RepairKind, &str); 3] = [
    (RepairKind::ForceDelete, "force_delete"),
    (RepairKind::Restart, "restart"),
    (RepairKind::ReplaceDisk, "replace_disk"),
];
/// Lists the values of the `reason` label, which dashboards rely on. Any other reason counts as `Other`, so that a
/// plugin cannot create an unlimited number of series.
const DECISIONS: [&str; 20] = [
    "AtMaximum",
    "AtMinimum",
    "ExternalOwner",
    "IncompleteMetrics",
    "IneffectiveCapacity",
    "InvalidObservation",
    "LoadNotRedistributed",
    "ManualOverride",
    "ObservingRedistribution",
    "PendingCapacity",
    "PolicyChanged",
    "RateLimited",
    "RepeatedSamples",
    "ScaleInRecommended",
    "ScaleOutRecommended",
    "StabilizingIn",
    "StabilizingOut",
    "WindowInterrupted",
    "WithinThresholds",
    "Other",
];

/// The values that one fleet's metrics are made from. A copy of the whole status would take several KiB for each fleet.
#[derive(Debug, Default)]
pub struct FleetMetrics {
    labels: Labels,
    replicas: Replicas,
    blocked_since: Option<Timestamp>,
    rollout: RolloutState,
    /// The capacity plugin's latest decision, if it has made one.
    decision: Option<Box<CapacityStatus>>,
    failing_plugins: Vec<PolicyStatus>,
    shadows: Vec<ShadowStatus>,
    gauges: FleetGauges,
    is_paused: bool,
    is_stopped: bool,
    repairs: BTreeMap<RepairKind, u64>,
    /// Counts, for each role, the shadow runs in which the candidate disagreed or failed.
    shadow_disagreements: BTreeMap<String, u64>,
}

#[derive(Debug, Default)]
struct Replicas {
    desired: i32,
    applied: i32,
    observed: i32,
    ready: i32,
    joining: i32,
    terminating: i32,
    is_observation_valid: bool,
}

/// A gauge has a name, a help text for `docs/reference/metrics.md`, and a function for its value. A fleet has no
/// series if the function returns `None`.
type Gauge = (&'static str, &'static str, fn(&FleetMetrics) -> Option<i64>);

const GAUGES: [Gauge; 28] = [
    ("desired_replicas", "Members that the fleet is moving toward.", |fleet| Some(fleet.replicas.desired.into())),
    ("applied_replicas", "The replica count on the workload.", |fleet| Some(fleet.replicas.applied.into())),
    ("observed_replicas", "Pods that have not finished.", |fleet| Some(fleet.replicas.observed.into())),
    ("ready_replicas", "Members that are Ready.", |fleet| Some(fleet.replicas.ready.into())),
    ("joining_replicas", "Pods that are neither Ready nor terminating.", |fleet| Some(fleet.replicas.joining.into())),
    ("terminating_replicas", "Pods that are being deleted.", |fleet| Some(fleet.replicas.terminating.into())),
    ("replica_observation_valid", "1 if the operator could list the Pods.", |fleet| {
        Some(fleet.replicas.is_observation_valid.into())
    }),
    ("paused", "1 if maintenance.paused is set.", |fleet| Some(fleet.is_paused.into())),
    ("stopped", "1 if maintenance.stopped is set and has taken effect.", |fleet| Some(fleet.is_stopped.into())),
    ("waiting_to_start", "1 while the members are stopped and should start again, as in a StopAll upgrade.", |fleet| {
        Some(fleet.gauges.is_waiting_to_start.into())
    }),
    ("blocked", "1 if the fleet is blocked.", |fleet| Some(fleet.blocked_since.is_some().into())),
    ("blocked_age_seconds", "How long the fleet has been blocked.", |fleet| Some(age(fleet.blocked_since))),
    ("operation_bytes", "The size of the stored capacity history.", |fleet| {
        fleet.gauges.operation_bytes.try_into().ok()
    }),
    ("roll_idle_seconds", "How long an unfinished rolling restart has made no progress.", |fleet| {
        Some(age(fleet.gauges.roll_progressed_at))
    }),
    ("disk_replacement_due_timestamp_seconds", "When a disk will be replaced. Absent if none will be.", |fleet| {
        fleet.gauges.replacement_due.map(Timestamp::as_second)
    }),
    ("rollout_pending", "1 if the fleet has a change of policy to take or finish.", |fleet| {
        Some((fleet.rollout != RolloutState::Current).into())
    }),
    ("rollout_stalled", "1 if the fleet has stalled in a rollout.", |fleet| {
        Some((fleet.rollout == RolloutState::Stalled).into())
    }),
    ("capacity_recommended_replicas", "The count that the capacity plugin recommends.", |fleet| {
        Some(fleet.decision.as_ref()?.desired_replicas.into())
    }),
    ("capacity_useful_replicas", "Members that are Ready and report their load.", |fleet| {
        Some(fleet.decision.as_ref()?.useful_replicas.into())
    }),
    ("capacity_pending_replicas", "Members that are not Ready or do not report their load.", |fleet| {
        Some(fleet.decision.as_ref()?.pending_replicas.into())
    }),
    ("capacity_covered_replicas", "Members with fresh samples.", |fleet| {
        Some(fleet.decision.as_ref()?.covered_replicas.into())
    }),
    ("capacity_saturated", "1 if the capacity plugin wants more than maxReplicas.", |fleet| {
        fleet.decision.as_ref().map(|_| fleet.gauges.is_saturated.into())
    }),
    ("reporting_members", "Members that report their cells and other load.", |fleet| {
        fleet.load()?.members.try_into().ok()
    }),
    ("resident_cells", "Cells in memory.", |fleet| fleet.load()?.resident_cells.try_into().ok()),
    ("websockets", "Open WebSockets.", |fleet| fleet.load()?.websockets?.try_into().ok()),
    ("waiting_activations", "Activations that wait for their turn.", |fleet| {
        fleet.load()?.waiting_activations.try_into().ok()
    }),
    ("waiting_for_capacity", "Activations that wait for room on a member.", |fleet| {
        fleet.load()?.waiting_for_capacity.try_into().ok()
    }),
    ("pressured_members", "Members that are short of memory.", |fleet| fleet.load()?.pressured_members.try_into().ok()),
];

impl FleetMetrics {
    pub fn update(&mut self, fleet: &CelldFleet, report: &Report) {
        self.labels = vec![("namespace", fleet.namespace().to_owned()), ("fleet", fleet.name().to_owned())];
        let status = &report.status;
        self.replicas = Replicas {
            desired: status.desired_replicas,
            applied: status.applied_replicas,
            observed: status.observed_replicas,
            ready: status.ready_replicas,
            joining: status.joining_replicas,
            terminating: status.terminating_replicas,
            is_observation_valid: status.replica_observation_valid,
        };
        self.blocked_since = status.blocked_since.map(Time::timestamp);
        self.rollout = status.rollout.as_ref().map(|rollout| rollout.state).unwrap_or_default();
        let is_decision = |capacity: &CapacityStatus| {
            capacity.reason.is_some() && capacity.mode.as_deref() != Some(CapacityMode::External.as_str())
        };
        self.decision = status.capacity.clone().filter(is_decision).map(Box::new);
        self.failing_plugins = status.policies.iter().filter(|policy| policy.state.is_failure()).cloned().collect();
        self.shadows.clone_from(&status.shadows);
        self.gauges = report.gauges.clone();
        self.is_paused = fleet.is_paused();
        self.is_stopped = fleet.is_stopped() && status.applied_replicas == 0;
    }

    pub fn update_load(&mut self, load: Option<FleetLoad>) {
        self.gauges.load = load;
    }

    pub fn count_repair(&mut self, repair: RepairKind) {
        *self.repairs.entry(repair).or_default() += 1;
    }

    pub fn count_shadow_results(&mut self, results: &[ShadowStatus]) {
        for shadow in results {
            *self.shadow_disagreements.entry(shadow.role.clone()).or_default() +=
                u64::from(disagrees_or_failed(shadow));
        }
    }

    fn load(&self) -> Option<&FleetLoad> {
        self.gauges.load.as_ref()
    }

    fn labels_with(&self, extra: &[(&'static str, &str)]) -> Labels {
        self.labels.iter().cloned().chain(extra.iter().map(|(name, value)| (*name, (*value).to_owned()))).collect()
    }
}

pub fn encode(encoder: &mut Encoder<'_>, fleets: &[&FleetMetrics]) -> fmt::Result {
    for (name, help, value) in GAUGES {
        encoder.gauge(
            &format!("fleet_{name}"),
            help,
            fleets.iter().filter_map(|fleet| Some((fleet.labels.clone(), value(fleet)?))),
        )?;
    }
    let decisions = fleets
        .iter()
        .filter_map(|fleet| Some((fleet, fleet.decision.as_ref()?.reason.as_deref()?)))
        .flat_map(|(fleet, reason)| {
            let reason = if DECISIONS.contains(&reason) { reason } else { "Other" };
            DECISIONS.map(|known| (fleet.labels_with(&[("reason", known)]), (known == reason).into()))
        });
    encoder.gauge(
        "fleet_capacity_decision",
        "1 for the latest capacity decision, by reason. The reasons of custom plugins count as Other.",
        decisions,
    )?;
    let repairs = fleets.iter().flat_map(|fleet| {
        REPAIRS.map(|(kind, name)| {
            (fleet.labels_with(&[("action", name)]), fleet.repairs.get(&kind).copied().unwrap_or_default())
        })
    });
    encoder.counter("fleet_healing_actions", "Repairs, by action: force_delete, restart or replace_disk.", repairs)?;
    let failing = fleets.iter().flat_map(|fleet| {
        let failed = fleet.failing_plugins.iter();
        failed.map(|policy| (fleet.labels_with(&[("role", &policy.role), ("plugin", &policy.name)]), 1))
    });
    // A pipeline may name one plugin twice.
    encoder.gauge(
        "fleet_plugin_failing",
        "1 for each role and plugin that is not loaded, fails or is refused.",
        failing.collect::<BTreeMap<_, _>>(),
    )?;

    let shadows = || {
        fleets.iter().flat_map(|fleet| {
            fleet.shadows.iter().map(move |shadow| {
                (fleet, fleet.labels_with(&[("role", &shadow.role), ("plugin", &shadow.name)]), shadow)
            })
        })
    };
    let help = "1 for each role and shadow plugin whose latest answer differed from the active plugin's, or failed.";
    encoder.gauge(
        "fleet_shadow_disagreeing",
        help,
        shadows().map(|(_, labels, shadow)| (labels, disagrees_or_failed(shadow).into())),
    )?;
    let counts = shadows().map(|(fleet, labels, shadow)| {
        (labels, fleet.shadow_disagreements.get(&shadow.role).copied().unwrap_or_default())
    });
    encoder.counter(
        "fleet_shadow_disagreements",
        "Answers of a shadow that differed or failed, by role and plugin.",
        counts,
    )
}

fn disagrees_or_failed(shadow: &ShadowStatus) -> bool {
    matches!(shadow.state, ShadowState::Disagrees | ShadowState::Failed)
}

fn age(since: Option<Timestamp>) -> i64 {
    since.map_or(0, |since| Timestamp::now().duration_since(since).as_secs().max(0))
}
