//! Forecasts what a new configuration would do to each fleet.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{ConditionType, FleetReason},
};
use celld_catalog::{Catalog, Policies, config::Namespaces};
use celld_model::{
    FleetState, Observed, Options, PolicyError, Rendered, RolloutPermit, changes_between, difference::Change,
};
use celld_planner::rollout::{PendingUpdate, SkipReason, UpdateDecision};
use celld_policy::{ChangeSource, RenderDigests, is_related, record::Recorder, render, validate_stored_fleet};
use celld_sandbox::Role;
use jiff::Timestamp;
use serde::Serialize;

/// Describes what a new configuration would do to one fleet.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// The fleet's namespace.
    pub namespace: String,
    /// The fleet's name.
    pub name: String,
    /// The name of the fleet's wave, if the rollout has waves.
    pub wave: Option<String>,
    /// True if any of the fleet's objects would change.
    pub changes_objects: bool,
    /// True if the fleet's members would restart in this rollout.
    pub restarts: bool,
    /// True if the fleet's members would restart once the rollout no longer skips the fleet.
    pub restarts_later: bool,
    /// This says why the rollout would skip the fleet for now.
    pub skipped: Option<&'static str>,
    /// This lists how the new configuration's objects differ from the old configuration's.
    pub diff: Vec<Change>,
    /// This lists the capacity and healing plugins, and the switches, that would change.
    pub swaps: Vec<Swap>,
    /// This lists the validation errors that the fleet has only under the new configuration.
    pub invalid: Vec<String>,
    /// This lists the plugin results that the guard would refuse.
    pub refused: Vec<String>,
    /// This lists the errors of the plugins that would fail.
    pub failed: Vec<String>,
    /// If this operator has never served the fleet, this lists the writes by which it would take the fleet over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takeover: Option<Vec<String>>,
    /// This says what would block the fleet after a takeover, and does not block it now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
    /// This lists the rules that the guard only warns of, because the fleet already runs with the values that break them.
    pub warnings: Vec<String>,
    /// These notes add anything else that a reader of the forecast should know.
    pub notes: Vec<String>,
}

/// Describes a plugin that replaces another plugin or another version of itself, or a switch that changes its value.
#[derive(Clone, Debug, Serialize)]
pub struct Swap {
    /// The setting that changes. It is `capacity` or `healing` for a plugin, and `automaticScaleIn` or `replaceDisksWithoutEvidence` for a
    /// switch.
    pub role: String,
    /// The plugin's name, or the switch's value, under the old configuration.
    pub from: String,
    /// The plugin's name, or the switch's value, under the new configuration.
    pub to: String,
}

/// Returns one forecast for each fleet, in the order of the rollout. This blocks the thread while plugins run.
pub fn forecast(
    now: Timestamp,
    fleets: &[Arc<CelldFleet>],
    namespaces: &Namespaces,
    old: &Catalog,
    new: &Catalog,
    options: &Options,
) -> Vec<Forecast> {
    let rules = &new.config.rollout;
    let wave_of = |fleet: &CelldFleet| rules.wave_of(namespaces.subject(&fleet.metadata));
    let mut ordered: Vec<_> = fleets.iter().collect();
    ordered.sort_by_key(|fleet| (wave_of(fleet), fleet.namespace(), fleet.name()));
    let forecast_fleet = |fleet: &Arc<CelldFleet>| {
        let mut state = FleetState::new(now, fleet.clone());
        let is_related_fleet =
            |other: &&Arc<CelldFleet>| other.namespace() == fleet.namespace() && is_related(other.name(), fleet.name());
        state.observed.related = fleets.iter().filter(is_related_fleet).cloned().collect();
        let [old, new] = [old, new].map(|catalog| catalog.select(namespaces.subject(&fleet.metadata)));
        assume_old_objects_are_live(&mut state.observed, &old, options);
        let mut forecast = Forecast {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
            wave: rules.wave_name(wave_of(fleet)).map(str::to_owned),
            swaps: swaps(&old, &new, options),
            ..Forecast::default()
        };
        if let Some(rendered) = forecast.evaluate(&state, &old, &new, options) {
            forecast.compare(&state.observed, &old, &new, &rendered, options);
        }
        forecast
    };
    ordered.into_iter().map(forecast_fleet).collect()
}

/// The guard looks in the live objects for the values that it only warns of, and the command does not read those. So if
/// the fleet has such values, the old rendering takes the place of its objects.
fn assume_old_objects_are_live(observed: &mut Observed, old: &Policies, options: &Options) {
    let Ok(rendered) = render(old, observed, options, false, &mut Recorder::disabled()) else { return };
    if rendered.warning.is_some() {
        let as_child = |(part, object)| Some((part, Arc::new(serde_json::from_value(object).ok()?)));
        observed.children = rendered.objects.into_iter().filter_map(as_child).collect();
    }
}

impl Forecast {
    /// Returns true if the fleet would be blocked or newly invalid, or if a plugin would fail or be refused by the
    /// guard.
    pub fn has_problems(&self) -> bool {
        self.blocked.is_some() || !(self.invalid.is_empty() && self.refused.is_empty() && self.failed.is_empty())
    }

    /// Calls the new plugins as a reconcile would. Returns the rendered objects, or `None` if the fleet would keep the
    /// objects that it has.
    fn evaluate(&mut self, state: &FleetState, old: &Policies, new: &Policies, options: &Options) -> Option<Rendered> {
        let results = celld_policy::evaluate(state, new, options, &mut Recorder::disabled());
        if !results.validation_errors.is_empty() {
            let old_errors = validate_stored_fleet(&state.observed, old, &mut Recorder::disabled()).errors;
            for error in &results.validation_errors {
                if old_errors
                    .iter()
                    .any(|old| old.key == error.key && old.field == error.field && old.params == error.params)
                {
                    self.notes.push(format!("it is invalid already: {error}"));
                } else {
                    self.invalid.push(error.to_string());
                }
            }
        }
        for (_, error) in &results.plugin_errors {
            match error {
                PolicyError::Refused { .. } => self.refused.push(error.to_string()),
                _ => self.failed.push(error.to_string()),
            }
        }
        let warning = results.rendered.as_ref().and_then(|rendered| rendered.warning.as_ref());
        self.warnings.extend(warning.map(ToString::to_string));
        results.rendered
    }

    /// Compares the new rendering with the fleet's present objects. A live fleet's status says which objects it has,
    /// and they need not be the old configuration's.
    fn compare(&mut self, observed: &Observed, old: &Policies, new: &Policies, rendered: &Rendered, options: &Options) {
        let fleet = &*observed.fleet;
        let stored = observed.rollout_status();
        let earlier = render(old, observed, options, false, &mut Recorder::disabled());
        let expected = earlier
            .as_ref()
            .ok()
            .map(|earlier| RenderDigests::of(fleet, old, options, earlier))
            .map(|digests| (digests.objects, digests.template));
        let recorded = stored.map(|status| (status.record.objects.clone(), status.record.template.clone()));
        let is_as_expected =
            expected.is_some() && recorded.as_ref().is_none_or(|recorded| Some(recorded) == expected.as_ref());
        let (objects, template) = recorded.or(expected).unwrap_or_default();
        let digests = RenderDigests::of(fleet, new, options, rendered);
        self.changes_objects = !digests.has_objects(&objects);
        if !self.changes_objects {
            return;
        }
        self.diff = earlier.as_ref().map(|earlier| changes_between(earlier, rendered)).unwrap_or_default();
        if !is_as_expected {
            let note = match earlier {
                Ok(_) => "its objects are not those of the old configuration under this version and these flags, so the diff is not the whole change".to_owned(),
                Err(error) => format!("there is no diff, because the old configuration does not render it: {error}"),
            };
            self.notes.push(note);
        }
        self.skipped = skipped(observed, &digests);
        let has_members = fleet.status.as_ref().is_none_or(|status| status.applied_replicas > 0);
        let would_restart = has_members && digests.template != template;
        self.restarts = would_restart && self.skipped.is_none();
        self.restarts_later = would_restart && self.skipped.is_some();
    }
}

/// Returns the reason why the rollout's own rules would skip the fleet, even if it had a slot.
fn skipped(observed: &Observed, digests: &RenderDigests) -> Option<&'static str> {
    let update = PendingUpdate {
        source: ChangeSource::Platform,
        is_ready: seems_ready(&observed.fleet),
        ..PendingUpdate::of(observed, digests)
    };
    let decision = update.decide(&RolloutPermit { is_slot_reserved: true, ..RolloutPermit::default() });
    match update.skip_reason(false)? {
        SkipReason::Paused => Some("paused"),
        SkipReason::Refused | SkipReason::Blocked | SkipReason::NotReady => {
            (decision == UpdateDecision::Wait).then_some("not ready")
        }
    }
}

/// Returns true if the fleet's status suggests that its members are Ready. The command does not read the workload. A
/// fleet that is blocked by a plugin or by validation counts as ready, because the new configuration may fix that.
fn seems_ready(fleet: &CelldFleet) -> bool {
    let Some(blocked) = fleet.status.as_ref().and_then(|status| status.condition(ConditionType::Blocked)) else {
        return true;
    };
    [
        FleetReason::Provisioned,
        FleetReason::Sleeping,
        FleetReason::CapacityUncertain,
        FleetReason::RolloutHalted,
        FleetReason::PolicyBlocked,
        FleetReason::InvalidConfiguration,
    ]
    .into_iter()
    .any(|reason| blocked.has_reason(reason))
}

fn swaps(old: &Policies, new: &Policies, options: &Options) -> Vec<Swap> {
    let pairs = [(Role::Capacity, &old.capacity, &new.capacity), (Role::Healing, &old.healing, &new.healing)];
    let changed = pairs.into_iter().filter(|(_, old, new)| old.identity != new.identity);
    let mut swaps: Vec<_> = changed
        .map(|(role, old, new)| Swap { role: role.to_string(), from: old.name.clone(), to: new.name.clone() })
        .collect();
    let mut compare_switch = |name: &str, from: bool, to: bool| {
        if from != to {
            swaps.push(Swap { role: name.to_owned(), from: from.to_string(), to: to.to_string() });
        }
    };
    compare_switch(
        "automaticScaleIn",
        old.automatic_scale_in.unwrap_or(options.automatic_scale_in),
        new.automatic_scale_in.unwrap_or(options.automatic_scale_in),
    );
    compare_switch(
        "replaceDisksWithoutEvidence",
        old.replace_disks_without_evidence,
        new.replace_disks_without_evidence,
    );
    swaps
}
