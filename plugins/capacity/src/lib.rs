//! The built-in capacity policy: grows a fleet while any member is hot, and shrinks it while all are quiet.

mod history;
mod inherited;
mod observation;
mod review;
mod rules;
mod survivors;

use celld_sdk::{
    Result,
    capacity::{CapacityPolicy, Decision, Input},
};
use serde::Deserialize;

use crate::history::History;

/// The layout of the state that the built-in keeps.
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
        let lasting = history.lasting();
        inherited::adopt(&mut history, input);
        let decision = rules::decide(&mut history, policy, input);
        let save = history.lasting() != lasting;
        Decision { save, ..decision }.remembering(STATE_FORMAT, &history)
    }
}
