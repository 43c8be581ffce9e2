//! The reads and writes that a plan can ask for.

use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::{FleetStatus, Part, RolloutStatus},
    reservation::ReservationStatus,
};
use celld_events::Event;
use celld_sandbox::Role;

use crate::{
    facts::{Child, ReplacementMarker, Version},
    fingerprint::Fingerprint,
    strategy::Strategy,
};

/// One request to the API server. Every write except a creation is conditional on the version that was observed.
#[derive(Clone, Debug)]
pub enum Action {
    /// Read the fleet and its objects from the API server, and not from the caches.
    ReadLive {
        /// The claims of all ordinals below this number are also read, by name.
        claims_below: i32,
    },
    /// Ask whether the fleet's namespace is being deleted.
    ReadNamespace,
    /// List the fleets of the whole cluster, to find those that name this fleet's bucket.
    ReadBucketUsers,
    /// List the Events of a Pod, to see whether its data volume fails.
    ReadPodEvents {
        /// The UID of the Pod.
        pod_uid: String,
        /// The name of the PersistentVolume that holds the Pod's data.
        volume: String,
    },
    /// List the Events of the object with this UID, to tell the fleet's owner why a member does not start.
    ReadWarning(String),
    /// Ask, by a dry run, whether the API server would create this object.
    DryRunCreate(Part, Box<Child>),
    /// Store a status now, because the next write relies on it.
    SaveStatus(Box<FleetStatus>),
    /// Record the Event that names what a deletion leaves behind.
    ReportKeptObjects(Event),
    /// Create the NetworkPolicy of last resort, which no plugin has rendered.
    CreateMinimalPolicy(Box<Child>),
    /// Replace the fleet's finalizers.
    SetFinalizers(Vec<String>),
    /// Set or remove one of the fleet's annotations.
    AnnotateFleet(&'static str, Option<String>),
    /// Create a reservation or a placeholder or, if it has a resourceVersion, replace the stored one.
    PutReservation(Box<CelldStorageReservation>),
    /// Set or remove annotations of the reservation.
    AnnotateReservation(Vec<(&'static str, Option<String>)>),
    /// Set or remove the annotations of the reservation that hold capacity history.
    SaveCapacityHistory(Vec<(&'static str, Option<String>)>),
    /// Replace the status of the reservation, to stop its seed.
    CancelSeed(Box<ReservationStatus>),
    /// Store in the fleet's status that it takes a slot of the rollout.
    TakeSlot(Box<RolloutStatus>),
    /// Create an object.
    Create {
        /// Which of the fleet's objects to create.
        part: Part,
        /// The object to create.
        object: Box<Child>,
        /// The fingerprint of the rendering that the object comes from.
        desired: Fingerprint,
    },
    /// Ask, by a dry run, whether an update would change anything.
    DryRunUpdate {
        /// Which of the fleet's objects to test the update on.
        part: Part,
        /// The object as the update would send it.
        object: Box<Child>,
        /// The fingerprint of the rendering that the object comes from.
        desired: Fingerprint,
    },
    /// Update an object.
    Update {
        /// Which of the fleet's objects to update.
        part: Part,
        /// The object with its new content.
        object: Box<Child>,
        /// The fingerprint of the rendering that the object comes from.
        desired: Fingerprint,
    },
    /// Change the workload's replica count and, when all members stop or start, the annotation that keeps their count.
    Scale {
        /// The workload with its new count.
        workload: Box<Child>,
        /// The fingerprint of the rendering that the workload matches, if it is known to match one.
        desired: Option<Fingerprint>,
    },
    /// Change the operator's own annotations on the workload, and nothing else.
    AnnotateWorkload {
        /// The workload with the new annotation.
        workload: Box<Child>,
        /// The fingerprint of the rendering that the workload matches, if it is known to match one.
        desired: Option<Fingerprint>,
    },
    /// Change the StatefulSet's `updateStrategy`, and nothing else.
    SetStrategy {
        /// The StatefulSet with its new strategy.
        workload: Box<Child>,
        /// The fingerprint of the rendering that the workload matches, if it is known to match one.
        desired: Option<Fingerprint>,
    },
    /// Delete the Pod of a member that is down on an old template.
    DeleteOutdatedPod(Version),
    /// Delete a member's Pod.
    DeletePod {
        /// The Pod is deleted only if it still has this UID and resourceVersion.
        pod: Version,
        /// True to remove the Pod without waiting for its node.
        force: bool,
    },
    /// Put a replacement marker on a Pod, as the first step of replacing its disk. The marker's finalizer keeps the
    /// StatefulSet from creating the Pod again too early.
    BeginReplacement {
        /// The Pod whose disk is to be replaced.
        pod: Version,
        /// The marker, which names the claim to delete.
        replacement_marker: ReplacementMarker,
        /// The healing plugin's message.
        message: String,
    },
    /// Record in a Pod's replacement marker that the operator itself deleted the Pod.
    CommitReplacement {
        /// The Pod that has the marker.
        pod: Version,
        /// The marker, now with `committed` set.
        replacement_marker: ReplacementMarker,
    },
    /// Remove the replacement marker from a Pod.
    RemoveReplacementMarker(Version),
    /// Carry out an action and, if it succeeds, report it in an Event, in the fleet's conditions, or in both.
    WithMessages {
        /// The action to carry out.
        action: Box<Action>,
        /// The Event to record, or `None` if the action is reported only in the conditions.
        event: Option<Event>,
        /// The message for the fleet's conditions, if the action is the one repair that a reconcile may make.
        repair: Option<String>,
    },
    /// Delete an object that the fleet no longer needs. A workload stays until its Pods are gone.
    Delete(Part, Version),
    /// Delete a claim, and with it a member's disk.
    DeleteClaim(Version),
    /// Raise the size that a claim requests.
    ExpandClaim {
        /// The claim to expand.
        claim: Version,
        /// The new size.
        size_gib: i32,
    },
    /// Give a member's Pod the label with the fleet's name. This write is conditional only on the Pod's UID.
    LabelPod(Version),
    /// Remove a Pod's scheduling gate.
    RemoveSchedulingGate {
        /// The Pod that has the gate.
        pod: Version,
        /// The zone to pin the Pod to, if any.
        zone: Option<String>,
    },
}

/// What a request applies to. A plan does not repeat a request whose target was refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The fleet's storage reservation.
    Reservation,
    /// One of the fleet's objects.
    Part(Part),
    /// The fleet's slot in the rollout.
    Slot,
    /// The workload's replica count, without the rest of the workload.
    Count,
    /// The StatefulSet's `updateStrategy`, without the rest of the StatefulSet.
    Strategy,
    /// A status that a write relies on.
    Status,
    /// The list of a Pod's Events.
    PodEvents,
    /// The list of Events that only the fleet's status uses.
    Warning,
    /// The size of the claim of this name.
    ClaimSize(String),
    /// The NetworkPolicy of last resort.
    MinimalPolicy,
    /// The capacity history.
    History,
    /// The operator's own annotations on the workload.
    WorkloadAnnotation,
    /// The replacement marker on the Pod of this name.
    ReplacementMarker(String),
    /// The label with the fleet's name, on any Pod.
    PodLabel,
    /// The Pod of this name.
    Pod(String),
    /// The claim of this name.
    Claim(String),
}

/// The ways in which the operator repairs a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepairKind {
    /// The member's Pod is removed without waiting for its node.
    ForceDelete,
    /// The member's Pod is deleted, and its disk stays.
    Restart,
    /// The member's claim is deleted, so that it starts on an empty disk.
    ReplaceDisk,
}

impl Action {
    /// Returns the action itself, without the Event or the message that goes with it.
    pub fn without_messages(&self) -> &Self {
        match self {
            Self::WithMessages { action, .. } => action.without_messages(),
            action => action,
        }
    }

    /// Returns the kind of repair that this action completes, if it completes one.
    pub fn repair_kind(&self) -> Option<RepairKind> {
        let Self::WithMessages { action, repair: Some(_), .. } = self else { return None };
        match **action {
            Self::DeletePod { force: true, .. } => Some(RepairKind::ForceDelete),
            Self::DeletePod { force: false, .. } | Self::DeleteOutdatedPod(_) => Some(RepairKind::Restart),
            Self::DeleteClaim(_) => Some(RepairKind::ReplaceDisk),
            _ => None,
        }
    }

    /// Returns the role of the plugin whose answer this action carries out, if any.
    pub fn role(&self) -> Option<Role> {
        match self {
            Self::Create { .. } | Self::Update { .. } => Some(Role::Render),
            Self::Scale { .. } => Some(Role::Capacity),
            Self::DeletePod { .. }
            | Self::BeginReplacement { .. }
            | Self::DeleteClaim(_)
            | Self::RemoveReplacementMarker(_) => Some(Role::Healing),
            Self::Delete(part, _) if part.is_owned() => Some(Role::Render),
            Self::WithMessages { action, .. } => action.role(),
            _ => None,
        }
    }

    /// Returns the key under which a refusal of this action is recorded. If there is no key, a refusal ends the
    /// reconcile.
    pub fn target(&self) -> Option<Target> {
        match self {
            Self::ReadLive { .. }
            | Self::ReadNamespace
            | Self::ReadBucketUsers
            | Self::SetFinalizers(_)
            | Self::AnnotateFleet(..)
            | Self::ReportKeptObjects(_) => None,
            Self::ReadPodEvents { .. } => Some(Target::PodEvents),
            Self::ReadWarning(_) => Some(Target::Warning),
            Self::ExpandClaim { claim, .. } => Some(Target::ClaimSize(claim.name.clone())),
            Self::LabelPod(_) => Some(Target::PodLabel),
            Self::SaveStatus(_) => Some(Target::Status),
            Self::CreateMinimalPolicy(_) => Some(Target::MinimalPolicy),
            Self::SetStrategy { .. } => Some(Target::Strategy),
            Self::PutReservation(_) | Self::AnnotateReservation(_) | Self::CancelSeed(_) => Some(Target::Reservation),
            Self::Create { part, .. }
            | Self::DryRunUpdate { part, .. }
            | Self::Update { part, .. }
            | Self::DryRunCreate(part, _)
            | Self::Delete(part, _) => Some(Target::Part(*part)),
            Self::TakeSlot(_) => Some(Target::Slot),
            Self::Scale { .. } => Some(Target::Count),
            Self::DeleteClaim(claim) => Some(Target::Claim(claim.name.clone())),
            Self::RemoveSchedulingGate { pod, .. }
            | Self::DeletePod { pod, .. }
            | Self::BeginReplacement { pod, .. }
            | Self::DeleteOutdatedPod(pod)
            | Self::CommitReplacement { pod, .. } => Some(Target::Pod(pod.name.clone())),
            Self::RemoveReplacementMarker(pod) => Some(Target::ReplacementMarker(pod.name.clone())),
            Self::SaveCapacityHistory(_) => Some(Target::History),
            Self::AnnotateWorkload { .. } => Some(Target::WorkloadAnnotation),
            Self::WithMessages { action, .. } => action.target(),
        }
    }

    /// Describes the write for a person. Returns `None` for a read or a dry run.
    pub fn describe(&self, fleet: &CelldFleet) -> Option<String> {
        Some(match self {
            Self::ReadLive { .. }
            | Self::ReadNamespace
            | Self::ReadBucketUsers
            | Self::ReadPodEvents { .. }
            | Self::ReadWarning(_)
            | Self::DryRunCreate(..)
            | Self::DryRunUpdate { .. } => return None,
            Self::SaveStatus(_) => "store a record in the fleet's status".to_owned(),
            Self::ReportKeptObjects(event) => format!("record the Event {}", event.reason),
            Self::CreateMinimalPolicy(_) => format!("create a minimal {}", Part::NetworkPolicy.title(fleet)),
            Self::SetStrategy { workload, .. } => {
                let title = Part::Workload.title(fleet);
                match Strategy::of(workload) {
                    Strategy::Partition(partition) => format!("set the partition of the {title} to {partition}"),
                    Strategy::OnDelete => format!("set the update strategy of the {title} to OnDelete"),
                }
            }
            Self::SetFinalizers(names) => format!("set the fleet's finalizers to [{}]", names.join(", ")),
            Self::AnnotateFleet(key, _) => format!("write the fleet's annotation {key}"),
            Self::PutReservation(new) => {
                let verb = if new.metadata.resource_version.is_some() { "update" } else { "create" };
                let noun = if new.spec.is_placeholder() { "placeholder" } else { "reservation" };
                format!("{verb} the {noun} {}", new.metadata.name.as_deref().unwrap_or_default())
            }
            Self::AnnotateReservation(changes) | Self::SaveCapacityHistory(changes) => {
                let keys: Vec<_> = changes.iter().map(|(key, _)| *key).collect();
                format!("write the reservation's annotation {}", keys.join(" and "))
            }
            Self::CancelSeed(_) => "cancel the seed".to_owned(),
            Self::TakeSlot(_) => "record the start of the fleet's rollout in its status".to_owned(),
            Self::Create { part, .. } => format!("create the {}", part.title(fleet)),
            Self::Update { part, .. } => format!("update the {}", part.title(fleet)),
            Self::Delete(part, _) => format!("delete the {}", part.title(fleet)),
            Self::Scale { workload, .. } => {
                format!("scale the {} to {}", Part::Workload.title(fleet), workload.replicas())
            }
            Self::AnnotateWorkload { .. } => {
                format!("write an annotation of the {}", Part::Workload.title(fleet))
            }
            Self::DeletePod { pod, force: true } => format!("force-delete the Pod {}", pod.name),
            Self::DeletePod { pod, force: false } | Self::DeleteOutdatedPod(pod) => {
                format!("delete the Pod {}", pod.name)
            }
            Self::BeginReplacement { pod, .. } => format!("begin to replace the disk of {}", pod.name),
            Self::CommitReplacement { pod, .. } => format!("commit the disk replacement of {}", pod.name),
            Self::RemoveReplacementMarker(pod) => format!("take the replacement hold off the Pod {}", pod.name),
            Self::DeleteClaim(claim) => format!("delete the claim {}", claim.name),
            Self::ExpandClaim { claim, size_gib } => format!("expand the claim {} to {size_gib} GiB", claim.name),
            Self::LabelPod(pod) => format!("label the Pod {} with the fleet's name", pod.name),
            Self::RemoveSchedulingGate { pod, .. } => format!("lift the scheduling gate of the Pod {}", pod.name),
            Self::WithMessages { action, .. } => return action.describe(fleet),
        })
    }
}
