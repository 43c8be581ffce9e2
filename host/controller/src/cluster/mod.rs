//! Sends the requests of reconciles to the API server.

pub mod objects;

mod client;
mod error;
mod explanations;
mod lease;
mod params;
mod perform;
mod pods;
mod reader;
mod reporter;
mod saved;
mod writer;

pub use self::{
    client::Cluster,
    error::{Error, with_timeout},
    params::{delete, patch, post},
};
