//! A Pod with the fleet's label.

use std::net::IpAddr;

use celld_api::{CelldFleet, names};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodCondition, PodSpec};

use super::{Child, Hold, Version};

/// A new disk would not help a container that waits for one of these.
pub const NOT_THE_DISK: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"];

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
    /// When it was created.
    pub created_at: Timestamp,
    /// Whether it has been deleted with no grace period.
    pub force_deleted: bool,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// Set while its disk is being replaced.
    pub hold: Option<Hold>,
    /// The StatefulSet revision that it was made from.
    pub revision: String,
    /// When its Ready condition last changed.
    pub ready_changed_at: Timestamp,
    /// Why its containers wait.
    pub waiting: Vec<String>,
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
        let sidecars =
            spec.init_containers.iter().flatten().filter(|init| init.restart_policy.as_deref() == Some("Always"));
        Self {
            version: metadata.into(),
            controller: super::controller(metadata),
            created_at,
            force_deleted: metadata.deletion_grace_period_seconds == Some(0),
            finalizers: metadata.finalizers.clone().unwrap_or_default(),
            hold: Hold::read(metadata),
            revision: super::label(metadata, "controller-revision-hash").unwrap_or_default().to_owned(),
            ready_changed_at: condition("Ready").map_or(created_at, since),
            waiting,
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

fn process(pod: &Pod, spec: &PodSpec) -> Option<(String, Timestamp)> {
    let image = spec.containers.iter().find(|container| container.name == names::CONTAINER)?.image.as_ref()?;
    let is_pinned = image
        .split_once("@sha256:")
        .is_some_and(|(_, digest)| digest.len() == 64 && digest.bytes().all(|b| b.is_ascii_hexdigit()));
    let status = pod
        .status
        .as_ref()?
        .container_statuses
        .iter()
        .flatten()
        .find(|container| container.name == names::CONTAINER)?;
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
    pub(crate) fn first_started_at(&self) -> Option<Timestamp> {
        self.started_at.filter(|_| self.identity.as_ref().is_some_and(|identity| identity.ends_with("/0")))
    }

    pub(crate) fn waits_on_image_or_configuration(&self) -> bool {
        self.waiting.iter().any(|reason| NOT_THE_DISK.contains(&reason.as_str()))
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
