//! The capacity role, in which a plugin chooses the number of members from their load.

use celld_api::CelldFleet;
use serde::{Serialize, de::DeserializeOwned};

pub use self::wit::{Action, Coverage, Decision, Reading, Runtime, Sample, Signal, State, Usage, Verdict};
pub use crate::figures::{Figures, NodeLoad};
use crate::{
    Result, Timestamp,
    bindings::{Exported, capacity::exports::celld::policy::capacity as wit},
    call::{parse, parse_extra, parse_fleet, with_policy},
    states::{self, InnerDecisions},
    time,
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
    /// Holds the state that this plugin last returned for this fleet. Read it with [`Input::state()`].
    pub state: Option<State>,
    /// Describes the latest change in the number of members.
    pub last_action: Option<Action>,
    /// True if something other than this policy has controlled the number of members since the last call.
    pub interrupted: bool,
    /// Holds a JSON object with further facts, which `wit/capacity.wit` lists.
    pub extra: String,
    /// Holds the previous state of each wrapped policy.
    pub(crate) inner_states: Vec<State>,
    pub(crate) inner_decisions: InnerDecisions,
}

impl Input {
    /// Returns the state from the last call, if it has this format and can be parsed as a `T`.
    pub fn state<T: DeserializeOwned>(&self, format: &str) -> Option<T> {
        // A policy that clears the field `state` wants the wrapped policies to start afresh too.
        let states = states::unpack(Some(self.state.clone()?));
        let state = states.iter().chain(&self.inner_states).find(|state| state.format == format)?;
        parse("the state", &state.data).ok()
    }

    /// Passes the state of `decision` to the next call, even if the calling policy returns a decision with a state of
    /// its own. This is for a policy that other policies call, as the built-in is.
    pub fn preserve_state(&self, decision: &Decision) {
        self.inner_decisions.add(decision.clone());
    }

    /// Returns `now` as a time.
    pub fn time(&self) -> jiff::Timestamp {
        time::from_millis(self.now)
    }

    /// Parses the further facts, which `wit/capacity.wit` lists, as a `T`.
    pub fn read_extra<T: DeserializeOwned>(&self) -> Result<T> {
        parse_extra(&self.extra)
    }

    /// Returns what [`Input::read_extra`] returns, or `None` in place of an error.
    pub fn extra<T: DeserializeOwned>(&self) -> Option<T> {
        self.read_extra().ok()
    }

    /// Adds up one figure of `/state` over all members. Returns `None` unless every member reports the figure, because
    /// a partial sum would look like less load.
    ///
    /// ```
    /// # let input = celld_sdk::testing::capacity_input(celld_sdk::testing::fleet(serde_json::json!({})), &[100]);
    /// let sockets = input.total(|figures| figures.node_load.host_websockets);
    /// # assert_eq!(sockets, None);
    /// ```
    pub fn total(&self, figure: impl Fn(&Figures) -> Option<u64>) -> Option<u64> {
        let members = self.samples.iter().filter(|sample| sample.controlled);
        if members.clone().count() != self.applied as usize {
            return None;
        }
        let mut total = 0_u64;
        for member in members {
            let figures = member.runtime.as_ref().ok()?.figures().ok()?;
            total = total.saturating_add(figure(&figures)?);
        }
        Some(total)
    }

    /// Returns the reading of the signal with this name, unless the reading is unknown.
    pub fn signal(&self, name: &str) -> Option<Reading> {
        self.signals.iter().find(|signal| signal.name == name)?.reading.as_ref().ok().copied()
    }
}

impl Runtime {
    /// Returns the figures in the member's reply.
    pub fn figures(&self) -> Result<Figures> {
        parse("the member's /state", &self.state)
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

    /// Passes `state` to the next call. A state of another format that the decision has, such as the built-in's, is
    /// passed on too. Without [`Decision::saved`], the state may be lost when the operator restarts.
    pub fn remembering(mut self, format: &str, state: &impl Serialize) -> Result<Self> {
        let own = State { format: format.to_owned(), data: serde_json::to_string(state)? };
        let others = states::unpack(self.state.take());
        Ok(Self { state: states::pack([own].into_iter().chain(others))?, ..self })
    }

    /// Asks the operator to store the state in the cluster, which it does at most once a minute.
    #[must_use]
    pub fn saved(self) -> Self {
        Self { save: true, ..self }
    }

    /// Asks for a call at this time, besides the calls at the fleet's interval. Of several times, the earliest counts.
    #[must_use]
    pub fn wake_at(self, time: jiff::Timestamp) -> Self {
        let asked = time.as_millisecond();
        Self { wake_at: Some(self.wake_at.map_or(asked, |other| other.min(asked))), ..self }
    }
}

/// Calls a policy with its own state in `input.state`, and returns its decision with the wrapped policies' states added.
pub(crate) fn call(policy: &impl CapacityPolicy, mut input: Input) -> Result<Decision> {
    let mut states = states::unpack(input.state.take()).into_iter();
    input.state = states.next();
    input.inner_states = states.collect();
    input.inner_decisions = InnerDecisions::default();
    let decision = policy.decide(&input)?;
    // A wrapped policy that is not called would never learn of the interruption.
    let previous = if input.interrupted { &[] } else { input.inner_states.as_slice() };
    input.inner_decisions.merge_into(decision, previous)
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
            let input = Input {
                fleet,
                now,
                applied,
                samples,
                signals,
                state,
                last_action,
                interrupted,
                extra,
                inner_states: Vec::new(),
                inner_decisions: InnerDecisions::default(),
            };
            call(&policy, input)
        })
    }
}
