//! A Pod with the fleet's label.

use std::net::IpAddr;

use celld_api::{CelldFleet, names};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition, PodSpec};

use super::{
    child::Child,
    metadata::{self, Version},
    replacement_marker::ReplacementMarker,
};

/// The exit code of a process that got SIGKILL. The kernel sends that for lack of memory, and a container runtime does
/// not always report it as `OOMKilled`.
const KILLED: i32 = 137;

/// How a run of the celld container ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    /// The container's exit code.
    pub code: i32,
    /// The reason that the container runtime reports, such as `OOMKilled`.
    pub reason: String,
    /// When the container ended, by the node's clock.
    pub at: Option<Timestamp>,
}

impl Exit {
    /// Returns true if the container was killed for lack of memory, or got a SIGKILL that may have had that cause.
    pub fn is_out_of_memory(&self) -> bool {
        self.reason == "OOMKilled" || self.code == KILLED
    }

    /// Returns true if celld ran at all.
    pub fn has_run(&self) -> bool {
        !matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun")
    }
}

/// The fields of a Pod that decisions read. A Pod is never compared with its template, so changes that admission
/// webhooks make to it are not drift.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(clippy::struct_excessive_bools)]
pub struct PodFacts {
    /// The Pod's name, UID and resourceVersion.
    pub version: Version,
    /// The kind and the UID of the Pod's controller.
    pub controller: Option<(String, String)>,
    /// The Pod's `deletionTimestamp`, which is the end of its grace period.
    pub deletion_due: Option<Timestamp>,
    /// The length of the grace period in seconds, while the Pod is terminating.
    pub grace_seconds: i64,
    /// When the Pod was created.
    pub created_at: Timestamp,
    /// True if the Pod has been deleted with no grace period.
    pub force_deleted: bool,
    /// The Pod's finalizers.
    pub finalizers: Vec<String>,
    /// The marker that the Pod has while its disk is being replaced.
    pub replacement_marker: Option<ReplacementMarker>,
    /// The StatefulSet revision that the Pod was made from.
    pub revision: String,
    /// When the Pod's Ready condition last changed.
    pub ready_changed_at: Timestamp,
    /// The reason of each container that is waiting, init containers included.
    pub waiting: Vec<String>,
    /// The kubelet's message about the first waiting container that has one.
    pub waiting_message: Option<String>,
    /// True if the celld container is in `CrashLoopBackOff`.
    pub celld_backs_off: bool,
    /// True if the celld container has ended, and has not been started again.
    pub celld_has_ended: bool,
    /// How the celld container last ended.
    pub last_exit: Option<Exit>,
    /// The Pod's IP address.
    pub ip: Option<IpAddr>,
    /// Identifies the current run of the celld container. It is `None` unless the container is running an image that is
    /// pinned by digest, in a Pod that is not terminating.
    pub identity: Option<String>,
    /// When the run that `identity` identifies began.
    pub started_at: Option<Timestamp>,
    /// The digest of the celld container's image, if the image is pinned by one.
    pub image_digest: Option<String>,
    /// The node that the Pod is bound to.
    pub node: Option<String>,
    /// True if the Pod's phase is Succeeded or Failed.
    pub finished: bool,
    /// True if the Pod's Ready condition is True.
    pub ready: bool,
    /// The time since which the scheduler has found no node for the Pod, and the scheduler's message.
    pub unschedulable: Option<(Timestamp, String)>,
    /// True if the Pod still has the operator's scheduling gate.
    pub gated: bool,
    /// The zone in the Pod's node selector.
    pub zone: Option<String>,
    /// While the Pod is gated, the zones that its node affinity allows. The list is empty if it names none.
    pub allowed_zones: Vec<String>,
    /// True if the Pod runs Istio's proxy.
    pub has_proxy: bool,
    /// True if the Pod was made from a template that asks Istio for a proxy.
    pub asks_for_proxy: bool,
    /// True if the Pod does not have the label with its fleet's name.
    pub lacks_name_label: bool,
}

impl From<&Pod> for PodFacts {
    fn from(pod: &Pod) -> Self {
        let metadata = &pod.metadata;
        let empty = PodSpec::default();
        let spec = pod.spec.as_ref().unwrap_or(&empty);
        let status = pod.status.as_ref();
        let condition = |name: &str| status?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name);
        let created_at = metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        let since =
            |condition: &PodCondition| condition.last_transition_time.as_ref().map_or(created_at, |time| time.0);
        let node = spec.node_name.clone().filter(|name| !name.is_empty());
        let needs_node = node.is_none() && metadata.deletion_timestamp.is_none();
        let unschedulable = condition("PodScheduled").filter(|scheduled| {
            needs_node && scheduled.status == "False" && scheduled.reason.as_deref() == Some("Unschedulable")
        });
        let statuses = status
            .iter()
            .flat_map(|status| status.container_statuses.iter().chain(&status.init_container_statuses))
            .flatten();
        let waits: Vec<_> = statuses.filter_map(|container| container.state.as_ref()?.waiting.as_ref()).collect();
        let (identity, started_at) = current_run(pod, spec).unzip();
        let celld = celld_status(pod);
        let state = celld.and_then(|celld| celld.state.as_ref());
        let ended = state.and_then(|state| state.terminated.as_ref());
        let last_exit = ended.or_else(|| celld?.last_state.as_ref()?.terminated.as_ref()).map(|exit| Exit {
            code: exit.exit_code,
            reason: exit.reason.clone().unwrap_or_default(),
            at: exit.finished_at.as_ref().map(|time| time.0),
        });
        let gated = spec.scheduling_gates.iter().flatten().any(|gate| gate.name == names::ZONE_GATE);
        let sidecars =
            spec.init_containers.iter().flatten().filter(|init| init.restart_policy.as_deref() == Some("Always"));
        Self {
            version: metadata.into(),
            controller: metadata::controller(metadata),
            created_at,
            force_deleted: metadata.deletion_grace_period_seconds == Some(0),
            finalizers: metadata.finalizers.clone().unwrap_or_default(),
            replacement_marker: ReplacementMarker::read(metadata),
            revision: metadata::label(metadata, "controller-revision-hash").unwrap_or_default().to_owned(),
            ready_changed_at: condition("Ready").map_or(created_at, since),
            waiting: waits.iter().filter_map(|wait| wait.reason.clone()).collect(),
            waiting_message: waits.iter().find_map(|wait| wait.message.clone()),
            celld_backs_off: state.and_then(|state| state.waiting.as_ref()?.reason.as_deref())
                == Some("CrashLoopBackOff"),
            celld_has_ended: ended.is_some(),
            last_exit,
            grace_seconds: metadata.deletion_grace_period_seconds.unwrap_or_default(),
            ip: status.and_then(|status| status.pod_ip.as_ref()?.parse().ok()),
            image_digest: celld_image(spec).and_then(image_digest).map(str::to_owned),
            identity,
            started_at,
            deletion_due: metadata.deletion_timestamp.as_ref().map(|time| time.0),
            finished: matches!(status.and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed")),
            ready: condition("Ready").is_some_and(|ready| ready.status == "True"),
            unschedulable: unschedulable
                .map(|scheduled| (since(scheduled), scheduled.message.clone().unwrap_or_default())),
            node,
            gated,
            allowed_zones: if gated { allowed_zones(spec).unwrap_or_default() } else { Vec::new() },
            zone: spec
                .node_selector
                .as_ref()
                .and_then(|labels| labels.get(names::ZONE_LABEL))
                .filter(|zone| !zone.is_empty())
                .cloned(),
            has_proxy: spec.containers.iter().chain(sidecars).any(|container| container.name == "istio-proxy"),
            asks_for_proxy: metadata::label(metadata, names::ISTIO_INJECT) == Some("true"),
            lacks_name_label: metadata::label(metadata, names::FLEET_NAME).is_none(),
        }
    }
}

/// Returns the SHA-256 digest by which an image is pinned.
pub fn image_digest(image: &str) -> Option<&str> {
    let (_, digest) = image.split_once("@sha256:")?;
    (digest.len() == 64 && digest.bytes().all(|b| b.is_ascii_hexdigit())).then_some(digest)
}

fn allowed_zones(spec: &PodSpec) -> Option<Vec<String>> {
    let required =
        spec.affinity.as_ref()?.node_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_ref()?;
    let [term] = &required.node_selector_terms[..] else { return None };
    term.match_expressions
        .iter()
        .flatten()
        .find(|it| it.key == names::ZONE_LABEL && it.operator == "In")?
        .values
        .clone()
}

fn celld_image(spec: &PodSpec) -> Option<&str> {
    spec.containers.iter().find(|container| container.name == names::CONTAINER)?.image.as_deref()
}

fn celld_status(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.iter().flatten().find(|container| container.name == names::CONTAINER)
}

/// Returns the identity and the start time of the current run of the celld container.
fn current_run(pod: &Pod, spec: &PodSpec) -> Option<(String, Timestamp)> {
    let is_pinned = celld_image(spec).and_then(image_digest).is_some();
    let status = celld_status(pod)?;
    let started_at = status.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0;
    let id = status.container_id.as_ref()?;
    if id.is_empty() || !is_pinned || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    Some((format!("{}/{id}/{}", pod.metadata.uid.as_ref()?, status.restart_count), started_at))
}

impl PodFacts {
    /// Returns true if both are the same run of the same Pod, with the same address, readiness and controller. A sample
    /// of one is then valid for the other.
    pub fn is_same_member(&self, other: &Self) -> bool {
        self.version.uid == other.version.uid
            && self.identity == other.identity
            && self.ip == other.ip
            && self.ready == other.ready
            && self.controller == other.controller
    }

    /// Returns the time at which celld started, unless its container has been restarted.
    pub fn first_started_at(&self) -> Option<Timestamp> {
        // The identity ends with the container's restart count.
        let is_first_run = self.identity.as_ref().is_some_and(|identity| identity.ends_with("/0"));
        if is_first_run { self.started_at } else { None }
    }

    /// Returns true if a container cannot start because of its image or its configuration.
    pub fn waits_on_image_or_configuration(&self) -> bool {
        celld_api::healing::image_or_configuration_wait(&self.waiting).is_some()
    }

    /// Returns true if celld has ever been started in the Pod.
    pub fn has_started(&self) -> bool {
        self.ready || self.started_at.is_some() || self.celld_backs_off || self.last_exit.is_some()
    }

    /// Returns true if the Pod is Ready and is not being deleted.
    pub fn is_up(&self) -> bool {
        self.ready && !self.is_terminating()
    }

    /// Returns true if the Pod is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.deletion_due.is_some()
    }

    /// Returns true if the Pod is not terminating, and the scheduler has either placed it or found it unschedulable.
    pub fn is_scheduling_decided(&self) -> bool {
        !self.is_terminating() && (self.node.is_some() || self.unschedulable.is_some())
    }

    /// Returns the Pod's ordinal, if the Pod is named like a member and this StatefulSet controls it.
    pub fn ordinal(&self, fleet: &CelldFleet, stateful_set: &Child) -> Option<i32> {
        let (kind, uid) = self.controller.as_ref()?;
        let digits = self.version.name.strip_prefix(fleet.name())?.strip_prefix('-')?;
        let is_canonical = digits == "0" || digits.starts_with(|first| ('1'..='9').contains(&first));
        let is_controlled = kind == "StatefulSet" && Some(uid) == stateful_set.metadata.uid.as_ref();
        if is_controlled && is_canonical { digits.parse().ok() } else { None }
    }
}
