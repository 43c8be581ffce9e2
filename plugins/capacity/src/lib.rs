//! The built-in capacity policy. It grows a fleet while any member is hot (at or above a high threshold, or under
//! pressure), and shrinks the fleet while all members are quiet (below the low thresholds).

mod history;
mod inherited;
mod observation;
mod review;
mod rules;
mod scale_in;

use celld_sdk::{
    Result,
    capacity::{CapacityPolicy, Decision, Input},
};
use serde::Deserialize;

use crate::history::History;

/// The name and version of the format in which the built-in policy saves its state.
pub const STATE_FORMAT: &str = "celld.capacity/1";

/// The built-in policy. It has no settings; `spec.capacity` holds its parameters.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Builtin {}

impl CapacityPolicy for Builtin {
    fn decide(&self, input: &Input) -> Result<Decision> {
        let policy = input.fleet.spec.capacity.as_ref().ok_or("the fleet has no spec.capacity")?;
        let mut history: History = input.state(STATE_FORMAT).unwrap_or_default();
        let before = history.durable_state();
        inherited::adopt(&mut history, input);
        let decision = rules::decide(&mut history, policy, input);
        let save = history.durable_state() != before;
        let decision = Decision { save, ..decision }.remembering(STATE_FORMAT, &history)?;
        input.preserve_state(&decision);
        Ok(decision)
    }
}
