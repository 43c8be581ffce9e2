//! This state machine follows one fleet through one change of policy.
//!
//! | From | Input | To |
//! |---|---|---|
//! | `Current`, `Soaking`, `Rolling` | `ObjectsChanged` | `Rolling` |
//! | `Stalled`, `Recovering` | `ObjectsChanged` or `PluginsSwapped` | `Recovering` |
//! | `Current`, `Soaking` | `PluginsSwapped` | `Soaking` |
//! | `Rolling` | `PluginsSwapped` | `Rolling` |
//! | `Rolling`, `Stalled`, `Recovering` | `AllReady` | `Soaking` |
//! | `Rolling`, `Recovering` | `DeadlineMissed` | `Stalled` |
//! | `Soaking` | `SoakFailed` | `Rolling` |
//! | `Soaking` | `SoakEnded` | `Current` |
//!
//! A fleet that takes a slot stores `Rolling` before it writes any object, in `update.rs`. `Waiting` and `Skipped` are
//! not states of this machine. They describe a further change that the fleet has not taken. While the status shows one
//! of them, the phase can still be `Soaking`.

use celld_api::fleet::{RolloutState, RolloutStatus};

/// How far a fleet has come with the change that it has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// No change is under way.
    Current,
    /// The fleet has a slot, and not every member is Ready on the change yet.
    Rolling,
    /// Every member has been Ready, and later waves wait to see that this lasts.
    Soaking,
    /// The fleet has missed the deadline, and halts the rollout.
    Stalled,
    /// The fleet had stalled and has taken another change. It still halts the rollout.
    Recovering,
}

/// Names something that has happened to a fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The fleet has taken new objects without taking a new slot.
    ObjectsChanged,
    /// The fleet has taken a new capacity or healing plugin.
    PluginsSwapped,
    /// The change is written, every member is Ready, and the fleet has had its slot for the minimum time.
    AllReady,
    /// No member has turned Ready for `rollout.progressDeadline`.
    DeadlineMissed,
    /// A member has gone down, or a new plugin has failed.
    SoakFailed,
    /// The soak has passed, and the fleet is healthy.
    SoakEnded,
}

impl Phase {
    /// Reads the phase from `status.rollout`. A soaking fleet can show `Waiting` or `Skipped`, so a soak is recognized
    /// by `since` being set while the fleet has no slot.
    pub fn of(status: &RolloutStatus) -> Self {
        match status.state {
            RolloutState::Rolling => Self::Rolling,
            RolloutState::Stalled => Self::Stalled,
            RolloutState::Recovering => Self::Recovering,
            _ if status.since.is_some() => Self::Soaking,
            _ => Self::Current,
        }
    }

    /// Returns the phase that an input leads to, or `None` if the input means nothing in this phase.
    pub fn after(self, input: Input) -> Option<Self> {
        use Input::{AllReady, DeadlineMissed, ObjectsChanged, PluginsSwapped, SoakEnded, SoakFailed};
        use Phase::{Current, Recovering, Rolling, Soaking, Stalled};
        #[allow(clippy::match_same_arms, reason = "each arm is one row of the table")]
        match (self, input) {
            (Current | Soaking | Rolling, ObjectsChanged) => Some(Rolling),
            (Stalled | Recovering, ObjectsChanged | PluginsSwapped) => Some(Recovering),
            (Current | Soaking, PluginsSwapped) => Some(Soaking),
            (Rolling, PluginsSwapped) => Some(Rolling),
            (Rolling | Stalled | Recovering, AllReady) => Some(Soaking),
            (Rolling | Recovering, DeadlineMissed) => Some(Stalled),
            (Soaking, SoakFailed) => Some(Rolling),
            (Soaking, SoakEnded) => Some(Current),
            _ => None,
        }
    }

    /// Returns the value of `status.rollout.state` for this phase.
    pub fn state(self) -> RolloutState {
        match self {
            Self::Current => RolloutState::Current,
            Self::Rolling => RolloutState::Rolling,
            Self::Soaking => RolloutState::Soaking,
            Self::Stalled => RolloutState::Stalled,
            Self::Recovering => RolloutState::Recovering,
        }
    }

    pub fn holds_a_slot(self) -> bool {
        self.state().holds_a_slot()
    }
}

#[cfg(test)]
mod tests {
    use super::{Input::*, Phase::*};

    #[test]
    fn every_input_in_every_phase_follows_the_table() {
        let inputs = [ObjectsChanged, PluginsSwapped, AllReady, DeadlineMissed, SoakFailed, SoakEnded];
        for (phase, expected) in [
            (Current, [Some(Rolling), Some(Soaking), None, None, None, None]),
            (Rolling, [Some(Rolling), Some(Rolling), Some(Soaking), Some(Stalled), None, None]),
            (Soaking, [Some(Rolling), Some(Soaking), None, None, Some(Rolling), Some(Current)]),
            (Stalled, [Some(Recovering), Some(Recovering), Some(Soaking), None, None, None]),
            (Recovering, [Some(Recovering), Some(Recovering), Some(Soaking), Some(Stalled), None, None]),
        ] {
            assert_eq!(inputs.map(|input| phase.after(input)), expected, "{phase:?}");
        }
    }
}
