//! From a snapshot of one fleet to what should be done about it. Nothing here reads or writes anything.
//!
//! A pass has two halves. [`consult`] asks the plugins and puts their answers to the guard. [`next`] then names
//! one [`Action`] at a time; the operator carries it out, notes the result in the [`Snapshot`] and asks again,
//! until what is left is a [`Report`]. The offline commands call [`validate`], [`render`] and [`ask`], as `consult` does.

pub mod facts;
pub mod forecast;
pub mod guard;
pub mod preview;
pub mod rebind;
pub mod record;
pub mod reservation;
pub mod rollout;
pub mod samples;
pub mod shadow;

mod action;
mod call;
mod capacity;
mod compare;
mod difference;
mod disks;
mod dry_run;
mod effect;
mod event;
mod healing;
mod options;
mod outcome;
mod plan;
mod render;
mod results;
mod routing;
mod seed;
mod snapshot;
mod status;
mod strategy;
mod validate;

pub use action::{Action, Target};
pub use call::{PolicyError, call};
pub use capacity::{CapacityMemory, CapacityRequest, CapacityResult, call_capacity};
pub use compare::{Comparison, Fingerprint};
pub use effect::Effect;
pub use event::{Event, Reporter};
pub use healing::call_healing;
pub use options::Options;
pub use plan::{Step, next};
pub use render::{Rendered, objects_of, render};
pub use results::{PolicyResults, evaluate};
pub use routing::leads_to_router;
pub use snapshot::{PodEvents, Replacement, Snapshot, Unavailable};
pub use status::{FleetGauges, Report};
pub use validate::{Finding, Request, fleets_to_compare_with, is_related, validate};
