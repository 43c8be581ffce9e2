//! Each module here is a step of a plan. `order.rs` says in which order they run.

pub mod at_risk;
pub mod children;
pub mod count;
pub mod deletion;
pub mod expansion;
pub mod full_stop;
pub mod gates;
pub mod kept_members;
pub mod mesh;
pub mod name_label;
pub mod network_policy;
pub mod preflight;
pub mod repair;
pub mod replacement;
pub mod roll;
pub mod routing;
pub mod scale;
pub mod seed;
pub mod storage;
pub mod unready;
