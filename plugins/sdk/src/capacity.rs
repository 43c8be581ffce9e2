//! The capacity role: from load to a count of members.

use celld_api::CelldFleet;
use serde::{Serialize, de::DeserializeOwned};

pub use self::wit::{Action, Coverage, Decision, Reading, Runtime, Sample, Signal, State, Usage, Verdict};
use crate::{
    Result, Timestamp,
    bindings::{Exported, capacity::exports::celld::policy::capacity as wit},
    call::{parse, parse_fleet, with_policy},
};

/// A rule for the size of a fleet.
pub trait CapacityPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Decides for one fleet.
    fn decide(&self, input: &Input) -> Result<Decision>;
}

/// What a decision is made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The fleet, with no status.
    pub fleet: CelldFleet,
    /// The operator's clock when the samples were complete.
    pub now: Timestamp,
    /// The count on the workload.
    pub applied: u32,
    /// One for each Pod, sorted by name.
    pub samples: Vec<Sample>,
    /// The plugin's outside signals.
    pub signals: Vec<Signal>,
    /// What this plugin last returned for this fleet.
    pub state: Option<State>,
    /// The latest change of count.
    pub last_action: Option<Action>,
    /// Whether something other than this policy has been in charge of the count since the last call.
    pub interrupted: bool,
    /// A JSON object with further facts, which `wit/capacity.wit` lists.
    pub extra: String,
}

impl Input {
    /// The earlier state, if there is one in this format and it can be read.
    pub fn state<T: DeserializeOwned>(&self, format: &str) -> Option<T> {
        let state = self.state.as_ref().filter(|state| state.format == format)?;
        parse("the state", &state.data).ok()
    }

    /// The further facts, if they can be read as this type.
    pub fn extra<T: DeserializeOwned>(&self) -> Option<T> {
        parse("the further facts", &self.extra).ok()
    }

    /// The value of a signal, unless it is unknown.
    pub fn signal(&self, name: &str) -> Option<Reading> {
        self.signals.iter().find(|signal| signal.name == name)?.reading.as_ref().ok().copied()
    }
}

impl Decision {
    /// A decision with no state and no counts to report.
    pub fn new(verdict: Verdict, reason: &str, message: &str) -> Self {
        let (reason, message) = (reason.to_owned(), message.to_owned());
        Self { verdict, reason, message, coverage: None, state: None, save: false, wake_at: None }
    }

    /// Another verdict in place of this one. The state stays, so a policy that was called keeps its windows.
    #[must_use]
    pub fn instead(self, verdict: Verdict, reason: &str, message: &str) -> Self {
        Self { verdict, reason: reason.to_owned(), message: message.to_owned(), ..self }
    }

    /// This decision, unless it would leave the fleet with fewer members than `floor`.
    #[must_use]
    pub fn at_least(self, floor: u32, input: &Input, reason: &str, message: &str) -> Self {
        let is_enough = match self.verdict {
            Verdict::Hold => input.applied >= floor,
            Verdict::Target(count) => count >= floor,
            Verdict::Advise(count) | Verdict::Uncertain(count) => count.min(input.applied) >= floor,
        };
        if is_enough { self } else { self.instead(Verdict::Target(floor), reason, message) }
    }

    /// Hands `state` to the next call.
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
