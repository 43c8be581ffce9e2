//! The capacity role: who chooses a fleet's count, and the call of the capacity plugin.

mod control;
mod evaluate;
mod history;
mod request;

pub use self::{
    control::{ReplicaControl, ReplicaSource, active_policy},
    evaluate::evaluate,
    history::{CapacityHistory, StoredHistory},
    request::{CapacityRequest, call_capacity},
};
