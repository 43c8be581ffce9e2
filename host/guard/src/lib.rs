//! The rules that a plugin's answer must obey before it is applied to the cluster. The built-in plugins must obey them
//! too.
//!
//! Every function here is pure, and depends only on the data in `celld-model`. So this crate can be audited alone.
//!
//! | Role | Entry point | It ensures |
//! |---|---|---|
//! | Render | [`check_render`] | The objects are the fleet's own, keep its disks, and differ from the built-in's only where allowed |
//! | Capacity | [`limit_count`] | The count moves by one bounded step, after its cooldown |
//! | Healing | [`check_repair`], [`check_disk_removal`] | A Pod or a disk is deleted only when no data can be lost |

mod allow_list;
mod at_risk;
mod capacity;
mod claims;
mod disks;
mod grant;
mod healing;
mod ownership;
mod parse;
mod peer_port;
mod pipeline;
mod repair_check;
mod reserved;
mod well_formed;
mod workload;

pub use at_risk::{Risk, at_risk};
pub use capacity::{Members, limit_count};
pub use grant::{Grant, InvalidGrant};
pub use healing::{FORCE_DELETE_AFTER, RepairApproval, check_disk_removal, check_repair, counts_down_time};
pub use parse::objects_of;
pub use pipeline::{Stage, check_render};
pub use well_formed::check_reason_and_state;
