//! Samples a fleet by querying its members, Metrics Server and Prometheus concurrently, within a time limit.

mod limits;
mod member;
mod prometheus;

use std::{sync::Arc, time::Duration};

use celld_api::{CelldFleet, names::FLEET_UID};
use celld_catalog::Policy;
use celld_model::{
    Observed,
    facts::PodFacts,
    samples::{MAX_MEMBERS, MemberSample, PodMetricsList, Samples, StateError, UsageError},
};
use futures::{AsyncReadExt, future::join_all};
use jiff::Timestamp;
use kube::{api::ListParams, core::Request};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout, timeout_at},
};

use self::{
    limits::{MAX_ANSWER_BYTES, REQUEST_TIMEOUT},
    member::MemberClient,
};
use crate::error::StartError;

pub use self::prometheus::{Prometheus, signals};

const SAMPLING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IN_FLIGHT: usize = 8;

pub struct Sampler {
    client: kube::Client,
    members: MemberClient,
}

/// Describes the fleet and the Pods to sample.
pub struct SampleRequest {
    fleet: Arc<CelldFleet>,
    pods: Vec<Arc<PodFacts>>,
    workload_generation: Option<i64>,
    /// The capacity plugin that needs load samples. If it is `None`, load is not sampled.
    capacity: Option<Arc<Policy>>,
}

impl SampleRequest {
    pub fn new(observed: &Observed, capacity: Option<Arc<Policy>>) -> Self {
        let mut pods = if observed.pods.len() > MAX_MEMBERS { Vec::new() } else { observed.pods.clone() };
        pods.sort_by(|a, b| a.version.name.cmp(&b.version.name));
        let workload_generation = observed.workload().and_then(|workload| workload.metadata.generation);
        Self { fleet: observed.fleet.clone(), pods, workload_generation, capacity }
    }
}

impl Sampler {
    pub fn new(mut config: kube::Config) -> Result<Self, StartError> {
        // With retries, a Metrics Server that is down would be asked until the timeout, and the status would blame the time.
        config.default_retry = false;
        let client = kube::Client::try_from(config).map_err(|error| StartError::Client(error.into()))?;
        Ok(Self { client, members: MemberClient::new().map_err(StartError::Http)? })
    }

    pub async fn sample(&self, request: SampleRequest, server: Option<&Prometheus>) -> Samples {
        let SampleRequest { fleet, pods, workload_generation, capacity } = request;
        let deadline = Instant::now() + SAMPLING_TIMEOUT;
        let has_load = capacity.is_some();
        let permits = &Semaphore::new(MAX_IN_FLIGHT);
        let fetch_state = |pod: Arc<PodFacts>| async move {
            let _permit = permits.acquire().await;
            let failed = |cause: &str| StateError::Failed(cause.to_owned());
            let should_fetch = pod.identity.is_some() && (pod.ready || has_load);
            let address = match pod.ip {
                Some(address) if should_fetch => address,
                _ => return Err(failed("celld is not running")),
            };
            let state = timeout_at(deadline.min(Instant::now() + REQUEST_TIMEOUT), self.members.state(address)).await;
            let mut state = state.map_err(|_| failed("it did not answer in time"))??;
            // Only a capacity plugin reads the reply's text, which is most of a sample's memory.
            if !has_load && let Ok(runtime) = &mut state.runtime {
                runtime.state = String::new();
            }
            Ok(state)
        };
        let (states, metrics, signals) = tokio::join!(
            join_all(pods.iter().cloned().map(fetch_state)),
            async { if has_load { self.metrics(&fleet).await } else { Err(UsageError::NotRequested) } },
            prometheus::signals(server, capacity.as_deref(), &fleet),
        );
        let member = |(pod, state): (Arc<PodFacts>, _)| {
            let usage = metrics
                .as_ref()
                .map_err(UsageError::clone)
                .and_then(|(list, at)| list.usage(fleet.namespace(), &pod.version.name, *at));
            MemberSample { pod, state, usage }
        };
        Samples {
            at: Timestamp::now(),
            has_load,
            workload_generation,
            members: pods.into_iter().zip(states).map(member).collect(),
            signals,
        }
    }

    async fn metrics(&self, fleet: &CelldFleet) -> Result<(PodMetricsList, Timestamp), UsageError> {
        let path = format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods", fleet.namespace());
        let params = ListParams::default().labels(&format!("{FLEET_UID}={}", fleet.uid()));
        let request = Request::new(path).list(&params).map_err(|_| UsageError::Unreachable)?;
        let fetch = async {
            let body = self.client.request_stream(request).await.map_err(|error| match error {
                kube::Error::Api(status) if status.code == 404 => UsageError::NotInstalled,
                kube::Error::Api(status) if status.is_forbidden() => UsageError::Forbidden,
                kube::Error::Api(status) => UsageError::Status(status.code),
                _ => UsageError::Unreachable,
            })?;
            let mut body = Box::pin(body).take(MAX_ANSWER_BYTES as u64);
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes).await.map_err(|_| UsageError::Interrupted)?;
            serde_json::from_slice(&bytes).map_err(|_| UsageError::Unreadable)
        };
        let list = timeout(REQUEST_TIMEOUT, fetch).await.map_err(|_| UsageError::TimedOut)??;
        Ok((list, Timestamp::now()))
    }
}
