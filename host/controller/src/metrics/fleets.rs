//! The series of each fleet, which only the leader has.

use std::{collections::BTreeMap, fmt};

use celld_api::{
    CelldFleet, Time,
    fleet::{CapacityMode, CapacityStatus, FleetStatus, RolloutState, ShadowState, ShadowStatus},
};
use celld_model::RepairKind;
use celld_planner::status::{FleetGauges, Report};
use jiff::Timestamp;

use super::page::{Labels, Page};

/// Each kind of repair, with its value of the `action` label.
const REPAIRS: [(RepairKind, &str); 3] = [
    (RepairKind::ForceDelete, "force_delete"),
    (RepairKind::Restart, "restart"),
    (RepairKind::ReplaceDisk, "replace_disk"),
];
/// The values of the `reason` label, which dashboards rely on. Any other reason counts as `Other`, so that a plugin
/// cannot make series without end.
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

#[derive(Debug, Default)]
pub struct Reading {
    labels: Labels,
    status: FleetStatus,
    gauges: FleetGauges,
    is_paused: bool,
    repairs: BTreeMap<RepairKind, u64>,
    /// How many trials of each role's candidate have differed or failed.
    dissents: BTreeMap<String, u64>,
}

/// A fleet has no series where the function gives none.
type Gauge = (&'static str, &'static str, fn(&Reading) -> Option<i64>);

const GAUGES: [Gauge; 20] = [
    ("desired_replicas", "Members that the fleet is moving toward.", |r| Some(r.status.desired_replicas.into())),
    ("applied_replicas", "The count on the workload.", |r| Some(r.status.applied_replicas.into())),
    ("observed_replicas", "Pods that have not finished.", |r| Some(r.status.observed_replicas.into())),
    ("ready_replicas", "Members that are Ready.", |r| Some(r.status.ready_replicas.into())),
    ("joining_replicas", "Pods that are neither Ready nor terminating.", |r| Some(r.status.joining_replicas.into())),
    ("terminating_replicas", "Pods that are being deleted.", |r| Some(r.status.terminating_replicas.into())),
    ("replica_observation_valid", "1 if all Pods were seen.", |r| Some(r.status.replica_observation_valid.into())),
    ("paused", "1 if maintenance.paused is set.", |r| Some(r.is_paused.into())),
    ("blocked", "1 if the fleet is blocked.", |r| Some(r.status.blocked_since.is_some().into())),
    ("blocked_age_seconds", "How long the fleet has been blocked.", |r| {
        Some(age(r.status.blocked_since.map(Time::timestamp)))
    }),
    ("operation_bytes", "The size of the stored capacity history.", |r| r.gauges.operation_bytes.try_into().ok()),
    ("roll_idle_seconds", "How long an unfinished change of template has not moved.", |r| {
        Some(age(r.gauges.roll_moved_at))
    }),
    ("disk_replacement_due_timestamp_seconds", "When a member that is down loses its disk.", |r| {
        r.gauges.replacement_due.map(Timestamp::as_second)
    }),
    ("rollout_pending", "1 if the fleet has a change of policy to take or finish.", |r| {
        Some((r.rollout() != RolloutState::Current).into())
    }),
    ("rollout_stalled", "1 if the fleet has missed the progress deadline.", |r| {
        Some((r.rollout() == RolloutState::Stalled).into())
    }),
    ("capacity_recommended_replicas", "The count that the policy recommends.", |r| {
        Some(r.decision()?.desired_replicas.into())
    }),
    ("capacity_useful_replicas", "Members that are Ready and answer.", |r| Some(r.decision()?.useful_replicas.into())),
    ("capacity_pending_replicas", "Members that are not useful yet.", |r| Some(r.decision()?.pending_replicas.into())),
    ("capacity_covered_replicas", "Members with fresh samples.", |r| Some(r.decision()?.covered_replicas.into())),
    ("capacity_saturated", "1 if the policy wants more than maxReplicas.", |r| {
        r.decision().map(|_| r.gauges.is_saturated.into())
    }),
];

impl Reading {
    pub fn update(&mut self, fleet: &CelldFleet, report: &Report) {
        self.labels = vec![("namespace", fleet.namespace().to_owned()), ("fleet", fleet.name().to_owned())];
        self.status = FleetStatus { conditions: Vec::new(), application: None, ..report.status.clone() };
        (self.gauges, self.is_paused) = (report.gauges.clone(), fleet.is_paused());
    }

    pub fn count_repair(&mut self, repair: RepairKind) {
        *self.repairs.entry(repair).or_default() += 1;
    }

    pub fn count_shadow_results(&mut self, results: &[ShadowStatus]) {
        for shadow in results {
            *self.dissents.entry(shadow.role.clone()).or_default() += u64::from(dissents(shadow));
        }
    }

    fn rollout(&self) -> RolloutState {
        self.status.rollout.as_ref().map(|rollout| rollout.state).unwrap_or_default()
    }

    fn decision(&self) -> Option<&CapacityStatus> {
        self.status.capacity.as_ref().filter(|capacity| {
            capacity.reason.is_some() && capacity.mode.as_deref() != Some(CapacityMode::External.as_str())
        })
    }

    fn with(&self, further: &[(&'static str, &str)]) -> Labels {
        self.labels.iter().cloned().chain(further.iter().map(|(name, value)| (*name, (*value).to_owned()))).collect()
    }
}

pub fn encode(page: &mut Page<'_>, readings: &[&Reading]) -> fmt::Result {
    for (name, help, value) in GAUGES {
        page.gauge(
            &format!("fleet_{name}"),
            help,
            readings.iter().filter_map(|r| Some((r.labels.clone(), value(r)?))),
        )?;
    }
    let decisions =
        readings.iter().filter_map(|r| Some((r, r.decision()?.reason.as_deref()?))).flat_map(|(r, reason)| {
            let reason = if DECISIONS.contains(&reason) { reason } else { "Other" };
            DECISIONS.map(|known| (r.with(&[("reason", known)]), (known == reason).into()))
        });
    page.gauge("fleet_capacity_decision", "1 for the reason of the latest decision.", decisions)?;
    let repairs = readings.iter().flat_map(|r| {
        REPAIRS.map(|(kind, name)| (r.with(&[("action", name)]), r.repairs.get(&kind).copied().unwrap_or_default()))
    });
    page.counter("fleet_healing_actions", "Repairs made.", repairs)?;
    let failing = readings.iter().flat_map(|r| {
        let own = r.status.policies.iter().filter(|policy| policy.state.is_failure());
        own.map(|policy| (r.with(&[("role", &policy.role), ("plugin", &policy.name)]), 1))
    });
    // A pipeline may name one plugin twice.
    page.gauge(
        "fleet_plugin_failing",
        "1 for a plugin that is not loaded, fails or is refused.",
        failing.collect::<BTreeMap<_, _>>(),
    )?;

    let shadows = || {
        readings.iter().flat_map(|r| {
            r.status
                .shadows
                .iter()
                .map(move |shadow| (r, r.with(&[("role", &shadow.role), ("plugin", &shadow.name)]), shadow))
        })
    };
    let help = "1 if a candidate's latest trial differed from the plugins in force, or failed.";
    page.gauge(
        "fleet_shadow_disagreeing",
        help,
        shadows().map(|(_, labels, shadow)| (labels, dissents(shadow).into())),
    )?;
    let counts =
        shadows().map(|(r, labels, shadow)| (labels, r.dissents.get(&shadow.role).copied().unwrap_or_default()));
    page.counter("fleet_shadow_disagreements", "Trials that did.", counts)
}

fn dissents(shadow: &ShadowStatus) -> bool {
    matches!(shadow.state, ShadowState::Disagrees | ShadowState::Failed)
}

fn age(since: Option<Timestamp>) -> i64 {
    since.map_or(0, |since| Timestamp::now().duration_since(since).as_secs().max(0))
}
