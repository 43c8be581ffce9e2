//! From a snapshot of one fleet to what should be done about it. Nothing here reads or writes anything.
//!
//! A pass has two halves. [`consult`] asks the plugins and puts their answers to the guard. [`next`] then names
//! one [`Action`] at a time; the operator carries it out, notes the result in the [`Snapshot`] and asks again,
//! until what is left is a [`Report`]. The offline commands call [`validate`], [`render`] and [`ask`], as `consult` does.

pub mod facts;
pub mod forecast;
pub mod guard;
pub mod observation;
pub mod preview;
pub mod rebind;
pub mod record;
pub mod reservation;
pub mod rollout;
pub mod shadow;

mod action;
mod advice;
mod call;
mod capacity;
mod compare;
mod difference;
mod disks;
mod effect;
mod event;
mod healing;
mod options;
mod outcome;
mod plan;
mod rehearsal;
mod render;
mod routing;
mod seed;
mod snapshot;
mod status;
mod strategy;
mod validate;

pub use action::{Action, Subject};
pub use advice::{Advice, consult};
pub use call::{PolicyError, call};
pub use capacity::{Answer, CapacityMemory, Question, ask};
pub use compare::{Comparison, Fingerprint};
pub use effect::Effect;
pub use event::{Event, Reporter};
pub use healing::judge;
pub use options::Options;
pub use plan::{Step, next};
pub use render::{Rendered, objects_of, render};
pub use routing::leads_to_router;
pub use snapshot::{PodEvents, Replacement, Snapshot, Unavailable};
pub use status::{Report, Vitals};
pub use validate::{Finding, Request, bearing_on, is_related, validate};
