//! The capacity role, in which a plugin chooses the number of members from their load.

use celld_api::CelldFleet;
use serde::{Serialize, de::DeserializeOwned};

pub use self::wit::{Action, Coverage, Decision, Reading, Runtime, Sample, Signal, State, Usage, Verdict};
use crate::{
    Result, Timestamp,
    bindings::{Exported, capacity::exports::celld::policy::capacity as wit},
    call::{parse, parse_fleet, with_policy},
};

/// A capacity policy decides how many members a fleet should have.
pub trait CapacityPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the decision for one fleet.
    fn decide(&self, input: &Input) -> Result<Decision>;
}

/// Holds the facts that a capacity policy decides from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// Holds the fleet, without its status.
    pub fleet: CelldFleet,
    /// Holds the operator's time when the samples were complete.
    pub now: Timestamp,
    /// Holds the workload's replica count.
    pub applied: u32,
    /// Holds one sample for each Pod, sorted by name.
    pub samples: Vec<Sample>,
    /// Holds the results of the Prometheus queries that are configured for the plugin.
    pub signals: Vec<Signal>,
    /// Holds the state that this plugin last returned for this fleet.
    pub state: Option<State>,
    /// Describes the latest change in the number of members.
    pub last_action: Option<Action>,
    /// True if something other than this policy has controlled the number of members since the last call.
    pub interrupted: bool,
    /// Holds a JSON object with further facts, which `wit/capacity.wit` lists.
    pub extra: String,
}

impl Input {
    /// Returns the state from the last call, if it has this format and can be parsed as a `T`.
    pub fn state<T: DeserializeOwned>(&self, format: &str) -> Option<T> {
        let state = self.state.as_ref().filter(|state| state.format == format)?;
        parse("the state", &state.data).ok()
    }

    /// Returns the field `extra`, if it can be parsed as a `T`.
    pub fn extra<T: DeserializeOwned>(&self) -> Option<T> {
        parse("the further facts", &self.extra).ok()
    }

    /// Returns the reading of the signal with this name, unless the reading is unknown.
    pub fn signal(&self, name: &str) -> Option<Reading> {
        self.signals.iter().find(|signal| signal.name == name)?.reading.as_ref().ok().copied()
    }
}

impl Decision {
    /// Creates a decision that has no state and no coverage counts.
    pub fn new(verdict: Verdict, reason: &str, message: &str) -> Self {
        let reason = reason.to_owned();
        let message = message.to_owned();
        Self { verdict, reason, message, coverage: None, state: None, save: false, wake_at: None }
    }

    /// Replaces the verdict and its explanation. The state stays, so a wrapped policy keeps its history.
    #[must_use]
    pub fn instead(self, verdict: Verdict, reason: &str, message: &str) -> Self {
        Self { verdict, reason: reason.to_owned(), message: message.to_owned(), ..self }
    }

    /// Returns this decision, or a target of `floor` if the decision would leave the fleet with fewer members.
    #[must_use]
    pub fn at_least(self, floor: u32, input: &Input, reason: &str, message: &str) -> Self {
        let is_enough = match self.verdict {
            Verdict::Hold => input.applied >= floor,
            Verdict::Target(count) => count >= floor,
            Verdict::Advise(count) | Verdict::Uncertain(count) => count.min(input.applied) >= floor,
        };
        if is_enough { self } else { self.instead(Verdict::Target(floor), reason, message) }
    }

    /// Passes `state` to the next call. It replaces any state that the decision has, including a wrapped policy's. It
    /// does not set `save`, so the state may be lost when the operator restarts.
    pub fn remembering(self, format: &str, state: &impl Serialize) -> Result<Self> {
        Ok(Self { state: Some(State { format: format.to_owned(), data: serde_json::to_string(state)? }), ..self })
    }
}

/// Exports a [`CapacityPolicy`] from the component.
#[macro_export]
macro_rules! export_capacity {
    ($policy:ty) => {
        $crate::export_world!(capacity, export_capacity_world, $policy);
    };
}

impl<P: CapacityPolicy> wit::Guest for Exported<P> {
    fn check_settings(settings: String) -> std::result::Result<(), String> {
        with_policy(&settings, |policy: P| policy.check())
    }

    fn decide(input: wit::Input) -> std::result::Result<Decision, String> {
        let wit::Input { settings, fleet, now, applied, samples, signals, state, last_action, interrupted, extra } =
            input;
        with_policy(&settings, |policy: P| {
            let fleet = parse_fleet(&fleet)?;
            policy.decide(&Input { fleet, now, applied, samples, signals, state, last_action, interrupted, extra })
        })
    }
}
