//! Watches previews, carries out their plans, and answers for them in the webhooks.

mod cache;
mod extension;
mod requests;
mod worker;

pub use extension::start;
