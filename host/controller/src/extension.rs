//! Lets the preview controller run in the operator's process, without this crate depending on it.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::{
    admission::{Admission, Validation},
    context::Context,
};

/// Starts the watches of an extension. Every replica calls this, since every replica serves the webhooks.
pub type StartExtension = fn(Arc<Context>) -> Arc<dyn Extension>;

/// An extension is a controller for further kinds. It shares the operator's Lease, caches, plugins and webhooks.
pub trait Extension: Send + Sync {
    /// Starts to reconcile. This is called once, when this process has become the leader.
    fn start_reconciling(self: Arc<Self>);

    /// Returns what the validation plugins must check for an object that is not a fleet, or `None` if there is nothing
    /// to check.
    fn validation<'a>(&'a self, admission: &'a Admission) -> BoxFuture<'a, serde_json::Result<Option<Validation>>>;

    /// Returns the fields that the mutating webhook adds to an object's spec, each with its value.
    fn spec_defaults<'a>(&'a self, admission: &'a Admission) -> BoxFuture<'a, Vec<(&'static str, Value)>>;
}
