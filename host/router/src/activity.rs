//! Keeps `status.lastActivity` current while a preview is in use. That field alone keeps a preview awake, and wakes a
//! sleeping one.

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

use crate::routing_table::RoutingTable;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// If the API server is down, a request is delayed by at most this time. After a failure, no write is tried for five
/// times as long.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPORT_INTERVAL_SECONDS: i64 = 60;

#[derive(Clone)]
pub struct Activity {
    api: Api<CelldPreview>,
    table: watch::Receiver<Option<Arc<RoutingTable>>>,
    /// The reporter of each preview that is in use, by the preview's UID.
    reporters: Arc<parking_lot::Mutex<HashMap<String, Arc<ActivityReporter>>>>,
}

/// Reports one preview's activity. The preview counts as in use while a request or a WebSocket holds its reporter.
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
    pub fn new(client: Client, namespace: &str, table: watch::Receiver<Option<Arc<RoutingTable>>>) -> Self {
        Self { api: Api::namespaced(client, namespace), table, reporters: Arc::default() }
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

    /// Reports activity until nothing holds the reporter. The last report is later than the last use, so a preview
    /// never sleeps early.
    async fn report_while_in_use(self, name: String, uid: String, reporter: Arc<ActivityReporter>) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let preview = self.table.borrow().as_ref().and_then(|table| table.previews.get(&name).cloned());
            let is_reported = match preview.filter(|preview| preview.uid() == uid) {
                Some(preview) if is_report_due(&preview) => {
                    reporter.report(preview).await;
                    true
                }
                other => other.is_none(),
            };
            let mut reporters = self.reporters.lock();
            // The map holds one reference and this task holds another, so two references mean that no request does.
            if is_reported && Arc::strong_count(&reporter) == 2 {
                reporters.remove(&uid);
                return;
            }
        }
    }
}

impl ActivityReporter {
    /// Reports a request if a report is due, and returns the newest known version of the preview.
    pub async fn report(&self, cached: Arc<CelldPreview>) -> Arc<CelldPreview> {
        if !is_report_due(&cached) {
            return cached;
        }
        let mut last = self.last.lock().await;
        let version = |preview: &CelldPreview| preview.metadata.resource_version.as_ref()?.parse::<u128>().ok();
        let newest = last.reply.clone().filter(|reply| version(reply) > version(&cached)).unwrap_or(cached);
        if !is_report_due(&newest) || last.failed_at.is_some_and(|at| at.elapsed() < 5 * WRITE_TIMEOUT) {
            return newest;
        }
        // The operator's clock may be ahead of this one.
        let at = slept_at(&newest).unwrap_or_default().max(Timestamp::now());
        let change = Patch::Merge(json!({"status": {"lastActivity": Time::from(at)}}));
        let params = PatchParams::default();
        let written = tokio::time::timeout(WRITE_TIMEOUT, self.api.patch_status(newest.name(), &params, &change)).await;
        let result = match written {
            Ok(reply) => reply.map_err(|error| error.to_string()),
            Err(_) => Err("it took too long".to_owned()),
        };
        match result {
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

/// Returns true if a new report is needed. A preview whose last report is younger than a quarter of its idle time
/// cannot be falling asleep.
fn is_report_due(preview: &CelldPreview) -> bool {
    let status = preview.status.as_ref();
    let idle = status.and_then(|status| status.sleep_after_idle_seconds);
    let interval = SignedDuration::from_secs(
        idle.map_or(MAX_REPORT_INTERVAL_SECONDS, |idle| (idle / 4).clamp(1, MAX_REPORT_INTERVAL_SECONDS)),
    );
    let last = status.and_then(|status| status.last_activity).map(Time::timestamp);
    last.is_none_or(|last| Timestamp::now().duration_since(last) >= interval || Some(last) < slept_at(preview))
}
