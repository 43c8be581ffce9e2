//! Keeps a configuration in force. This module watches the source, and puts each edit in force if it loads. Otherwise
//! it keeps the last good configuration. `acceptance.rs` has the rules.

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
