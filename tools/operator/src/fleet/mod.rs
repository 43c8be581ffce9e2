//! The commands that work on live fleets.

pub mod evidence;
pub mod rebind;
pub mod status;

mod members;
mod previews;
