//! Keeps a configuration in force. It follows the source, puts each edit in force that loads, and keeps the last good one
//! otherwise. `acceptance.rs` has the rules.

mod acceptance;
mod active;
mod earlier;
mod events;
mod manager;
mod source;

pub use self::{
    active::ActiveConfig,
    earlier::EarlierInUse,
    manager::{ConfigManager, Promotion},
    source::ConfigSource,
};
