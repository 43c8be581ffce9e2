//! Decides from what Kubernetes reports about an unready Pod whether the Pod's disk is the likely cause.
//!
//! The guard and the built-in healing policy both use this module, so that they read Kubernetes' messages alike. An
//! Event that blames the data volume is evidence, unless this module lists its wording as an exception. Any other
//! message is evidence only if this module recognises it.

use std::fmt;

use super::MemberExtra;
use crate::fleet::{Placement, PlacementMode};

const IMAGE_OR_CONFIGURATION: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"];
/// A container waits with one of these reasons until its volumes are mounted.
const BEFORE_MOUNT: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// The scheduler uses these phrases for a node that cannot reach the volume. The wording changed between releases.
const VOLUME_AFFINITY: [&str; 2] = ["volume node affinity conflict", "PersistentVolume's node affinity"];
const TOPOLOGY_SPREAD: &str = "didn't match pod topology spread constraints";
const FULL_OR_CORDONED: [&str; 5] = ["Insufficient", "Too many pods", "max volume count", "unschedulable", "pressure"];

/// These phrases in an Event mean that another node still has the volume.
const ATTACHED_ELSEWHERE: [&str; 4] = ["Multi-Attach", "VolumeInUse", "already attached", "already being used"];
/// These phrases in an Event mean that the CSI driver is absent, or could serve no other volume either.
const DRIVER_FAILS: [&str; 12] = [
    "list of registered CSI drivers",
    "does not contain driver",
    "waiting for external-attacher",
    "no NodeID annotation",
    "csi.sock",
    "connection refused",
    "code = Unavailable",
    "code = ResourceExhausted",
    "code = PermissionDenied",
    "code = Unauthenticated",
    "Unauthorized",
    "LimitExceeded",
];

/// Holds what Kubernetes reports about a Pod that is not Ready.
#[derive(Clone, Copy, Debug)]
pub struct Symptoms<'a> {
    /// Lists the waiting reasons of the Pod's containers.
    pub waiting: &'a [String],
    /// Holds the scheduler's message, if the scheduler finds no node for the Pod.
    pub scheduler_message: Option<&'a str>,
    /// Holds the other facts about the Pod's member.
    pub extra: &'a MemberExtra,
}

/// Evidence is a sign that a fresh disk would bring a member back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// celld is in `CrashLoopBackOff` at the moment, on a template that it has been Ready on.
    Crashes,
    /// The data volume cannot attach or mount.
    VolumeFails,
    /// No node that the Pod may use can reach the volume, and a fresh disk has somewhere to go.
    Stranded,
}

/// Says why a member's state is no evidence against its disk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoEvidence {
    /// No container is waiting at the moment. celld may be running without being Ready, it may be between two crashes,
    /// or its node may have stopped reporting.
    NotCrashing,
    /// A container waits for this reason.
    Waits(String),
    /// celld is killed for lack of memory.
    OutOfMemory,
    /// The container that crashes is not celld, or celld cannot be started at all.
    CrashIsNotCelld,
    /// celld is in `CrashLoopBackOff`, and is not recorded as having been Ready on this template and disk.
    NeverReady,
    /// Another node still has the volume.
    AttachedElsewhere,
    /// The CSI driver is absent or fails.
    DriverFails,
    /// The scheduler does not name the volume.
    VolumeNotNamed,
    /// Some nodes are full or cordoned, and they may be the ones that can reach the volume.
    FullOrCordoned,
    /// `Strict` placement may need the very zone or node that the volume is in.
    NowhereToGo,
}

/// Returns the first of these waiting reasons that is about the Pod's image or configuration.
pub fn image_or_configuration_wait(waiting: &[String]) -> Option<&str> {
    waiting.iter().map(String::as_str).find(|reason| IMAGE_OR_CONFIGURATION.contains(reason))
}

impl Symptoms<'_> {
    /// Returns true if containers with these waiting reasons may be waiting for a volume.
    pub fn may_wait_for_volume(waiting: &[String]) -> bool {
        !waiting.is_empty() && waiting.iter().all(|reason| BEFORE_MOUNT.contains(&reason.as_str()))
    }

    /// Returns the evidence against the disk, in a fleet with this placement and this many members.
    pub fn evidence(self, placement: &Placement, members: u32) -> Result<Evidence, NoEvidence> {
        if let Some(message) = self.scheduler_message {
            return stranded(message, placement, members);
        }
        if let Some(reason) = image_or_configuration_wait(self.waiting) {
            return Err(NoEvidence::Waits(reason.to_owned()));
        }
        if self.waiting.iter().any(|reason| reason == "CrashLoopBackOff") {
            return crashes(self.extra);
        }
        match (&self.extra.volume_event, self.waiting.first()) {
            (Some(message), _) if Self::may_wait_for_volume(self.waiting) => volume_fails(message),
            (_, Some(reason)) => Err(NoEvidence::Waits(reason.clone())),
            (_, None) => Err(NoEvidence::NotCrashing),
        }
    }
}

fn mentions(message: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| message.contains(phrase))
}

fn crashes(extra: &MemberExtra) -> Result<Evidence, NoEvidence> {
    if extra.crash_is_not_celld {
        Err(NoEvidence::CrashIsNotCelld)
    } else if extra.out_of_memory {
        Err(NoEvidence::OutOfMemory)
    } else if extra.never_ready {
        Err(NoEvidence::NeverReady)
    } else {
        Ok(Evidence::Crashes)
    }
}

fn volume_fails(message: &str) -> Result<Evidence, NoEvidence> {
    if mentions(message, &ATTACHED_ELSEWHERE) {
        Err(NoEvidence::AttachedElsewhere)
    } else if mentions(message, &DRIVER_FAILS) {
        Err(NoEvidence::DriverFails)
    } else {
        Ok(Evidence::VolumeFails)
    }
}

/// Looks for evidence in the scheduler's message. The scheduler counts each node under the first check that the node
/// fails. It checks cordons, taints and free resources first, then the volume, and last the zone spread and the rule of
/// one member on a node.
fn stranded(message: &str, placement: &Placement, members: u32) -> Result<Evidence, NoEvidence> {
    let message = message.split("preemption:").next().unwrap_or(message);
    let Some(volume_clause) = message.split(", ").find(|clause| mentions(clause, &VOLUME_AFFINITY)) else {
        return Err(NoEvidence::VolumeNotNamed);
    };
    // These nodes have room and can reach the volume, so it is the zone spread that keeps the Pod from its disk.
    if message.contains(TOPOLOGY_SPREAD) {
        return Ok(Evidence::Stranded);
    }
    if mentions(message, &FULL_OR_CORDONED) {
        return Err(NoEvidence::FullOrCordoned);
    }
    // The nodes that fail only at the volume have room. Under `Strict` they may be in the wrong zone, or have a member.
    let nodes_with_room = volume_clause.split(" node(s)").next().and_then(|start| start.rsplit(' ').next());
    let has_free_node =
        nodes_with_room.and_then(|count| count.parse::<u32>().ok()).is_some_and(|count| count >= members);
    if placement.mode == PlacementMode::Relaxed || (placement.zones.len() <= 1 && has_free_node) {
        Ok(Evidence::Stranded)
    } else {
        Err(NoEvidence::NowhereToGo)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Crashes => "celld exits at every start",
            Self::VolumeFails => "its volume cannot attach or mount",
            Self::Stranded => "no node that it may use can reach its volume",
        })
    }
}

impl fmt::Display for NoEvidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotCrashing => "celld is not crashing, and may still be recovering",
            Self::Waits(reason) if IMAGE_OR_CONFIGURATION.contains(&reason.as_str()) => {
                return write!(f, "it waits on its image or configuration ({reason})");
            }
            Self::Waits(reason) => return write!(f, "it waits ({reason}), and no Event blames its data volume"),
            Self::OutOfMemory => "celld is killed for lack of memory (see spec.execution.memoryLimit)",
            Self::CrashIsNotCelld => "it is not celld that crashes",
            Self::NeverReady => "it has never been Ready on this template and disk",
            Self::AttachedElsewhere => "its volume is still attached to another node",
            Self::DriverFails => "the CSI driver is absent or failing",
            Self::VolumeNotNamed => "the scheduler does not blame its volume",
            Self::FullOrCordoned => "the nodes that can reach its volume may only be full or cordoned",
            Self::NowhereToGo => "Strict placement may leave a fresh disk nowhere to go",
        })
    }
}
