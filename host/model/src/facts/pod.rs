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
    /// Its exit code.
    pub code: i32,
    /// The container runtime's word for it, such as `OOMKilled`.
    pub reason: String,
    /// When it ended, by the node's clock.
    pub at: Option<Timestamp>,
}

impl Exit {
    pub fn is_out_of_memory(&self) -> bool {
        self.reason == "OOMKilled" || self.code == KILLED
    }

    /// Whether celld ran at all.
    pub fn has_run(&self) -> bool {
        !matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun")
    }
}

/// What decisions read of a Pod. It is never compared with the template, so what admission did is not drift.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(clippy::struct_excessive_bools)]
pub struct PodFacts {
    /// Which Pod, at which version.
    pub version: Version,
    /// The kind and the UID of its controller.
    pub controller: Option<(String, String)>,
    /// Its `deletionTimestamp`: the end of the grace period.
    pub deletion_due: Option<Timestamp>,
    /// The length of that grace period in seconds, while it is terminating.
    pub grace_seconds: i64,
    /// When it was created.
    pub created_at: Timestamp,
    /// Whether it has been deleted with no grace period.
    pub force_deleted: bool,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// Set while its disk is being replaced.
    pub replacement_marker: Option<ReplacementMarker>,
    /// The StatefulSet revision that it was made from.
    pub revision: String,
    /// When its Ready condition last changed.
    pub ready_changed_at: Timestamp,
    /// Why its containers wait.
    pub waiting: Vec<String>,
    /// Whether its celld container is in `CrashLoopBackOff`.
    pub celld_backs_off: bool,
    /// Whether its celld container has ended, and has not been started again.
    pub celld_has_ended: bool,
    /// How its celld container last ended.
    pub last_exit: Option<Exit>,
    /// Its address.
    pub ip: Option<IpAddr>,
    /// Tells one run of its celld container from the next. None unless that is running.
    pub identity: Option<String>,
    /// When that run began.
    pub started_at: Option<Timestamp>,
    /// The node that it is bound to.
    pub node: Option<String>,
    /// Whether its phase is Succeeded or Failed.
    pub finished: bool,
    /// Whether its Ready condition is True.
    pub ready: bool,
    /// Since when the scheduler has found no node for it, and why.
    pub unschedulable: Option<(Timestamp, String)>,
    /// Whether it still has the operator's scheduling gate.
    pub gated: bool,
    /// The zone in its node selector.
    pub zone: Option<String>,
    /// Whether it runs Istio's proxy.
    pub has_proxy: bool,
}

impl From<&Pod> for PodFacts {
    fn from(pod: &Pod) -> Self {
        let (metadata, empty) = (&pod.metadata, PodSpec::default());
        let (spec, status) = (pod.spec.as_ref().unwrap_or(&empty), pod.status.as_ref());
        let condition = |name: &str| status?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name);
        let created_at = metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        let since =
            |condition: &PodCondition| condition.last_transition_time.as_ref().map_or(created_at, |time| time.0);
        let node = spec.node_name.clone().filter(|name| !name.is_empty());
        let unschedulable = condition("PodScheduled")
            .filter(|scheduled| scheduled.status == "False" && scheduled.reason.as_deref() == Some("Unschedulable"))
            .filter(|_| node.is_none() && metadata.deletion_timestamp.is_none());
        let statuses = status
            .iter()
            .flat_map(|status| status.container_statuses.iter().chain(&status.init_container_statuses))
            .flatten();
        let waiting =
            statuses.filter_map(|container| container.state.as_ref()?.waiting.as_ref()?.reason.clone()).collect();
        let (identity, started_at) = process(pod, spec).unzip();
        let celld = celld_status(pod);
        let state = celld.and_then(|celld| celld.state.as_ref());
        let ended = state.and_then(|state| state.terminated.as_ref());
        let last_exit = ended.or_else(|| celld?.last_state.as_ref()?.terminated.as_ref()).map(|exit| Exit {
            code: exit.exit_code,
            reason: exit.reason.clone().unwrap_or_default(),
            at: exit.finished_at.as_ref().map(|time| time.0),
        });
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
            waiting,
            celld_backs_off: state.and_then(|state| state.waiting.as_ref()?.reason.as_deref())
                == Some("CrashLoopBackOff"),
            celld_has_ended: ended.is_some(),
            last_exit,
            grace_seconds: metadata.deletion_grace_period_seconds.unwrap_or_default(),
            ip: status.and_then(|status| status.pod_ip.as_ref()?.parse().ok()),
            identity,
            started_at,
            deletion_due: metadata.deletion_timestamp.as_ref().map(|time| time.0),
            finished: matches!(status.and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed")),
            ready: condition("Ready").is_some_and(|ready| ready.status == "True"),
            unschedulable: unschedulable
                .map(|scheduled| (since(scheduled), scheduled.message.clone().unwrap_or_default())),
            node,
            gated: spec.scheduling_gates.iter().flatten().any(|gate| gate.name == names::ZONE_GATE),
            zone: spec
                .node_selector
                .as_ref()
                .and_then(|labels| labels.get(names::ZONE_LABEL))
                .filter(|zone| !zone.is_empty())
                .cloned(),
            has_proxy: spec.containers.iter().chain(sidecars).any(|container| container.name == "istio-proxy"),
        }
    }
}

fn celld_status(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.iter().flatten().find(|container| container.name == names::CONTAINER)
}

fn process(pod: &Pod, spec: &PodSpec) -> Option<(String, Timestamp)> {
    let image = spec.containers.iter().find(|container| container.name == names::CONTAINER)?.image.as_ref()?;
    let is_pinned = image
        .split_once("@sha256:")
        .is_some_and(|(_, digest)| digest.len() == 64 && digest.bytes().all(|b| b.is_ascii_hexdigit()));
    let status = celld_status(pod)?;
    let started_at = status.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0;
    let id = status
        .container_id
        .as_ref()
        .filter(|id| !id.is_empty() && is_pinned && pod.metadata.deletion_timestamp.is_none())?;
    Some((format!("{}/{id}/{}", pod.metadata.uid.as_ref()?, status.restart_count), started_at))
}

impl PodFacts {
    /// Whether an answer from the other is still an answer from this one.
    pub fn is_same_member(&self, other: &Self) -> bool {
        (&self.version.uid, &self.identity, self.ip, self.ready)
            == (&other.version.uid, &other.identity, other.ip, other.ready)
            && self.controller == other.controller
    }

    /// When celld started, if it has not been restarted since.
    pub fn first_started_at(&self) -> Option<Timestamp> {
        self.started_at.filter(|_| self.identity.as_ref().is_some_and(|identity| identity.ends_with("/0")))
    }

    pub fn waits_on_image_or_configuration(&self) -> bool {
        celld_api::healing::image_or_configuration_wait(&self.waiting).is_some()
    }

    /// Whether celld has ever been started in it.
    pub fn has_started(&self) -> bool {
        self.ready || self.started_at.is_some() || self.celld_backs_off || self.last_exit.is_some()
    }

    /// Whether it is Ready and is not being deleted.
    pub fn is_up(&self) -> bool {
        self.ready && !self.is_terminating()
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.deletion_due.is_some()
    }

    /// Whether the scheduler has placed it, or has found that it cannot.
    pub fn is_decided(&self) -> bool {
        !self.is_terminating() && (self.node.is_some() || self.unschedulable.is_some())
    }

    /// Its ordinal, if it is named like a member and this StatefulSet controls it.
    pub fn ordinal(&self, fleet: &CelldFleet, stateful_set: &Child) -> Option<i32> {
        let (kind, uid) = self.controller.as_ref()?;
        let digits = self.version.name.strip_prefix(fleet.name())?.strip_prefix('-')?;
        let is_plain = digits == "0" || digits.starts_with(|first| ('1'..='9').contains(&first));
        let is_controlled = kind == "StatefulSet" && Some(uid) == stateful_set.metadata.uid.as_ref();
        digits.parse().ok().filter(|_| is_controlled && is_plain)
    }
}
