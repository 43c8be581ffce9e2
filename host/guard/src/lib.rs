//! The rules that a plugin's answer must obey before it is applied to the cluster. The built-in plugins must obey them
//! too.
//!
//! Every function here is pure. It depends only on the data in `celld-model`, the API types and the field paths of
//! `celld-manifest`, so this crate can be audited without the controller.
//!
//! | Role | Entry point | It ensures |
//! |---|---|---|
//! | Render | [`check_render`] | The objects are the fleet's own, keep its disks, and differ from the built-in's only where allowed |
//! | Render | [`check_spec`] | The spec sets nothing reserved on the Pods, and has no egress that lacks consent |
//! | Capacity | [`limit_count`] | The count moves by one bounded step, after its cooldown |
//! | Healing | [`check_repair`], [`check_disk_removal`] | A Pod or a disk is deleted only under the rules in `healing.rs`, `claims.rs` and `disks.rs` |
//!
//! The healing rules are not a proof that no data is lost. They assume that no write depends on one disk alone once the
//! other members have been Ready for five minutes, and they allow a force-delete of a Pod that is two minutes past its
//! `deletionTimestamp`.

mod allow_list;
mod at_risk;
mod capacity;
mod claims;
mod disks;
mod faults;
mod fields;
mod grant;
mod healing;
mod ownership;
mod parse;
mod peer_port;
mod pipeline;
mod repair_check;
mod reserved;
mod spec;
mod stage;
mod well_formed;
mod workload;

pub use at_risk::{Risk, at_risk};
pub use capacity::{Members, limit_count};
pub use fields::UnknownField;
pub use grant::{Grant, InvalidGrant};
pub use healing::{FORCE_DELETE_AFTER, RepairApproval, check_disk_removal, check_repair, does_downtime_count};
pub use parse::objects_of;
pub use pipeline::check_render;
pub use reserved::can_be_inherited;
pub use spec::{AllowedEgress, Destination, RESERVED_VALUE, SpecFault, check_spec};
pub use stage::{InUse, Stage};
pub use well_formed::check_reason_and_state;
