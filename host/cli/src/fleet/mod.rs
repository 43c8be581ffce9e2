//! The commands that look at live fleets. They only read.

pub mod evidence;
pub mod status;

mod members;
