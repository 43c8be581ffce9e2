//! Watches previews, carries out their plans, and handles their admission requests.

mod cache;
mod extension;
mod requests;
mod worker;

pub use extension::start;
