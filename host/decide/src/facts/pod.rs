//! A Pod with the fleet's label.

use celld_api::{CelldFleet, names};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodCondition, PodSpec};

use super::{Child, Version};

/// What decisions read of a Pod. Its containers are not among that, so what admission did to them is never drift.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(clippy::struct_excessive_bools)]
pub struct PodFacts {
    /// Which Pod, at which version.
    pub version: Version,
    /// The kind and the UID of its controller.
    pub controller: Option<(String, String)>,
    /// Its `deletionTimestamp`: the end of the grace period.
    pub deletion_due: Option<Timestamp>,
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
        let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
        let sidecars =
            spec.init_containers.iter().flatten().filter(|init| init.restart_policy.as_deref() == Some("Always"));
        Self {
            version: metadata.into(),
            controller: controller
                .filter(|owner| owner.api_version == "apps/v1")
                .map(|owner| (owner.kind.clone(), owner.uid.clone())),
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

impl PodFacts {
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
        let ordinal = self.version.name.rsplit_once('-')?.1.parse().ok()?;
        let is_controlled = kind == "StatefulSet" && Some(uid) == stateful_set.metadata.uid.as_ref();
        (is_controlled && self.version.name == fleet.member_name(ordinal)).then_some(ordinal)
    }
}
