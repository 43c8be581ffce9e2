//! One task for each fleet and each preview, and the pace at which they try again.

pub(crate) mod fleet;

mod queue;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::cluster;

/// Validation plugins see the time, so even a quiet object is looked at now and then. It costs no request.
const IDLE: Duration = Duration::from_mins(5);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_mins(1);
/// Several times what a fleet of a hundred members needs.
pub const MAX_ACTIONS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the decision was cut short: {0}")]
    Panicked(#[from] tokio::task::JoinError),
    #[error("the plan did not settle within {MAX_ACTIONS} actions; something undoes the operator's writes")]
    NotConverged,
}

/// Holds the last wait after a failure.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// How long to wait for a bell after a pass, which gives the time that it wants another at.
    pub fn pause(&mut self, result: Result<Option<Timestamp>, Error>) -> Duration {
        let error = match result {
            Ok(wake_at) => {
                self.0 = Duration::ZERO;
                return wake_at
                    .map_or(IDLE, |at| IDLE.min(at.duration_since(Timestamp::now()).try_into().unwrap_or_default()));
            }
            Err(error) => error,
        };
        self.0 = (self.0 * 2).clamp(FIRST_RETRY, LAST_RETRY);
        if matches!(error, Error::Cluster(cluster::Error::Stale)) {
            tracing::debug!("{error}");
        } else {
            tracing::warn!("{error}; trying again in {:?}", self.0);
        }
        self.0
    }
}

/// Versions of one object are numbers that only rise. If they ever are not numbers, the cache's copy stands.
pub fn keep_newer<T>(cached: Option<&mut Arc<T>>, written: Option<&Arc<T>>, metadata: fn(&T) -> &ObjectMeta) {
    let version = |object: &T| metadata(object).resource_version.as_ref()?.parse::<u128>().ok();
    if let (Some(cached), Some(written)) = (cached, written)
        && metadata(cached).uid == metadata(written).uid
        && version(cached).zip(version(written)).is_some_and(|(cached, written)| written > cached)
    {
        *cached = written.clone();
    }
}
