//! Starts and stops the Pods that are bound to the simulated nodes, and reports their status.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    time::{Duration, Instant},
};

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaim, Pod, PodSpec};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::reflector::{ObjectRef, Store},
};
use serde_json::{Value, json};

use super::{
    Key, Nodes,
    stand_in::{Activity, StandIn},
};

/// Long enough for a watcher to see each state.
const STARTUP: Duration = Duration::from_millis(300);
const DRAIN: Duration = Duration::from_millis(300);
/// No image can be pulled from this registry.
const UNREACHABLE_REGISTRY: &str = "unreachable.example.com/";

pub struct Kubelet {
    client: Client,
    nodes: Nodes,
    pods: Store<Pod>,
    claims: Store<PersistentVolumeClaim>,
    /// By the Pod's UID.
    members: HashMap<String, Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The container is not running, for this reason.
    Waiting(&'static str),
    Starting,
    Ready,
    Draining,
    Stopped,
}

struct Member {
    process: StandIn,
    state: State,
    since: Instant,
    /// When the container last started.
    started_at: Option<Timestamp>,
    restarts: u32,
    reported: Option<State>,
}

impl Kubelet {
    pub fn new(client: Client, nodes: Nodes, pods: Store<Pod>, claims: Store<PersistentVolumeClaim>) -> Self {
        Self { client, nodes, pods, claims, members: HashMap::new() }
    }

    /// Whatever fails is tried again on the next tick.
    pub async fn tick(&mut self) {
        let pods = self.pods.state();
        let present: HashSet<_> = pods.iter().filter_map(|pod| pod.uid()).collect();
        self.members.retain(|uid, _| present.contains(uid));
        for pod in pods {
            let _ = self.sync(&pod).await;
        }
    }

    async fn sync(&mut self, pod: &Pod) -> Result<()> {
        let Some((spec, node)) = pod.spec.as_ref().and_then(|spec| Some((spec, spec.node_name.as_ref()?))) else {
            return Ok(());
        };
        let (uid, key) = (pod.uid().unwrap_or_default(), (pod.namespace().unwrap_or_default(), pod.name_any()));
        if self.nodes.is_stopped(node) {
            if let Some(member) = self.members.get_mut(&uid) {
                member.process.set(Activity::Down);
                member.reported = None;
            }
            return Ok(());
        }
        let obstacle = self.obstacle(&key, spec);
        let member = match self.members.entry(uid.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let process = StandIn::start(self.nodes.clone(), key.clone())
                    .await
                    .inspect_err(|error| eprintln!("{error:#}"))?;
                let state = State::Waiting("ContainerCreating");
                entry.insert(Member {
                    process,
                    state,
                    since: Instant::now(),
                    started_at: None,
                    restarts: 0,
                    reported: None,
                })
            }
        };
        member.advance(pod.metadata.deletion_timestamp.is_some(), obstacle);

        let api = Api::<Pod>::namespaced(self.client.clone(), &key.0);
        if member.reported != Some(member.state) {
            let status = json!({"metadata": {"uid": uid}, "status": member.status(pod, spec)});
            api.patch_status(&key.1, &PatchParams::default(), &Patch::Strategic(status)).await?;
            member.reported = Some(member.state);
        }
        if member.state == State::Stopped && pod.metadata.deletion_grace_period_seconds != Some(0) {
            let order = DeleteParams::default()
                .grace_period(0)
                .preconditions(Preconditions { uid: Some(uid), resource_version: None });
            api.delete(&key.1, &order).await?;
        }
        Ok(())
    }

    /// Why the Pod's container cannot run, as kubelet would name it.
    fn obstacle(&self, key: &Key, spec: &PodSpec) -> Option<&'static str> {
        let sources = spec.volumes.iter().flatten().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let claims: Vec<_> =
            sources.map(|source| self.claims.get(&ObjectRef::new(&source.claim_name).within(&key.0))).collect();
        let phases = claims.iter().map(|claim| claim.as_ref()?.status.as_ref()?.phase.as_deref());
        let mut images = spec.containers.iter().filter_map(|container| container.image.as_ref());
        let faults = self.nodes.0.lock();
        if phases.into_iter().any(|phase| phase != Some("Bound")) {
            Some("ContainerCreating")
        } else if images.any(|image| image.starts_with(UNREACHABLE_REGISTRY)) {
            Some("ImagePullBackOff")
        } else {
            let is_corrupt =
                claims.iter().flatten().filter_map(|claim| claim.uid()).any(|uid| faults.corrupt_disks.contains(&uid));
            (is_corrupt || faults.crashing_pods.contains(key)).then_some("CrashLoopBackOff")
        }
    }
}

impl Member {
    fn advance(&mut self, is_deleted: bool, obstacle: Option<&'static str>) {
        let next = match (self.state, is_deleted, obstacle) {
            (State::Starting | State::Ready, true, _) => State::Draining,
            (State::Draining, _, _) if self.since.elapsed() < DRAIN => State::Draining,
            (_, true, _) => State::Stopped,
            (_, false, Some(reason)) => State::Waiting(reason),
            (State::Waiting(_), false, None) => State::Starting,
            (State::Starting, false, None) if self.since.elapsed() >= STARTUP => State::Ready,
            (state, false, None) => state,
        };
        if next != self.state {
            if next == State::Starting {
                self.restarts += u32::from(self.started_at.replace(Timestamp::now()).is_some());
                self.process.restart();
            }
            (self.state, self.since) = (next, Instant::now());
        }
        self.process.set(match next {
            State::Starting => Activity::Starting,
            State::Ready => Activity::Serving,
            State::Draining => Activity::Draining,
            State::Waiting(_) | State::Stopped => Activity::Down,
        });
    }

    fn status(&self, pod: &Pod, spec: &PodSpec) -> Value {
        let is_ready = self.state == State::Ready;
        let ready = if is_ready { "True" } else { "False" };
        let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let unchanged = conditions
            .filter(|old| old.type_ == "Ready" && old.status == ready)
            .find_map(|old| old.last_transition_time.as_ref());
        let changed_at = format!("{:.0}", unchanged.map_or_else(Timestamp::now, |time| time.0));
        let started_at = self.started_at.map(|time| format!("{time:.0}"));
        let (phase, state) = match self.state {
            State::Waiting(reason) => {
                (if started_at.is_some() { "Running" } else { "Pending" }, json!({"waiting": {"reason": reason}}))
            }
            State::Stopped => ("Succeeded", json!({"terminated": {"exitCode": 0}})),
            _ => ("Running", json!({"running": {"startedAt": started_at}})),
        };
        let container = |container: &Container| {
            let id = format!("simulated://{}-{}-{}", pod.uid().unwrap_or_default(), container.name, self.restarts);
            json!({
                "name": container.name,
                "image": container.image,
                "imageID": container.image,
                "containerID": started_at.as_ref().map(|_| id),
                "ready": is_ready,
                "restartCount": self.restarts,
                "state": state,
            })
        };
        json!({
            "phase": phase,
            "startTime": pod.metadata.creation_timestamp,
            "podIP": self.process.address,
            "podIPs": [{"ip": self.process.address}],
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": changed_at}],
            "containerStatuses": spec.containers.iter().map(container).collect::<Vec<_>>(),
        })
    }
}
