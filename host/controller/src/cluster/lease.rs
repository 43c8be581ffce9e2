//! Elects a leader, with the same Lease as the Go operator.
//!
//! No library is used, because the writer must ask right before each write whether this process still leads. The answer
//! depends on this process's own clock, so a process that was frozen stops writing before a standby can take over.

use std::time::{Duration, Instant};

use celld_api::CelldFleet;
use celld_catalog::Saved;
use celld_compat::LEASE_NAME;
use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use k8s_openapi::{
    api::{
        coordination::v1::{Lease, LeaseSpec},
        core::v1::ConfigMap,
    },
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client,
    api::{ListParams, Patch},
    core::DeserializeGuard,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval, sleep, sleep_until, timeout};

use super::params::{MANAGER, patch, post};

/// A standby waits this long for a holder that has stopped renewing the Lease.
const DURATION_SECONDS: i32 = 15;
/// The holder may begin a write for this long after it sent a renewal. The rest of the Lease's duration lets that write
/// finish.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// Taking the Lease needs a read and a write within this time. The rest of `RENEW_DEADLINE` is left for the first
/// renewal.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(7);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(4);
/// The API server answers with this status code when the test in a JSON patch fails.
const NOT_THE_HOLDER: u16 = 422;
/// If none of this many fleets has a status, we assume that no operator has run.
const FLEETS_CHECKED: u32 = 20;

pub struct Leadership {
    api: Api<Lease>,
    namespace: String,
    identity: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    leads_until: Option<Instant>,
    /// The version of another holder's Lease, and when this process first saw that version. The other holder's clock is
    /// not trusted.
    observed: Option<(Option<String>, Instant)>,
}

impl Leadership {
    pub fn new(client: Client, namespace: &str) -> Self {
        // A Pod runs one process at a time, so a restarted container may keep using its Pod's Lease.
        let unique_id = || format!("{}-{:x}", std::process::id(), Timestamp::now().as_nanosecond());
        let [host, pod] =
            ["HOSTNAME", "POD_UID"].map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        let identity = format!("{}_{}", host.as_deref().unwrap_or(MANAGER), pod.unwrap_or_else(unique_id));
        Self {
            api: Api::namespaced(client, namespace),
            namespace: namespace.to_owned(),
            identity,
            state: Mutex::default(),
        }
    }

    /// Returns true if this process leads. This reads the clock, so a process that was frozen knows at once that its
    /// term has ended.
    pub fn leads(&self) -> bool {
        self.term_end().is_some()
    }

    fn term_end(&self) -> Option<Instant> {
        self.state.lock().leads_until.filter(|until| Instant::now() < *until)
    }

    /// Takes or renews the Lease if that is allowed. Returns true if this process now holds the Lease, false if another
    /// does, and `None` if the holder is not known.
    pub async fn try_hold(&self) -> Option<bool> {
        let sent_at = Instant::now();
        let held = match timeout(ACQUIRE_TIMEOUT, self.hold()).await {
            Ok(Ok(held)) => held,
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return None,
            failed => {
                warn(failed.ok().and_then(Result::err));
                return None;
            }
        };
        let mut state = self.state.lock();
        state.leads_until = held.then(|| sent_at + RENEW_DEADLINE);
        if held {
            state.observed = None;
        }
        Some(held)
    }

    pub async fn acquire(&self) {
        while self.try_hold().await != Some(true) {
            // This interval bounds how late a standby notices the last renewal, and also the end of the term.
            sleep(RETRY_PERIOD / 2).await;
        }
    }

    /// Renews the Lease, and returns when it is lost. No renewal waits for an earlier one, which may be slow.
    pub async fn renew_until_lost(&self) {
        let mut ticks = interval(RETRY_PERIOD);
        let mut renewals = FuturesUnordered::new();
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while let Some(until) = self.term_end() {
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
        match timeout(RENEW_DEADLINE, self.patch_if_holder(DURATION_SECONDS, renewal)).await {
            Ok(Ok(_)) => {
                if let Some(until) = &mut self.state.lock().leads_until {
                    *until = (sent_at + RENEW_DEADLINE).max(*until);
                }
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => {
                self.try_hold().await;
            }
            Ok(Err(kube::Error::Api(status))) if status.code == NOT_THE_HOLDER => self.state.lock().leads_until = None,
            failed => warn(failed.ok().and_then(Result::err)),
        }
    }

    /// Stops leading, and lets a standby take over without waiting. If the term has already ended, the Lease is left to
    /// expire, because a write may still be in flight.
    pub async fn release(&self) {
        if self.state.lock().leads_until.take().is_none_or(|until| until <= Instant::now()) {
            return;
        }
        let freed = self.patch_if_holder(1, json!({"op": "remove", "path": "/spec/holderIdentity"}));
        if !matches!(timeout(RELEASE_TIMEOUT, freed).await, Ok(Ok(_))) {
            tracing::warn!("the Lease {LEASE_NAME} was not released, and runs out by itself");
        }
    }

    /// Patches the Lease if this process holds it. The patch tests the holder and not the version, so that overlapping
    /// patches do not conflict.
    async fn patch_if_holder(&self, duration_seconds: i32, operation: Value) -> kube::Result<Lease> {
        let operations = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": "/spec/leaseDurationSeconds", "value": duration_seconds},
            operation,
        ]);
        let operations = serde_json::from_value(operations).map_err(kube::Error::SerdeError)?;
        self.api.patch(LEASE_NAME, &patch(), &Patch::Json::<()>(operations)).await
    }

    async fn hold(&self) -> kube::Result<bool> {
        let mut lease = self.api.get_opt(LEASE_NAME).await?.unwrap_or_default();
        let old = lease.spec.take().unwrap_or_default();
        let now = MicroTime(Timestamp::now());
        let is_own = old.holder_identity.as_ref() == Some(&self.identity);
        let is_new = lease.metadata.resource_version.is_none();
        // The holder of a deleted Lease still leads until its term ends.
        let has_seen_a_holder = self.state.lock().observed.is_some();
        let was_deleted = is_new && !self.leads() && (has_seen_a_holder || self.has_had_a_leader().await?);
        let has_other_holder = !is_own && old.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
        if was_deleted || has_other_holder {
            let term =
                Duration::from_secs(old.lease_duration_seconds.unwrap_or(DURATION_SECONDS).unsigned_abs().into());
            if self.unchanged_for(lease.metadata.resource_version.as_ref()) < term {
                return Ok(false);
            }
        }
        let acquire_time = match old.acquire_time {
            Some(time) if is_own => time,
            _ => now.clone(),
        };
        lease.metadata.name = Some(LEASE_NAME.to_owned());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION_SECONDS),
            acquire_time: Some(acquire_time),
            renew_time: Some(now),
            lease_transitions: Some(
                old.lease_transitions.unwrap_or_default().saturating_add((!is_own && !is_new).into()),
            ),
            ..Default::default()
        });
        if is_new {
            self.api.create(&post(), &lease).await?;
        } else {
            self.api.replace(LEASE_NAME, &post(), &lease).await?;
        }
        Ok(true)
    }

    /// Returns true if the cluster shows that an operator has led before. Every leader writes the ConfigMap, and the Go
    /// operator leaves a status on each fleet. A first install has neither, and need not wait.
    async fn has_had_a_leader(&self) -> kube::Result<bool> {
        let client = self.api.clone().into_client();
        let config_maps = Api::<ConfigMap>::namespaced(client.clone(), &self.namespace);
        if config_maps.get_metadata_opt(Saved::CONFIG_MAP).await?.is_some() {
            return Ok(true);
        }
        let fleets = Api::<DeserializeGuard<CelldFleet>>::all(client);
        match fleets.list(&ListParams::default().limit(FLEETS_CHECKED)).await {
            Ok(fleets) => Ok(fleets.iter().any(|fleet| fleet.0.as_ref().is_ok_and(|fleet| fleet.status.is_some()))),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn unchanged_for(&self, version: Option<&String>) -> Duration {
        let observed = &mut self.state.lock().observed;
        observed.take_if(|(seen, _)| seen.as_ref() != version);
        observed.get_or_insert_with(|| (version.cloned(), Instant::now())).1.elapsed()
    }
}

fn warn(error: Option<kube::Error>) {
    let cause = error.map_or_else(|| "there was no answer".to_owned(), |error| celld_text::with_root_cause(&error));
    tracing::warn!("cannot hold the Lease {LEASE_NAME}: {cause}");
}
