//! What a new configuration would do to each fleet.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{ConditionType, FleetReason},
};
use celld_catalog::{Catalog, Policies};
use celld_model::{
    FleetState, Observed, Options, PolicyError, Rendered, RolloutPermit, changes_between, difference::Change,
};
use celld_planner::rollout::{PendingUpdate, SkipReason, UpdateDecision};
use celld_policy::{ChangeSource, RenderRevision, is_related, record::Recorder, render, validate_stored_fleet};
use celld_sandbox::Role;
use jiff::Timestamp;
use serde::Serialize;

/// What would happen to one fleet.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its wave, if there are waves.
    pub wave: Option<String>,
    /// Whether any of its objects would change.
    pub changes_objects: bool,
    /// Whether its members would restart in this rollout.
    pub restarts: bool,
    /// Whether they would once it is no longer passed over.
    pub restarts_later: bool,
    /// Why the rollout would pass it over for now.
    pub skipped: Option<&'static str>,
    /// How the new configuration's objects differ from the old one's.
    pub diff: Vec<Change>,
    /// The capacity and healing plugins that would be swapped.
    pub swaps: Vec<Swap>,
    /// The validation errors that it would newly have.
    pub invalid: Vec<String>,
    /// What the guard would refuse.
    pub refused: Vec<String>,
    /// The plugins that would fail.
    pub failed: Vec<String>,
    /// For a fleet that this operator has never served: the writes by which it would take it over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub takeover: Option<Vec<String>>,
    /// What would block it after that, and does not now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
    /// What else bears on the forecast.
    pub notes: Vec<String>,
}

/// One plugin in place of another, or of another version of itself.
#[derive(Clone, Debug, Serialize)]
pub struct Swap {
    /// capacity or healing; or automaticScaleIn or replaceDisksWithoutEvidence, with the switch's values.
    pub role: String,
    /// What serves the fleet now.
    pub from: String,
    /// What would.
    pub to: String,
}

/// One forecast for each fleet, in the order of the rollout. This blocks.
pub fn forecast(
    now: Timestamp,
    fleets: &[Arc<CelldFleet>],
    [old, new]: [&Catalog; 2],
    options: &Options,
) -> Vec<Forecast> {
    let rules = &new.config.rollout;
    let mut ordered: Vec<_> = fleets.iter().collect();
    ordered.sort_by_key(|fleet| (rules.wave_of(fleet), fleet.namespace(), fleet.name()));
    let one = |fleet: &Arc<CelldFleet>| {
        let mut state = FleetState::new(now, fleet.clone());
        let is_near =
            |other: &&Arc<CelldFleet>| other.namespace() == fleet.namespace() && is_related(other.name(), fleet.name());
        state.observed.related = fleets.iter().filter(is_near).cloned().collect();
        let [old, new] = [old, new].map(|catalog| catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref()));
        let mut forecast = Forecast {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
            wave: rules.wave_name(rules.wave_of(fleet)).map(str::to_owned),
            swaps: swaps(&old, &new, options),
            ..Forecast::default()
        };
        if let Some(rendered) = forecast.evaluate(&state, &old, &new, options) {
            forecast.compare(&state.observed, [&old, &new], &rendered, options);
        }
        forecast
    };
    ordered.into_iter().map(one).collect()
}

impl Forecast {
    /// Whether anything stands against the configuration.
    pub fn has_problems(&self) -> bool {
        self.blocked.is_some() || !(self.invalid.is_empty() && self.refused.is_empty() && self.failed.is_empty())
    }

    /// Calls the new plugins as a reconcile would. Gives their objects, unless the fleet would keep those that it has.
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
        results.rendered
    }

    /// A live fleet's status says which objects it has, and they need not be the old configuration's.
    fn compare(&mut self, observed: &Observed, [old, new]: [&Policies; 2], rendered: &Rendered, options: &Options) {
        let (fleet, stored) = (&*observed.fleet, observed.rollout_status());
        let earlier = render(old, fleet, options, false, &mut Recorder::disabled());
        let expected = earlier
            .as_ref()
            .ok()
            .map(|earlier| RenderRevision::of(fleet, old, options, earlier))
            .map(|revision| (revision.objects, revision.template));
        let recorded = stored.map(|status| (status.record.objects.clone(), status.record.template.clone()));
        let is_as_expected =
            expected.is_some() && recorded.as_ref().is_none_or(|recorded| Some(recorded) == expected.as_ref());
        let ((objects, template), revision) =
            (recorded.or(expected).unwrap_or_default(), RenderRevision::of(fleet, new, options, rendered));
        self.changes_objects = revision.objects != objects;
        if !self.changes_objects {
            return;
        }
        self.diff = earlier.as_ref().map(|earlier| changes_between(earlier, rendered)).unwrap_or_default();
        if !is_as_expected {
            self.notes.push(earlier.map_or_else(
                |error| format!("there is no diff, as the old configuration does not render it: {error}"),
                |_| "its objects are not those of the old configuration under this version and these flags, so the diff is not the whole change".to_owned(),
            ));
        }
        self.skipped = skipped(observed, &revision);
        let has_members = fleet.status.as_ref().is_none_or(|status| status.applied_replicas > 0);
        let would_restart = has_members && revision.template != template;
        (self.restarts, self.restarts_later) =
            (would_restart && self.skipped.is_none(), would_restart && self.skipped.is_some());
    }
}

/// Asks the rollout's own rules whether the fleet would take the change when its turn comes. If not, says why.
fn skipped(observed: &Observed, revision: &RenderRevision) -> Option<&'static str> {
    let update = PendingUpdate {
        source: ChangeSource::Platform,
        is_ready: seems_ready(&observed.fleet),
        ..PendingUpdate::of(observed, revision)
    };
    let decision = update.decide(&RolloutPermit { has_slot: true, ..RolloutPermit::default() });
    match update.skip_reason(false)? {
        SkipReason::Paused => Some("paused"),
        SkipReason::Blocked | SkipReason::NotReady => (decision == UpdateDecision::Wait).then_some("not ready"),
    }
}

/// The command does not read the workload, so it goes by the fleet's status. A fleet that is blocked by a plugin or by
/// validation counts as ready, because the new configuration may be what mends that.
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
    let swaps =
        changed.map(|(role, old, new)| Swap { role: role.to_string(), from: old.name.clone(), to: new.name.clone() });
    let [from, to] =
        [old, new].map(|policies| policies.automatic_scale_in.unwrap_or(options.automatic_scale_in).to_string());
    let mut swaps: Vec<_> =
        swaps.chain((from != to).then(|| Swap { role: "automaticScaleIn".to_owned(), from, to })).collect();
    let [from, to] = [old, new].map(|policies| policies.replace_disks_without_evidence.to_string());
    swaps.extend((from != to).then(|| Swap { role: "replaceDisksWithoutEvidence".to_owned(), from, to }));
    swaps
}
