//! Calls shadow plugins with the inputs of a reconcile, and compares their answers with those of the active plugins. No
//! answer is applied.

use std::sync::Arc;

use celld_api::fleet::{ShadowState, ShadowStatus};
use celld_catalog::{Policies, config::Namespaces};
use celld_model::{CapacityMemory, FleetState, Options, PolicyError, changes_between, samples::Samples};
use celld_sandbox::{Role, capacity::Signal, healing::Verdict};

use crate::{
    capacity, evaluate::validate_stored_fleet, healing, record::Recorder, render::render, results::PolicyResults,
};

/// The state of one reconcile, with the results of the active plugins.
pub struct ShadowInput {
    /// The fleet's state when the active plugins were called.
    pub state: FleetState,
    /// The results of the active plugins.
    pub results: PolicyResults,
    /// The roles that have a shadow plugin.
    pub roles: Vec<Role>,
    /// The labels of the namespaces, by which the shadow plugins are selected.
    pub namespaces: Namespaces,
}

/// The data that a fleet's shadow plugins keep between runs. It is never stored in the cluster.
#[derive(Default)]
pub struct ShadowMemory {
    capacity: CapacityMemory,
    /// The latest comparison of the capacity plugins, which is reported until there are new samples.
    counts: Option<Comparison>,
}

type Comparison = (ShadowState, Option<String>);

impl ShadowMemory {
    /// Returns true if the shadow capacity plugin would be called for this input, and so needs its signals.
    pub fn has_new_samples(&self, input: &ShadowInput) -> bool {
        if !input.roles.contains(&Role::Capacity) {
            return false;
        }
        let samples = input.state.memory.samples.as_ref();
        samples.is_some_and(|samples| samples.has_load && Some(samples.at) != self.capacity.seen)
    }
}

impl ShadowInput {
    /// Calls the shadow plugins, and returns one result for each role. This blocks.
    pub fn run(
        &self,
        candidates: &Policies,
        signals: &[Signal],
        options: &Options,
        memory: &mut ShadowMemory,
    ) -> Vec<ShadowStatus> {
        let compare = |role: &Role| {
            let compared = match role {
                Role::Render => self.render(candidates, options),
                Role::Capacity => self.capacity(candidates, signals, options, memory),
                Role::Healing => self.healing(candidates, options),
                Role::Validation => self.validation(candidates),
            };
            let (state, message) = compared.unwrap_or_else(|error| (ShadowState::Failed, Some(error.to_string())));
            let mut names: Vec<_> =
                candidates.by_role().filter(|(own, _)| own == role).map(|(_, policy)| policy.name.as_str()).collect();
            // The first validation plugin is the built-in, which is not a shadow.
            if *role == Role::Validation && names.len() > 1 {
                names.remove(0);
            }
            let message = message.map(|message| celld_text::clean(&message, 2 * celld_text::MESSAGE_BYTES));
            ShadowStatus { role: role.to_string(), name: names.join(","), state, message }
        };
        self.roles.iter().map(compare).collect()
    }

    fn render(&self, candidates: &Policies, options: &Options) -> Result<Comparison, PolicyError> {
        let Some(active) = &self.results.rendered else { return Ok(idle("The fleet is not rendered")) };
        let shadow = render(
            candidates,
            &self.state.observed,
            options,
            self.state.observed.is_in_mesh_transition(),
            &mut Recorder::disabled(),
        )?;
        let fields: Vec<_> = changes_between(active, &shadow).into_iter().map(|change| change.field).collect();
        Ok(comparison((!fields.is_empty()).then(|| format!("It would change {}", fields.join(", ")))))
    }

    fn validation(&self, candidates: &Policies) -> Result<Comparison, PolicyError> {
        let validation = validate_stored_fleet(&self.state.observed, candidates, &mut Recorder::disabled());
        if let Some(error) = validation.plugin_errors.into_iter().next() {
            return Err(error);
        }
        Ok(comparison(match (validation.errors.first(), self.results.validation_errors.first()) {
            (Some(fault), None) => Some(format!("It would refuse the fleet: {fault}")),
            (None, Some(fault)) => Some(format!("It would accept the fleet, in spite of {fault}")),
            _ => None,
        }))
    }

    fn healing(&self, candidates: &Policies, options: &Options) -> Result<Comparison, PolicyError> {
        let Some((active, workload)) = self.results.healing.as_ref().zip(self.state.observed.workload()) else {
            return Ok(idle("The active healing plugin was not called, or gave no answer"));
        };
        let shadow = healing::evaluate(
            &candidates.healing,
            &self.state,
            &self.results,
            workload,
            options,
            &mut Recorder::disabled(),
        )?;
        let describe_verdict = |verdict| match verdict {
            Verdict::Nothing | Verdict::WaitUntil(_) => "do nothing".to_owned(),
            Verdict::ForceDelete(ordinal) => format!("force-delete member {ordinal}"),
            Verdict::Restart(ordinal) => format!("restart member {ordinal}"),
            Verdict::ReplaceDisk(ordinal) => format!("replace the disk of member {ordinal}"),
        };
        let own = describe_verdict(shadow.verdict);
        let other = describe_verdict(active.verdict);
        Ok(comparison(
            (own != other).then(|| format!("It would {own} ({}); the active plugin would {other}", shadow.reason)),
        ))
    }

    fn capacity(
        &self,
        candidates: &Policies,
        signals: &[Signal],
        options: &Options,
        memory: &mut ShadowMemory,
    ) -> Result<Comparison, PolicyError> {
        let active = &self.results.capacity;
        let own_signals = |seen: &Arc<Samples>| Arc::new(Samples { signals: signals.to_vec(), ..Samples::clone(seen) });
        let samples = self.state.memory.samples.as_ref().map(own_signals);
        let mut state = self.state.clone();
        state.memory.samples = samples;
        state.memory.capacity = memory.capacity.clone();
        memory.capacity =
            capacity::evaluate(&state, candidates, options, active.due.is_some(), &mut Recorder::disabled());
        if active.due.is_none() {
            memory.counts = None;
            return Ok(idle("No capacity policy is in charge of the fleet"));
        }
        let shadow = memory.capacity.latest.clone().transpose()?;
        if memory.capacity.is_fresh
            && let Some(shadow) = shadow
            && let Some(Ok(active)) = &active.latest
        {
            let own = shadow.decision.recommended;
            let other = active.decision.recommended;
            let reason = shadow.status.reason.unwrap_or_default();
            memory.counts = Some(comparison(
                (own != other).then(|| format!("It wants {own} members ({reason}); the active plugin wants {other}")),
            ));
        }
        Ok(memory.counts.clone().unwrap_or_else(|| idle("There has been no observation to compare on")))
    }
}

fn idle(why: &str) -> Comparison {
    (ShadowState::Idle, Some(why.to_owned()))
}

fn comparison(disagreement: Option<String>) -> Comparison {
    (if disagreement.is_some() { ShadowState::Disagrees } else { ShadowState::Agrees }, disagreement)
}
