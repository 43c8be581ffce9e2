//! Lets a capacity policy and the policies that it calls each keep a state, although the operator stores only one.
//!
//! A single state is stored as it is. Several are stored as one state of the format [`COMBINED_FORMAT`], whose data is a list of
//! `[format, data]` pairs. The outermost policy's state comes first.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::value::RawValue;

use crate::{
    Result,
    capacity::{Decision, State},
};

const COMBINED_FORMAT: &str = "celld.states/1";

/// Returns the states that a stored state holds.
pub fn unpack(stored: Option<State>) -> Vec<State> {
    let Some(stored) = stored else { return Vec::new() };
    if stored.format != COMBINED_FORMAT {
        return vec![stored];
    }
    // As with any state that a policy cannot read, the policies then start afresh.
    let pairs: Vec<(String, &RawValue)> = serde_json::from_str(&stored.data).unwrap_or_default();
    pairs.into_iter().map(|(format, data)| State { format, data: data.get().to_owned() }).collect()
}

/// Returns the one state that holds these states. Of several with the same format, the first is kept.
pub fn pack(states: impl IntoIterator<Item = State>) -> Result<Option<State>> {
    let mut distinct: Vec<State> = Vec::new();
    for state in states {
        if distinct.iter().all(|earlier| earlier.format != state.format) {
            distinct.push(state);
        }
    }
    if distinct.len() < 2 {
        return Ok(distinct.pop());
    }
    let mut pairs = Vec::new();
    for State { format, data } in distinct {
        let data =
            RawValue::from_string(data).map_err(|_| format!("the state {format} is not JSON; use `remembering`"))?;
        pairs.push((format, data));
    }
    Ok(Some(State { format: COMBINED_FORMAT.to_owned(), data: serde_json::to_string(&pairs)? }))
}

/// The decisions that wrapped policies have made in one call. Clones of an input share the list.
#[derive(Clone, Debug, Default)]
pub struct InnerDecisions(Arc<Mutex<Vec<Decision>>>);

impl InnerDecisions {
    pub fn add(&self, decision: Decision) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(decision);
    }

    /// Returns the outermost policy's decision, with the states and the requests to save of the wrapped policies. One that
    /// was not called keeps its state from `previous`. A decision with no state forgets them all.
    pub fn merge_into(&self, mut decision: Decision, previous: &[State]) -> Result<Decision> {
        let inner_decisions = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if decision.state.is_none() {
            return Ok(decision);
        }
        let mut states = unpack(decision.state.take());
        for inner in inner_decisions {
            decision.save |= inner.save;
            states.extend(unpack(inner.state));
        }
        states.extend_from_slice(previous);
        Ok(Decision { state: pack(states)?, ..decision })
    }
}
