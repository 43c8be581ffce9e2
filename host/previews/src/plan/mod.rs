//! Decides what to do about one preview. Like the planner of fleets, it returns one action at a time and makes no
//! request.

mod action;
mod child;
mod ending;
mod lifetime;
mod order;
mod planner;
mod quotas;
mod readiness;
mod request;
mod sleep;
mod start;
mod state;
mod status;
mod validation;

pub use self::{
    action::{Action, PreviewEvent, Report},
    child::{manifest, new_fleet},
    order::next,
    quotas::Quotas,
    request::{is_over_quota, validation_request},
    state::{PreviewState, Refusal, RelatedObjects},
    validation::{ValidationResults, evaluate, missing_spec_fields},
};
