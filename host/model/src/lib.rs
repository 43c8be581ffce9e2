//! The data that a reconcile of one fleet works on: what is observed, what is kept between reconciles, and the actions
//! that a plan can ask for. Nothing here makes a request or calls a plugin.

pub mod additions;
pub mod difference;
pub mod facts;
pub mod reservation;
pub mod samples;

mod action;
mod capacity;
mod comparison;
mod fingerprint;
mod healing_annotation;
mod memory;
mod observed;
mod options;
mod outcome;
mod policy_error;
mod redaction;
mod rendered;
mod response;
mod rollout_permit;
mod scratch;
mod state;
mod step;
mod strategy;
mod timers;
mod violation;

pub use action::{Action, RepairKind, Target};
pub use capacity::{CapacityMemory, CapacityResult, CountDecision, SavedState};
pub use comparison::{Comparison, Drift, DryRun, placement_digest};
pub use fingerprint::Fingerprint;
pub use healing_annotation::{HealingAnnotation, NewChange};
pub use memory::{Memory, PodEvents, Replacement, WarningRead};
pub use observed::{Observed, Unavailable};
pub use options::Options;
pub use outcome::Outcome;
pub use policy_error::PolicyError;
pub use redaction::redact;
pub use rendered::{GuardWarning, Rendered, changes_between};
pub use response::{LiveObjects, Reservations, Response};
pub use rollout_permit::{PolicySource, RolloutPermit, WaitingFor};
pub use scratch::Scratch;
pub use state::FleetState;
pub use step::{Step, Stop, act};
pub use strategy::Strategy;
pub use timers::{Countdown, Timers};
pub use violation::{Rule, Violation, ensure};

/// The WIT records that capacity and healing plugins take and return.
pub mod wit {
    pub use celld_sandbox::{capacity, healing};
}
