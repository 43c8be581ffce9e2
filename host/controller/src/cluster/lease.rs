//! Leader election, on the Go operator's Lease.
//!
//! No library is used, because the writer must ask right before each write whether this process still leads. That answer
//! goes by this process's own clock, so a process that was frozen stops writing before a standby can take over.

use std::time::{Duration, Instant};

use celld_compat::LEASE_NAME;
use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Client, api::Patch};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval, sleep, sleep_until, timeout};

use super::params::{MANAGER, patch, post};

/// How long others wait for a holder that has gone silent.
const DURATION_SECONDS: i32 = 15;
/// How long after a renewal was sent the holder may still begin a write. The rest is for that write to land.
const TENURE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// For a read and a write. The rest of the tenure is for the first renewal.
const TAKING_TIME: Duration = Duration::from_secs(7);
const RELEASE_TIME: Duration = Duration::from_secs(4);
/// The answer to a JSON patch whose test fails.
const NOT_THE_HOLDER: u16 = 422;

pub struct Leadership {
    api: Api<Lease>,
    identity: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    leads_until: Option<Instant>,
    /// The version of another holder's Lease, and when it was first seen. That holder's clock is not trusted.
    observed: Option<(Option<String>, Instant)>,
}

impl Leadership {
    pub fn new(client: Client, namespace: &str) -> Self {
        // A Pod runs one process at a time, so a restarted container may go on with its Lease.
        let unique = || format!("{}-{:x}", std::process::id(), Timestamp::now().as_nanosecond());
        let [host, pod] =
            ["HOSTNAME", "POD_UID"].map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        let identity = format!("{}_{}", host.as_deref().unwrap_or(MANAGER), pod.unwrap_or_else(unique));
        Self { api: Api::namespaced(client, namespace), identity, state: Mutex::default() }
    }

    /// Goes by the clock, so a process that was frozen knows at once that its time is up.
    pub fn leads(&self) -> bool {
        self.term().is_some()
    }

    fn term(&self) -> Option<Instant> {
        self.state.lock().leads_until.filter(|until| Instant::now() < *until)
    }

    /// Takes or renews the Lease if it may. False if another holds it, and none if that is not known.
    pub async fn try_hold(&self) -> Option<bool> {
        let sent_at = Instant::now();
        let held = match timeout(TAKING_TIME, self.hold()).await {
            Ok(Ok(held)) => held,
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return None,
            failed => {
                warn(failed.ok().and_then(Result::err));
                return None;
            }
        };
        let mut state = self.state.lock();
        state.leads_until = held.then(|| sent_at + TENURE);
        state.observed.take_if(|_| held);
        Some(held)
    }

    pub async fn acquire(&self) {
        while self.try_hold().await != Some(true) {
            // A standby sees both the last renewal and the end of the term up to this late.
            sleep(RETRY / 2).await;
        }
    }

    /// Renews the Lease, and returns when it is lost. No renewal waits for an earlier one, which may be slow.
    pub async fn keep(&self) {
        let (mut ticks, mut renewals) = (interval(RETRY), FuturesUnordered::new());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while let Some(until) = self.term() {
            tokio::select! {
                biased;
                () = sleep_until(until.into()) => {}
                Some(()) = renewals.next() => {}
                _ = ticks.tick() => renewals.push(self.renew()),
            }
        }
        if !renewals.is_empty() {
            warn(None);
        }
    }

    async fn renew(&self) {
        let sent_at = Instant::now();
        let renewal = json!({"op": "add", "path": "/spec/renewTime", "value": MicroTime(Timestamp::now())});
        match timeout(TENURE, self.edit_own(DURATION_SECONDS, renewal)).await {
            Ok(Ok(_)) => {
                if let Some(until) = &mut self.state.lock().leads_until {
                    *until = (sent_at + TENURE).max(*until);
                }
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => _ = self.try_hold().await,
            Ok(Err(kube::Error::Api(status))) if status.code == NOT_THE_HOLDER => self.state.lock().leads_until = None,
            failed => warn(failed.ok().and_then(Result::err)),
        }
    }

    /// Stops leading, and lets a standby take over without waiting. A term that ran out is left to expire, since a write
    /// may be on its way.
    pub async fn release(&self) {
        if self.state.lock().leads_until.take().is_none_or(|until| until <= Instant::now()) {
            return;
        }
        let freed = self.edit_own(1, json!({"op": "remove", "path": "/spec/holderIdentity"}));
        if !matches!(timeout(RELEASE_TIME, freed).await, Ok(Ok(_))) {
            tracing::warn!("the Lease {LEASE_NAME} was not released, and runs out by itself");
        }
    }

    /// Goes by the holder and not by the version, so that edits which overlap do not conflict.
    async fn edit_own(&self, duration_seconds: i32, step: Value) -> kube::Result<Lease> {
        let steps = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": "/spec/leaseDurationSeconds", "value": duration_seconds},
            step,
        ]);
        let steps = serde_json::from_value(steps).map_err(kube::Error::SerdeError)?;
        self.api.patch(LEASE_NAME, &patch(), &Patch::Json::<()>(steps)).await
    }

    async fn hold(&self) -> kube::Result<bool> {
        let mut lease = self.api.get_opt(LEASE_NAME).await?.unwrap_or_default();
        let (old, now) = (lease.spec.take().unwrap_or_default(), MicroTime(Timestamp::now()));
        let is_own = old.holder_identity.as_ref() == Some(&self.identity);
        let is_new = lease.metadata.resource_version.is_none();
        // The holder of a deleted Lease leads on.
        let was_deleted = is_new && self.state.lock().observed.is_some();
        if was_deleted || !is_own && old.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty()) {
            let term =
                Duration::from_secs(old.lease_duration_seconds.unwrap_or(DURATION_SECONDS).unsigned_abs().into());
            if self.unchanged_for(lease.metadata.resource_version.as_ref()) < term {
                return Ok(false);
            }
        }
        lease.metadata.name = Some(LEASE_NAME.to_owned());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION_SECONDS),
            acquire_time: old.acquire_time.filter(|_| is_own).or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(
                old.lease_transitions.unwrap_or_default().saturating_add((!is_own && !is_new).into()),
            ),
            ..Default::default()
        });
        if is_new {
            self.api.create(&post(), &lease).await
        } else {
            self.api.replace(LEASE_NAME, &post(), &lease).await
        }
        .map(|_| true)
    }

    fn unchanged_for(&self, version: Option<&String>) -> Duration {
        let observed = &mut self.state.lock().observed;
        observed.take_if(|(seen, _)| seen.as_ref() != version);
        observed.get_or_insert_with(|| (version.cloned(), Instant::now())).1.elapsed()
    }
}

fn warn(error: Option<kube::Error>) {
    let cause = error.map_or_else(|| "there was no answer".to_owned(), |error| error.to_string());
    tracing::warn!("cannot hold the Lease {LEASE_NAME}: {cause}");
}
