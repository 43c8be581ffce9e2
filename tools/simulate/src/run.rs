//! Runs the simulation loop: samples the members, calls the plugin and the guard, applies the result and advances time.

use std::time::Duration;

use celld_api::{CelldFleet, fleet::Capacity};
use celld_catalog::Policy;
use celld_model::PolicyError;
use celld_policy::{
    capacity::{CapacityRequest, call_capacity},
    record::Recorder,
};
use celld_sandbox::capacity::{Action, Reading, Sample, Signal};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    members,
    trace::{CPU, HOT_CPU, Row, Trace, signal_column},
};

/// How the simulated operator and members behave.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a new member takes to become Ready. A member is never Ready before the next observation.
    pub startup: Duration,
    /// True if Automatic mode may remove members.
    pub scale_in: bool,
}

/// What happened under one configuration.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The name of the capacity plugin.
    pub plugin: String,
    /// The length of the run in seconds.
    pub seconds: i64,
    /// The hours that all members ran, added together.
    pub replica_hours: f64,
    /// The time for which some member was at a high threshold, under memory pressure or had work waiting.
    pub overloaded_seconds: i64,
    /// The most members at any time.
    pub peak_replicas: i32,
    /// Every change of the replica count, in order.
    pub actions: Vec<Change>,
    /// Every observation, in order.
    pub steps: Vec<Step>,
}

/// One observation of the fleet, with the decision that followed.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// The time of the observation, in seconds from the start of the run.
    pub seconds: i64,
    /// The replica count after the decision.
    pub replicas: i32,
    /// The reason that the plugin returned.
    pub reason: String,
    /// The plugin's replica count, kept within the fleet's bounds, whether or not the count is applied.
    pub recommended: i32,
    /// The fleet's total CPU usage, or `None` if the trace has no value at this time.
    pub cpu_millicores: Option<f64>,
    /// True if any member was overloaded.
    pub overloaded: bool,
}

/// One change of the replica count.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The time of the change, in seconds from the start of the run.
    pub seconds: i64,
    /// The replica count before the change.
    pub from: i32,
    /// The replica count after the change.
    pub to: i32,
    /// The reason that the plugin returned.
    pub reason: String,
    /// The plugin's message, with the guard's notes.
    pub message: String,
}

/// Why a run could not be finished.
#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    /// The fleet has no policy to run.
    #[error("the fleet has no capacity policy to run; add spec.capacity with mode ScaleOut or Automatic")]
    NoPolicy,
    /// The plugin returned no usable answer at this second of the run.
    #[error("at second {0}, {1}")]
    Policy(i64, Box<PolicyError>),
}

/// Simulates the fleet under a trace, starting with `spec.replicas` Ready members.
pub fn simulate(
    fleet: &CelldFleet,
    policy: &Policy,
    trace: &Trace,
    settings: Settings,
) -> Result<Run, SimulationError> {
    let is_active = |parameters: &&Capacity| parameters.mode != celld_api::fleet::CapacityMode::External;
    let parameters = fleet.spec.capacity.as_ref().filter(is_active).ok_or(SimulationError::NoPolicy)?;
    let end = trace.end_ms() / 1000;
    let startup = i64::try_from(settings.startup.as_secs()).unwrap_or(i32::MAX.into());
    // Each entry is a member's serial number and the second at which the member becomes Ready.
    let mut members: Vec<(u64, i64)> =
        (0..fleet.spec.replicas.unsigned_abs().into()).map(|serial| (serial, 0)).collect();
    let mut serials = members.len() as u64..;
    let mut applied = fleet.spec.replicas;
    let mut state = None;
    let mut last_action = None;
    let mut run = Run { plugin: policy.name.clone(), seconds: end, peak_replicas: applied, ..Run::default() };
    let mut replica_seconds = 0;

    let mut seconds = 0;
    while seconds <= end {
        let row = &trace.rows[trace.rows.partition_point(|row| row.offset_ms <= seconds * 1000).saturating_sub(1)];
        let now = trace.start_ms + seconds * 1000;
        let readiness: Vec<_> = members.iter().map(|&(serial, ready_at)| (serial, seconds >= ready_at)).collect();
        let samples = members::samples(fleet, trace, row, &readiness, now);
        let overloaded = samples.iter().any(|sample| is_overloaded(parameters, sample));
        let request = CapacityRequest {
            extra: "{}".to_owned(),
            fleet,
            now: Timestamp::from_millisecond(now).unwrap_or_default(),
            applied,
            samples,
            signals: signals(policy, trace, row),
            state: state.take(),
            last_action,
            interrupted: false,
            scale_in: settings.scale_in,
        };
        let answer = call_capacity(policy, request, &mut Recorder::disabled())
            .map_err(|error| SimulationError::Policy(seconds, error.into()))?;
        let reason = answer.status.reason.unwrap_or_default();
        // A removal waits until every member is Ready, as on a cluster.
        if let Some(count) =
            answer.decision.next.filter(|count| *count > applied || readiness.iter().all(|(_, is_ready)| *is_ready))
        {
            members
                .resize_with(count.unsigned_abs() as usize, || (serials.next().unwrap_or_default(), seconds + startup));
            last_action =
                Some(Action { at: now, before: applied.unsigned_abs(), after: count.unsigned_abs(), manual: false });
            run.actions.push(Change {
                seconds,
                from: applied,
                to: count,
                reason: reason.clone(),
                message: answer.status.message.unwrap_or_default(),
            });
            applied = count;
        }
        state = answer.state;

        // The next observation comes after the fleet's interval, or sooner if the plugin has asked for that.
        let wait_ms = (answer.ask_again_at.as_millisecond() - now).unsigned_abs();
        let wait_seconds = wait_ms.div_ceil(1000).cast_signed();
        let step_seconds = wait_seconds.min(end - seconds);
        replica_seconds += step_seconds * i64::from(applied);
        run.overloaded_seconds += step_seconds * i64::from(overloaded);
        run.peak_replicas = run.peak_replicas.max(applied);
        let cpu_millicores =
            trace.cell(row, CPU).flatten().map(|cpu| cpu + trace.cell(row, HOT_CPU).flatten().unwrap_or_default());
        run.steps.push(Step {
            seconds,
            replicas: applied,
            reason,
            recommended: answer.decision.recommended,
            cpu_millicores,
            overloaded,
        });
        seconds += wait_seconds;
    }
    #[allow(clippy::cast_precision_loss)]
    let replica_hours = replica_seconds as f64 / 3600.0;
    Ok(Run { replica_hours, ..run })
}

fn signals(policy: &Policy, trace: &Trace, row: &Row) -> Vec<Signal> {
    let signal = |name: &String| {
        let value = trace.cell(row, &signal_column(name)).flatten();
        Signal {
            name: name.clone(),
            reading: value
                .map(|value| Reading { value, age_ms: 0 })
                .ok_or_else(|| "the trace has no value for it".to_owned()),
        }
    };
    policy.signals.keys().map(signal).collect()
}

/// Returns true if a member is overloaded by the fleet's own thresholds, so that all plugins are measured alike.
fn is_overloaded(parameters: &Capacity, sample: &Sample) -> bool {
    let reaches = |value: u64, threshold: i32| value >= threshold.unsigned_abs().into();
    let is_usage_high = sample.usage.as_ref().is_ok_and(|usage| {
        reaches(usage.cpu_millicores, parameters.cpu_high_millicores)
            || reaches(usage.memory_mib, parameters.memory_high_mib)
    });
    is_usage_high
        || sample
            .runtime
            .as_ref()
            .is_ok_and(|runtime| runtime.pressured || runtime.capacity_waiting + runtime.activation_waiting > 0)
}
