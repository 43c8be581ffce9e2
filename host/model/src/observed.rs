//! What a reconcile has observed of one fleet.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use celld_api::{
    CelldFleet, CelldStorageReservation, Time,
    fleet::{ConditionType, DiskStatus, Kind, Part, RolloutStatus, RouteReason, ShadowStatus},
    names,
};
use jiff::Timestamp;

use crate::{
    facts::{self, Child, ClaimFacts, PodFacts, StorageClassFacts, Version},
    rollout_permit::RolloutPermit,
};

/// The observed state of one fleet and its objects. It starts as a copy of the caches, and is updated after each write
/// of the reconcile.
#[derive(Clone, Debug)]
pub struct Observed {
    /// The time at which the reconcile began.
    pub now: Timestamp,
    /// The start of the reconcile on a monotonic clock. Only the difference between two such readings has a meaning.
    pub monotonic: Duration,
    /// The fleet that is reconciled.
    pub fleet: Arc<CelldFleet>,
    /// The other fleets of the namespace whose objects could have the same names as this fleet's.
    pub related: Vec<Arc<CelldFleet>>,
    /// True if any version of the fleet that this process has seen asked for an orphaning delete.
    pub was_deleted_as_orphan: bool,
    /// The other fleets whose storage overlaps this fleet's. They are read only while the fleet has no reservation.
    pub bucket_users: Option<Vec<Arc<CelldFleet>>>,
    /// The API server's message, if the operator may not read the fleet's namespace.
    pub denied: Option<String>,
    /// The optional kinds that cannot be used in the fleet's namespace.
    pub unavailable: BTreeMap<Kind, Unavailable>,
    /// True if the fleet's namespace is being deleted. It is `None` until the namespace has been read.
    pub namespace_terminating: Option<bool>,
    /// True if the fleet's ServiceAccount exists.
    pub has_service_account: bool,
    /// The fleet's StorageClass, if it names one that exists.
    pub storage_class: Option<Arc<StorageClassFacts>>,
    /// The reservation that has the name of the fleet's reservation, whoever owns it. A placeholder does not count.
    pub reservation: Option<Arc<CelldStorageReservation>>,
    /// The placeholders that the fleet and its pool need. While the fleet has no reservation, this also has the
    /// reservations of the other fleets and pools in buckets of the same name.
    pub bucket_reservations: Vec<Arc<CelldStorageReservation>>,
    /// The reservation of the pool, if this is a preview's fleet.
    pub pool_reservation: Option<Arc<CelldStorageReservation>>,
    /// The objects that have the names of the fleet's objects. The caches see only those with a fleet label.
    pub children: BTreeMap<Part, Arc<Child>>,
    /// The Pods with the fleet's label.
    pub pods: Vec<Arc<PodFacts>>,
    /// The Pods that are marked for a disk replacement of this fleet, and have lost the fleet's label.
    pub disowned_pods: Vec<Arc<PodFacts>>,
    /// Each Pod as it was when its celld container ended, even if the Pod is gone. These are kept only while the fleet
    /// is being deleted.
    pub stopped_pods: Vec<Arc<PodFacts>>,
    /// The UIDs of the ReplicaSets with the fleet's label, each with the UID of its Deployment.
    pub replica_sets: Vec<Arc<(String, String)>>,
    /// The claims with the fleet's label. A live read adds any other claim that has the name of a member's.
    pub claims: Vec<Arc<ClaimFacts>>,
    /// The configuration that the last reconcile rendered the fleet with, if that reconcile did not write the status.
    pub unstored_configuration: Option<String>,
    /// What the rollout lets the fleet do.
    pub permit: RolloutPermit,
    /// The latest results of the fleet's shadow plugins, or `None` if they have not run yet.
    pub shadows: Option<Vec<ShadowStatus>>,
}

/// Why objects of a kind cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// The cluster does not serve the kind.
    Absent,
    /// The API server refused the request with this message.
    Refused(String),
}

impl Observed {
    /// Describes a cluster in which nothing exists but the fleet.
    pub fn new(now: Timestamp, fleet: Arc<CelldFleet>) -> Self {
        Self {
            now,
            monotonic: Duration::ZERO,
            fleet,
            related: Vec::new(),
            was_deleted_as_orphan: false,
            bucket_users: None,
            denied: None,
            unavailable: BTreeMap::new(),
            namespace_terminating: None,
            has_service_account: false,
            storage_class: None,
            reservation: None,
            bucket_reservations: Vec::new(),
            pool_reservation: None,
            children: BTreeMap::new(),
            pods: Vec::new(),
            disowned_pods: Vec::new(),
            stopped_pods: Vec::new(),
            replica_sets: Vec::new(),
            claims: Vec::new(),
            unstored_configuration: None,
            permit: RolloutPermit::default(),
            shadows: None,
        }
    }

    /// Returns `status.rollout` as it is stored.
    pub fn rollout_status(&self) -> Option<&RolloutStatus> {
        self.fleet.status.as_ref()?.rollout.as_ref()
    }

    /// Returns the fingerprint of the configuration that the fleet was last rendered with.
    pub fn last_configuration(&self) -> Option<&String> {
        self.unstored_configuration.as_ref().or_else(|| self.rollout_status()?.configuration.as_ref())
    }

    /// Returns the time at which a policy began to change the fleet's objects, if that change is still rolling, soaking
    /// or stalled.
    pub fn unfinished_change_since(&self) -> Option<Timestamp> {
        self.rollout_status().filter(|status| status.record.changed)?.since.map(Time::timestamp)
    }

    /// Returns `status.disks` as it is stored.
    pub fn disk_status(&self) -> Option<&DiskStatus> {
        self.fleet.status.as_ref()?.disks.as_ref()
    }

    /// Returns the revision on which a member has been Ready with its present disk, since it last joined the fleet.
    pub fn ready_revision(&self, ordinal: i32) -> Option<&String> {
        let disks = self.disk_status()?;
        let claim = self.claim(ordinal)?;
        if disks.ready_claims.contains(&claim.version.uid) { disks.ready_revision.as_ref() } else { None }
    }

    /// Returns true if members may be running with no NetworkPolicy in front of them.
    pub fn lacks_network_policy(&self) -> bool {
        let has_members = self.labelled_workload().is_some() || self.pods.iter().any(|pod| !pod.finished);
        has_members && self.denied.is_none() && !self.children.contains_key(&Part::NetworkPolicy)
    }

    /// Returns true if the claim of any member, a leaving one included, is `Lost` or being deleted.
    pub fn has_lost_or_deleted_claim(&self) -> bool {
        self.claims.iter().any(|claim| claim.is_lost_or_deleted() && self.owns(claim) && self.pod_of(claim).is_some())
    }

    /// Returns the replica count to create a missing workload with. A workload that existed before gets its last count.
    pub fn count_to_create(&self) -> i32 {
        self.last_applied_replicas().unwrap_or(self.fleet.spec.replicas)
    }

    /// Returns the last count above zero that the fleet's status has reported for its workload.
    pub fn last_applied_replicas(&self) -> Option<i32> {
        let status = self.fleet.status.as_ref()?;
        if status.applied_replicas > 0 { Some(status.applied_replicas) } else { status.last_applied_replicas }
    }

    /// Returns the count to start again with, if the operator has stopped the members or is stopping them.
    pub fn stopped_replicas(&self) -> Option<i32> {
        self.workload()?.stopped_replicas()
    }

    /// Returns true if the fleet's owner wants the members stopped, or if they have not started again since a stop.
    pub fn is_in_full_stop(&self) -> bool {
        self.fleet.is_stopped() || self.stopped_replicas().is_some()
    }

    /// Returns true if the workload is stopped although the fleet's owner wants the members to run.
    pub fn is_waiting_to_start(&self) -> bool {
        self.stopped_replicas().is_some() && !self.fleet.is_stopped()
    }

    /// Returns the image in the workload's template or, while the workload is missing, the image that it last had.
    pub fn workload_image(&self) -> Option<&str> {
        match self.labelled_workload() {
            Some(workload) => workload.spec.image(),
            None => self.fleet.status.as_ref()?.runtime_image.as_deref(),
        }
    }

    /// Returns true if the workload is stopped and its controller knows that, and no Pod can still be running.
    pub fn has_fully_stopped(&self) -> bool {
        let is_at_zero = self.workload().is_some_and(|workload| workload.replicas() == 0 && workload.is_observed());
        self.stopped_replicas().is_some() && is_at_zero && self.pods.iter().all(|pod| pod.finished)
    }

    /// Returns true if nobody is waiting for a reconcile: the status is for the current spec, every member is Ready or
    /// is meant to be stopped, and the fleet is not about to sleep or wake.
    pub fn is_idle(&self) -> bool {
        let fleet = &self.fleet;
        let has_sleep_annotation = fleet.annotation(names::SLEEPING).is_some();
        let is_running =
            self.workload().is_some_and(|it| it.is_rolled_out() && has_sleep_annotation == (it.replicas() == 0));
        fleet.status.as_ref().map(|status| status.observed_generation) == fleet.metadata.generation
            && (is_running || fleet.is_stopped() && self.has_fully_stopped())
    }

    /// Returns true if the fleet may have this object, or may need it.
    pub fn may_use(&self, part: Part) -> bool {
        let fleet = &self.fleet;
        let has_been_routed = || {
            let condition = fleet.status.as_ref().and_then(|status| status.condition(ConditionType::RoutingReady));
            condition.is_some_and(|condition| !condition.has_reason(RouteReason::Disabled))
        };
        if !part.is_owned() || self.children.contains_key(&part) {
            return true;
        }
        if part.is_routing() {
            fleet.spec.routing.is_some() || has_been_routed()
        } else {
            fleet.spec.mesh.is_some() || fleet.annotation(names::ISTIO_CONTROL_PLANE).is_some()
        }
    }

    /// Returns the reservation, if it belongs to this fleet.
    pub fn own_reservation(&self) -> Option<&CelldStorageReservation> {
        self.reservation.as_deref().filter(|stored| stored.spec.fleet_uid == self.fleet.uid())
    }

    /// Returns true if the workload controls a Pod, directly or through a ReplicaSet.
    pub fn controls(&self, pod: &PodFacts) -> bool {
        let workload = self.workload().and_then(|workload| workload.metadata.uid.as_ref());
        pod.controller.as_ref().zip(workload).is_some_and(|((_, owner), workload)| {
            owner == workload || self.replica_sets.iter().any(|set| (&set.0, &set.1) == (owner, workload))
        })
    }

    /// Returns the workload, if it is the fleet's own and is not being deleted.
    pub fn workload(&self) -> Option<&Child> {
        self.labelled_workload().filter(|workload| workload.belongs_to(&self.fleet))
    }

    /// Returns the workload if it has the fleet's label and is not being deleted, even if it has an owner reference.
    /// The fleet's status reports the counts of this workload.
    pub fn labelled_workload(&self) -> Option<&Child> {
        let workload = self.children.get(&Part::Workload)?;
        let has_label = facts::fleet_uid(&workload.metadata) == Some(self.fleet.uid());
        if has_label && !workload.is_terminating() { Some(workload) } else { None }
    }

    /// Returns the Pod of this name, if it has the fleet's label.
    pub fn pod(&self, name: &str) -> Option<&PodFacts> {
        find(&self.pods, name, |pod| &pod.version)
    }

    /// Returns the Pod of a StatefulSet's member.
    pub fn member(&self, ordinal: i32) -> Option<&PodFacts> {
        let workload = self.workload()?;
        let name = self.fleet.member_name(ordinal);
        self.pod(&name).filter(|pod| pod.ordinal(&self.fleet, workload).is_some())
    }

    /// Returns the claim with a member's name, whoever owns it.
    pub fn claim(&self, ordinal: i32) -> Option<&ClaimFacts> {
        find(&self.claims, &self.fleet.claim_name(ordinal), |claim| &claim.version)
    }

    /// Returns the Pod whose name corresponds to this claim's name.
    pub fn pod_of(&self, claim: &ClaimFacts) -> Option<&PodFacts> {
        self.pod(claim.version.name.strip_prefix(names::DATA_VOLUME)?.strip_prefix('-')?)
    }

    /// Returns true if a claim has this fleet's label.
    pub fn owns(&self, claim: &ClaimFacts) -> bool {
        claim.fleet_uid.as_deref() == Some(self.fleet.uid())
    }

    /// Returns true if the fleet is joining or leaving a mesh. That begins with an edit of `spec.mesh`, and ends when
    /// every Pod agrees with the spec. A Pod that lacks its proxy at any other time does not begin a transition.
    pub fn is_in_mesh_transition(&self) -> bool {
        let is_meshed = self.fleet.spec.mesh.is_some();
        if !is_meshed && self.fleet.annotation(names::ISTIO_CONTROL_PLANE).is_none() {
            return false;
        }
        let Some(workload) = self.labelled_workload() else { return false };
        let template_asks_for_proxy =
            workload.spec.read()["template"]["metadata"]["labels"][names::ISTIO_INJECT] == "true";
        if template_asks_for_proxy != is_meshed {
            return true;
        }
        // The PeerAuthentication exists only during a transition.
        let has_begun = self.children.contains_key(&Part::PeerAuthentication);
        let predates_the_edit = |pod: &PodFacts| pod.asks_for_proxy != is_meshed && self.controls(pod);
        self.pods.iter().any(|pod| !pod.finished && pod.has_proxy != is_meshed && (has_begun || predates_the_edit(pod)))
    }

    /// Returns a member of a meshed fleet that runs without Istio's proxy, and that the other members therefore refuse.
    pub fn member_without_proxy(&self) -> Option<&PodFacts> {
        self.fleet.spec.mesh.as_ref()?;
        let lacks_proxy = |pod: &&PodFacts| !pod.finished && !pod.has_proxy && self.controls(pod);
        self.pods.iter().map(|pod| &**pod).find(lacks_proxy)
    }
}

/// Finds an object by name. Caches and lists are sorted by name, so a binary search is tried first. The result is
/// correct in any order.
fn find<'a, T>(all: &'a [Arc<T>], name: &str, version: fn(&T) -> &Version) -> Option<&'a T> {
    let index = match all.binary_search_by(|it| version(it).name.as_str().cmp(name)) {
        Ok(index) => index,
        Err(_) => all.iter().position(|it| version(it).name == name)?,
    };
    Some(&all[index])
}
