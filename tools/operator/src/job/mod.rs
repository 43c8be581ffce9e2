//! The commands that run one of celld's own commands in a Job, with the image, the identity and the store settings of a
//! fleet's members. They use the user's credentials, and the operator has no part in them.

pub mod check;
pub mod deploy;

mod folder;
mod manifests;
mod running;
mod target;
