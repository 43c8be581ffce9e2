//! Runs PromQL queries against Prometheus, or against a server with the same HTTP API.

mod client;
mod error;
mod reply;
mod server;

pub use client::Client;
pub use error::QueryError;
pub use reply::{Point, Series, read_range};
pub use server::Server;
