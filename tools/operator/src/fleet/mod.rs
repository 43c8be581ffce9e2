//! The commands that work on live fleets.

pub mod evidence;
pub mod rebind;
pub mod rebind_claims;
pub mod release;
pub mod reservation_users;
pub mod status;

mod members;
mod previews;
