//! Keeps a configuration active. This module watches the source, and activates each edit that is accepted. After a
//! rejection, the last accepted configuration stays active. An accepted configuration can have plugins that failed to
//! load. `acceptance.rs` has the rules.

mod acceptance;
mod active;
mod earlier;
mod events;
mod manager;
mod report;
mod source;

pub use self::{
    active::ActiveConfig,
    earlier::EarlierInUse,
    manager::{ConfigManager, Promotion},
    source::ConfigSource,
};
