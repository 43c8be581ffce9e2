//! Starts and stops the Pods that are bound to the simulated nodes.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use anyhow::Result;
use celld_api::names::FLEET_UID;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod, PodSpec};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::reflector::{ObjectRef, Store},
};
use serde_json::{Value, json};

use super::{
    IN_FLIGHT, Key, Nodes, PodFault,
    container::{Container, NotReadyCause, State},
    durability::Process,
    stand_in::StandIn,
};

/// No image can be pulled from this registry.
const UNREACHABLE_REGISTRY: &str = "unreachable.example.com/";
/// An image from this registry starts on a fresh disk, and crashes on one that has data.
const INCOMPATIBLE_REGISTRY: &str = "incompatible.example.com/";

pub struct Kubelet {
    client: Client,
    nodes: Nodes,
    pods: Store<Pod>,
    claims: Store<PersistentVolumeClaim>,
    /// The containers, by the UID of their Pod.
    containers: HashMap<String, Container>,
}

/// The requests that one Pod needs after a tick.
struct Report {
    key: Key,
    uid: String,
    state: State,
    event: Option<Event>,
    status: Option<Value>,
    must_delete: bool,
}

impl Report {
    async fn send(self, client: &Client) -> Result<Self> {
        let (namespace, name) = &self.key;
        if let Some(event) = &self.event {
            Api::namespaced(client.clone(), namespace).create(&PostParams::default(), event).await?;
        }
        let pods = Api::<Pod>::namespaced(client.clone(), namespace);
        if let Some(status) = &self.status {
            let patch = json!({"metadata": {"uid": self.uid}, "status": status});
            pods.patch_status(name, &PatchParams::default(), &Patch::Strategic(patch)).await?;
        }
        if self.must_delete {
            let preconditions = Preconditions { uid: Some(self.uid.clone()), resource_version: None };
            // If this fails, the status is still reported, and the next tick deletes again.
            let _ = pods.delete(name, &DeleteParams::default().grace_period(0).preconditions(preconditions)).await;
        }
        Ok(self)
    }
}

impl Kubelet {
    pub fn new(client: Client, nodes: Nodes, pods: Store<Pod>, claims: Store<PersistentVolumeClaim>) -> Self {
        Self { client, nodes, pods, claims, containers: HashMap::new() }
    }

    /// Advances every Pod, and reports the changes to the API server. Whatever fails is tried again on the next tick.
    pub async fn tick(&mut self) {
        let pods = self.pods.state();
        let present: HashSet<_> = pods.iter().filter_map(|pod| pod.uid()).collect();
        for (uid, _) in self.containers.extract_if(|uid, _| !present.contains(uid)) {
            self.nodes.0.lock().storage.kill(&uid);
        }
        self.nodes.0.lock().storage.upload();
        let mut reports = Vec::new();
        for pod in pods {
            if let Ok(Some(report)) = self.sync(&pod).await {
                reports.push(report);
            }
        }
        // The reports are sent concurrently, so that one test's Pods do not wait for those of every other test on the
        // cluster.
        let mut sent = stream::iter(reports).map(|report| report.send(&self.client)).buffer_unordered(IN_FLIGHT);
        while let Some(outcome) = sent.next().await {
            if let Ok(report) = outcome
                && let Some(container) = self.containers.get_mut(&report.uid)
            {
                container.reported = Some(report.state);
            }
        }
    }

    /// Advances the Pod's container, and returns what the API server must then be told.
    async fn sync(&mut self, pod: &Pod) -> Result<Option<Report>> {
        let Some((spec, node)) = pod.spec.as_ref().and_then(|spec| Some((spec, spec.node_name.as_ref()?))) else {
            return Ok(None);
        };
        let uid = pod.uid().unwrap_or_default();
        let key = (pod.namespace().unwrap_or_default(), pod.name_any());
        if self.nodes.is_stopped(node) {
            self.nodes.0.lock().storage.kill(&uid);
            if let Some(container) = self.containers.get_mut(&uid) {
                container.lose_node();
            }
            return Ok(None);
        }
        let disk = self.disk(pod, spec);
        let process = disk.map(|disk| process(pod, spec, disk));
        let cause =
            process.as_ref().map_or(Some(NotReadyCause::NoVolume), |process| self.not_ready_cause(&key, spec, process));
        let container = match self.containers.entry(uid.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let stand_in = StandIn::start(self.nodes.clone(), key.clone()).await;
                entry.insert(Container::new(stand_in.inspect_err(|error| eprintln!("{error:#}"))?))
            }
        };
        {
            let shared = &mut *self.nodes.0.lock();
            container.clock_lag = shared.slow_clocks.get(node).copied().unwrap_or_default();
            let is_deleted = pod.metadata.deletion_timestamp.is_some();
            container.advance(is_deleted, cause, || shared.storage.stop(&uid));
            match process.clone() {
                Some(process) if container.is_running() => {
                    shared.storage.run(&uid, Process { is_serving: container.state == State::Ready, ..process });
                }
                _ => shared.storage.kill(&uid),
            }
        }

        let mut report = Report { key, uid, state: container.state, event: None, status: None, must_delete: false };
        if container.reported != Some(container.state) {
            if let (State::Waiting(cause), Some(process)) = (container.state, &process) {
                report.event = event(pod, cause, &process.disk);
            }
            report.status = Some(container.status(pod, spec));
        }
        report.must_delete = container.state == State::Stopped && pod.metadata.deletion_grace_period_seconds != Some(0);
        Ok((report.status.is_some() || report.must_delete).then_some(report))
    }

    /// Returns the name of the Pod's PersistentVolume, or the Pod's UID if its disk is temporary. Returns `None` while
    /// the Pod's claim is not bound.
    fn disk(&self, pod: &Pod, spec: &PodSpec) -> Option<String> {
        let Some(source) = spec.volumes.iter().flatten().find_map(|volume| volume.persistent_volume_claim.as_ref())
        else {
            return pod.uid();
        };
        let claim = self.claims.get(&ObjectRef::new(&source.claim_name).within(&pod.namespace()?))?;
        if claim.status.as_ref()?.phase.as_deref() != Some("Bound") {
            return None;
        }
        claim.spec.as_ref()?.volume_name.clone()
    }

    /// Returns the reason why the Pod's celld cannot become Ready, if there is one.
    fn not_ready_cause(&self, key: &Key, spec: &PodSpec, process: &Process) -> Option<NotReadyCause> {
        let is_from = |registry: &str| {
            spec.containers.iter().filter_map(|it| it.image.as_ref()).any(|image| image.starts_with(registry))
        };
        let shared = self.nodes.0.lock();
        if shared.unattachable_disks.contains(&process.disk) {
            Some(NotReadyCause::AttachFails)
        } else if is_from(UNREACHABLE_REGISTRY) {
            Some(NotReadyCause::ImagePullFails)
        } else if shared.storage.has_lost_leases(&process.bucket) {
            Some(NotReadyCause::LeaseLost)
        } else if shared.corrupt_disks.contains(&process.disk)
            || is_from(INCOMPATIBLE_REGISTRY) && shared.storage.has_data(&process.disk)
        {
            Some(NotReadyCause::Fault(PodFault::Crashes))
        } else {
            shared.broken_pods.get(key).copied().map(NotReadyCause::Fault)
        }
    }
}

/// Describes the Pod's celld process, from the variables that celld would read.
fn process(pod: &Pod, spec: &PodSpec, disk: String) -> Process {
    let variable = |name: &str| {
        let mut variables = spec.containers.iter().flat_map(|container| container.env.iter().flatten());
        variables.find(|variable| variable.name == name).and_then(|variable| variable.value.clone())
    };
    Process {
        fleet: pod.labels().get(FLEET_UID).cloned().unwrap_or_default(),
        bucket: variable("CELLD_BUCKET").unwrap_or_default(),
        uses_followers: variable("CELLD_DURABILITY").is_none_or(|durability| durability == "fleet"),
        disk,
        version: spec
            .containers
            .first()
            .and_then(|celld| Some(celld.image.as_ref()?.split_once('@')?.0.rsplit_once(':')?.1.to_owned())),
        is_serving: false,
    }
}

/// Returns the Event that Kubernetes records about a Pod that is not Ready for this cause.
fn event(pod: &Pod, cause: NotReadyCause, disk: &str) -> Option<Event> {
    let (reason, message) = match cause {
        NotReadyCause::AttachFails => (
            "FailedAttachVolume",
            format!(
                "AttachVolume.Attach failed for volume \"{disk}\" : rpc error: code = NotFound desc = no such disk"
            ),
        ),
        NotReadyCause::Fault(PodFault::MissingSecretVolume) => {
            ("FailedMount", "MountVolume.SetUp failed for volume \"kafka\" : secret \"kafka\" not found".to_owned())
        }
        _ => return None,
    };
    let mut event = Event {
        involved_object: pod.object_ref(&()),
        type_: Some("Warning".to_owned()),
        reason: Some(reason.to_owned()),
        message: Some(message),
        ..Event::default()
    };
    event.metadata.generate_name = Some(format!("{}.", pod.name_any()));
    Some(event)
}
