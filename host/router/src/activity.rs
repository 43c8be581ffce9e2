//! Keeps `status.lastActivity` current while a preview is in use. That one field keeps it awake, and wakes it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use celld_api::{CelldPreview, Time};
use jiff::{SignedDuration, Timestamp};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::sync::{Mutex, watch};

use crate::directory::Directory;

const TICK: Duration = Duration::from_secs(1);
/// An API server that is down delays a request by no more than this, and only once in that time again.
const WRITE_TIME: Duration = Duration::from_secs(2);
const LONGEST_GAP_SECONDS: i64 = 60;

#[derive(Clone)]
pub struct Activity {
    api: Api<CelldPreview>,
    directory: watch::Receiver<Option<Arc<Directory>>>,
    /// By the preview's UID.
    reporters: Arc<parking_lot::Mutex<HashMap<String, Arc<ActivityReporter>>>>,
}

/// A preview counts as in use for as long as a request or a WebSocket holds its pulse.
pub struct ActivityReporter {
    api: Api<CelldPreview>,
    last: Mutex<LastWrite>,
}

#[derive(Default)]
struct LastWrite {
    reply: Option<Arc<CelldPreview>>,
    failed_at: Option<Instant>,
}

impl Activity {
    pub fn new(client: Client, namespace: &str, directory: watch::Receiver<Option<Arc<Directory>>>) -> Self {
        Self { api: Api::namespaced(client, namespace), directory, reporters: Arc::default() }
    }

    pub fn reporter(&self, preview: &CelldPreview) -> Arc<ActivityReporter> {
        let start = || {
            let reporter = Arc::new(ActivityReporter { api: self.api.clone(), last: Mutex::default() });
            tokio::spawn(self.clone().report_while_in_use(
                preview.name().to_owned(),
                preview.uid().to_owned(),
                reporter.clone(),
            ));
            reporter
        };
        self.reporters.lock().entry(preview.uid().to_owned()).or_insert_with(start).clone()
    }

    /// It ends with a report that is later than the last use, so a preview never sleeps early.
    async fn report_while_in_use(self, name: String, uid: String, reporter: Arc<ActivityReporter>) {
        loop {
            tokio::time::sleep(TICK).await;
            let preview = self.directory.borrow().as_ref().and_then(|directory| directory.previews.get(&name).cloned());
            let is_reported = match preview.filter(|preview| preview.uid() == uid) {
                Some(preview) if is_due(&preview) => {
                    reporter.report(preview).await;
                    true
                }
                other => other.is_none(),
            };
            let mut reporters = self.reporters.lock();
            // The table holds one, and this task another.
            if is_reported && Arc::strong_count(&reporter) == 2 {
                return drop(reporters.remove(&uid));
            }
        }
    }
}

impl ActivityReporter {
    /// Reports a request if that is due, and gives the newest version of the preview that is known.
    pub async fn report(&self, cached: Arc<CelldPreview>) -> Arc<CelldPreview> {
        if !is_due(&cached) {
            return cached;
        }
        let mut last = self.last.lock().await;
        let version = |preview: &CelldPreview| preview.metadata.resource_version.as_ref()?.parse::<u128>().ok();
        let newest = last.reply.clone().filter(|reply| version(reply) > version(&cached)).unwrap_or(cached);
        if !is_due(&newest) || last.failed_at.is_some_and(|at| at.elapsed() < 5 * WRITE_TIME) {
            return newest;
        }
        // The operator's clock may be ahead of this one.
        let at = slept_at(&newest).unwrap_or_default().max(Timestamp::now());
        let (change, params) =
            (Patch::Merge(json!({"status": {"lastActivity": Time::from(at)}})), PatchParams::default());
        let written = tokio::time::timeout(WRITE_TIME, self.api.patch_status(newest.name(), &params, &change)).await;
        match written
            .map_err(|_| "it took too long".to_owned())
            .and_then(|reply| reply.map_err(|error| error.to_string()))
        {
            Ok(reply) => last.reply.insert(Arc::new(reply)).clone(),
            Err(cause) => {
                tracing::warn!(preview = newest.name(), "cannot report a request: {cause}");
                last.failed_at = Some(Instant::now());
                newest
            }
        }
    }
}

pub fn slept_at(preview: &CelldPreview) -> Option<Timestamp> {
    preview.status.as_ref()?.slept_at.map(Time::timestamp)
}

/// A preview whose last report is younger than a quarter of its idle time cannot be falling asleep.
fn is_due(preview: &CelldPreview) -> bool {
    let status = preview.status.as_ref();
    let idle = status.and_then(|status| status.sleep_after_idle_seconds);
    let gap =
        SignedDuration::from_secs(idle.map_or(LONGEST_GAP_SECONDS, |idle| (idle / 4).clamp(1, LONGEST_GAP_SECONDS)));
    let last = status.and_then(|status| status.last_activity).map(Time::timestamp);
    last.is_none_or(|last| Timestamp::now().duration_since(last) >= gap || Some(last) < slept_at(preview))
}
