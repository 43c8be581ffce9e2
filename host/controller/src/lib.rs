//! This crate is the running operator. It watches fleets, carries out their plans and writes their status. It decides
//! nothing.
//!
//! Start reading at `reconcile` in `fleet/reconcile.rs`. The modules are public if the preview controller or the
//! commands use them.

pub mod cache;
pub mod cluster;
pub mod triggers;
pub mod worker;

mod admission;
mod backoff;
mod clock;
mod config;
mod context;
mod coordinator;
mod crds;
mod error;
mod explanation_controller;
mod extension;
mod fleet;
mod health;
mod limiter;
mod metrics;
mod namespace_filter;
mod records;
mod releases;
mod sampler;
mod server;
mod settings;
mod shadows;
mod sources;
mod start;
mod webhook;

pub use crate::{
    admission::{Admission, Validation},
    clock::{MonotonicClock, system_clock},
    config::{ActiveConfig, ConfigSource},
    context::Context,
    error::StartError,
    extension::{Extension, StartExtension},
    metrics::describe_metrics,
    namespace_filter::NamespaceFilter,
    records::{LOG_TARGET, RecordSettings},
    settings::Settings,
    sources::ClusterSources,
    start::run,
    webhook::{CertificateMode, WebhookSettings},
};
