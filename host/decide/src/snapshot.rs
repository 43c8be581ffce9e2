//! Everything that one pass knows about one fleet.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::{Kind, Part, ShadowStatus},
    names,
};
use jiff::Timestamp;

use crate::{
    CapacityMemory, Comparison, Target,
    facts::{self, Child, ClaimFacts, PodFacts, StorageClassFacts, Version},
    healing::Timers,
    rollout::RolloutPermit,
    samples::Samples,
};

/// The state of a fleet and its surroundings. It starts from the caches, and each action's result is noted in it.
#[derive(Clone, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "they are unrelated facts")]
pub struct Snapshot {
    /// The clock.
    pub now: Timestamp,
    /// A clock that never jumps. Only the difference between two of its readings means anything.
    pub monotonic: Duration,
    /// The fleet.
    pub fleet: Arc<CelldFleet>,
    /// The fleets that are [related](crate::is_related) to it.
    pub related: Vec<Arc<CelldFleet>>,
    /// Whether any version of the fleet that this process has seen asked for an orphaning delete.
    pub was_deleted_as_orphan: bool,
    /// While there is no reservation: the other fleets that name the same bucket. None until they have been read.
    pub bucket_users: Option<Vec<Arc<CelldFleet>>>,
    /// The API server's refusal, if the operator may not read the fleet's namespace.
    pub denied: Option<String>,
    /// The optional kinds that cannot be used there.
    pub unavailable: BTreeMap<Kind, Unavailable>,
    /// Whether that namespace is being deleted, once it has been asked.
    pub namespace_terminating: Option<bool>,
    /// Whether the fleet's ServiceAccount exists.
    pub has_service_account: bool,
    /// The fleet's StorageClass.
    pub storage_class: Option<Arc<StorageClassFacts>>,
    /// The reservation with the fleet's reservation name, whoever owns it.
    pub reservation: Option<Arc<CelldStorageReservation>>,
    /// For a preview's fleet, the reservation of the whole bucket.
    pub pool_reservation: Option<Arc<CelldStorageReservation>>,
    /// The objects with the fleet's names. The caches see only those with a fleet label.
    pub children: BTreeMap<Part, Arc<Child>>,
    /// The Pods with the fleet's label.
    pub pods: Vec<Arc<PodFacts>>,
    /// Pods that are held for a replacement of this fleet's, and have lost its label.
    pub disowned_pods: Vec<Arc<PodFacts>>,
    /// While the fleet is being deleted: each Pod as it was when its celld had just ended, even if it is gone now.
    pub stopped_pods: Vec<Arc<PodFacts>>,
    /// The objects whose creation a dry run has accepted in this pass.
    pub accepted: BTreeSet<Part>,
    /// Whether this pass has recorded the Event that names what a deletion leaves behind.
    pub has_reported_kept_objects: bool,
    /// The UIDs of the ReplicaSets with the fleet's label, each with that of its Deployment.
    pub replica_sets: Vec<Arc<(String, String)>>,
    /// The claims with the fleet's label and, after a live read, any other that has a member's name.
    pub claims: Vec<Arc<ClaimFacts>>,
    /// Set once all of this has been read from the API server, to the count of members whose claims were read by name.
    pub live: Option<i32>,
    /// The latest comparison of each object with what it should be. These outlive the pass.
    pub comparisons: BTreeMap<Part, Comparison>,
    /// The writes that the API server has refused in this pass, with its words.
    pub refusals: BTreeMap<Target, String>,
    /// When a status was last written for a change of messages alone. This outlives the pass.
    pub reworded_at: Option<Timestamp>,
    /// The latest round of questions to the members. This outlives the pass.
    pub samples: Option<Arc<Samples>>,
    /// The time of the last observation that a status has reported. This outlives the pass.
    pub reported: Option<Timestamp>,
    /// What is known of the capacity policy. This outlives the pass.
    pub capacity: CapacityMemory,
    /// The disk replacement that this process began. This outlives the pass.
    pub replacement: Option<Replacement>,
    /// When each Pod, by its UID, stopped waiting on its image or configuration. This outlives the pass.
    pub(crate) unblocked_at: BTreeMap<String, Timestamp>,
    /// How long this process has seen the members as they are. This outlives the pass.
    pub(crate) timers: Timers,
    /// The latest read of the Events of a Pod that may be waiting for its volume. This outlives the pass.
    pub pod_events: Option<PodEvents>,
    /// Whether this process has reported on the fleet before. This outlives the pass.
    pub has_reported: bool,
    /// How many writes of the strategy in a row came back with another Pod template. This outlives the pass.
    pub template_changes_by_admission: u32,
    /// What the rollout lets the fleet do.
    pub permit: RolloutPermit,
    /// What the candidates bound to it last said; none until they have.
    pub shadows: Option<Vec<ShadowStatus>>,
    /// The repair that this pass has made.
    pub repaired: Option<String>,
}

/// Why objects of a kind cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// The cluster does not serve it.
    Absent,
    /// The API server answered with these words.
    Refused(String),
}

/// What one read of a Pod's Events showed.
#[derive(Clone, Debug)]
pub struct PodEvents {
    /// The UID of the Pod.
    pub pod_uid: String,
    /// The monotonic clock of the pass that read them.
    pub read_at: Duration,
    /// The message of the latest Event, if it says that the data volume cannot attach or mount.
    pub volume_failure: Option<String>,
}

/// How far this process has taken a disk replacement. Without it, only a committed one goes on.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// The Pod, at the version that placing the hold gave it.
    pub pod: Version,
    /// Whether the API server has acknowledged the operator's own delete of it.
    pub is_deleted: bool,
    /// What the plugin said.
    pub message: String,
}

impl Snapshot {
    /// A snapshot in which nothing exists but the fleet.
    pub fn new(now: Timestamp, fleet: Arc<CelldFleet>) -> Self {
        Self {
            now,
            monotonic: Duration::ZERO,
            fleet,
            was_deleted_as_orphan: false,
            bucket_users: None,
            stopped_pods: Vec::new(),
            accepted: BTreeSet::new(),
            has_reported_kept_objects: false,
            timers: Timers::default(),
            pod_events: None,
            has_reported: false,
            template_changes_by_admission: 0,
            related: Vec::new(),
            denied: None,
            unavailable: BTreeMap::new(),
            namespace_terminating: None,
            has_service_account: false,
            storage_class: None,
            reservation: None,
            pool_reservation: None,
            children: BTreeMap::new(),
            pods: Vec::new(),
            claims: Vec::new(),
            live: None,
            comparisons: BTreeMap::new(),
            refusals: BTreeMap::new(),
            reworded_at: None,
            disowned_pods: Vec::new(),
            replica_sets: Vec::new(),
            samples: None,
            reported: None,
            capacity: CapacityMemory::default(),
            replacement: None,
            unblocked_at: BTreeMap::new(),
            permit: RolloutPermit::default(),
            shadows: None,
            repaired: None,
        }
    }

    /// Takes over from the last pass what outlives a pass.
    #[must_use]
    pub fn after(self, last: Self) -> Self {
        let is_unready = |uid: &String| self.pods.iter().any(|pod| pod.version.uid == *uid && !pod.ready);
        let mut unblocked_at = last.unblocked_at;
        let blocked = last.pods.iter().filter(|pod| pod.waits_on_image_or_configuration());
        unblocked_at.extend(blocked.map(|pod| (pod.version.uid.clone(), self.now)));
        unblocked_at.retain(|uid, _| is_unready(uid));
        Self {
            comparisons: last.comparisons,
            reworded_at: last.reworded_at,
            samples: last.samples,
            reported: last.reported,
            capacity: last.capacity,
            replacement: last.replacement,
            unblocked_at,
            timers: last.timers,
            pod_events: last.pod_events.filter(|read| is_unready(&read.pod_uid)),
            has_reported: last.has_reported,
            template_changes_by_admission: last.template_changes_by_admission,
            ..self
        }
    }

    /// Whether members may be running with no NetworkPolicy in front of them.
    pub fn lacks_network_policy(&self) -> bool {
        let has_members = self.labelled_workload().is_some() || self.pods.iter().any(|pod| !pod.finished);
        has_members && self.denied.is_none() && !self.children.contains_key(&Part::NetworkPolicy)
    }

    /// Whether the claim of any member, a leaving one included, is `Lost` or being deleted.
    pub(crate) fn has_lost_or_deleted_claim(&self) -> bool {
        self.claims.iter().any(|claim| claim.is_lost_or_deleted() && self.owns(claim) && self.pod_of(claim).is_some())
    }

    /// The count that a missing workload is created with: the one that it had, if it has existed.
    pub(crate) fn count_to_create(&self) -> i32 {
        self.last_applied_replicas().unwrap_or(self.fleet.spec.replicas)
    }

    /// The last count above zero that the fleet's status has reported for its workload.
    pub(crate) fn last_applied_replicas(&self) -> Option<i32> {
        let status = self.fleet.status.as_ref()?;
        if status.applied_replicas > 0 { Some(status.applied_replicas) } else { status.last_applied_replicas }
    }

    /// Whether nobody waits on a pass: the spec has been answered, every member is Ready, and none is to sleep or wake.
    pub fn is_idle(&self) -> bool {
        let (fleet, has_sleep_annotation) = (&self.fleet, self.fleet.annotation(names::SLEEPING).is_some());
        fleet.status.as_ref().map(|status| status.observed_generation) == fleet.metadata.generation
            && self.workload().is_some_and(|it| it.is_rolled_out() && has_sleep_annotation == (it.replicas() == 0))
    }

    /// Whether the fleet may have this part, or may need it.
    pub fn concerns(&self, part: Part) -> bool {
        let fleet = &self.fleet;
        let has_been_routed = || {
            let condition = fleet.status.as_ref().and_then(|status| status.condition(crate::routing::CONDITION));
            condition.is_some_and(|condition| condition.reason != "Disabled")
        };
        !part.is_owned()
            || self.children.contains_key(&part)
            || if part.is_routing() {
                fleet.spec.routing.is_some() || has_been_routed()
            } else {
                fleet.spec.mesh.is_some() || fleet.annotation(names::ISTIO_CONTROL_PLANE).is_some()
            }
    }

    pub(crate) fn own_reservation(&self) -> Option<&CelldStorageReservation> {
        self.reservation.as_deref().filter(|stored| stored.spec.fleet_uid == self.fleet.uid())
    }

    /// Whether the workload controls a Pod, itself or through a ReplicaSet.
    pub(crate) fn controls(&self, pod: &PodFacts) -> bool {
        let workload = self.workload().and_then(|workload| workload.metadata.uid.as_ref());
        pod.controller.as_ref().zip(workload).is_some_and(|((_, owner), workload)| {
            owner == workload || self.replica_sets.iter().any(|set| (&set.0, &set.1) == (owner, workload))
        })
    }

    /// The workload, if it is the fleet's own and is not being deleted.
    pub fn workload(&self) -> Option<&Child> {
        self.labelled_workload().filter(|workload| workload.belongs_to(&self.fleet))
    }

    /// The workload as status reports it: an owner reference does not hide its counts.
    pub(crate) fn labelled_workload(&self) -> Option<&Child> {
        let workload = self.children.get(&Part::Workload)?;
        (facts::fleet_uid(&workload.metadata) == Some(self.fleet.uid()) && !workload.is_terminating())
            .then_some(workload)
    }

    pub(crate) fn pod(&self, name: &str) -> Option<&PodFacts> {
        find(&self.pods, name, |pod| &pod.version)
    }

    /// The Pod of a StatefulSet's member.
    pub(crate) fn member(&self, ordinal: i32) -> Option<&PodFacts> {
        let (workload, name) = (self.workload()?, self.fleet.member_name(ordinal));
        self.pod(&name).filter(|pod| pod.ordinal(&self.fleet, workload).is_some())
    }

    /// The claim with a member's name, whoever owns it.
    pub(crate) fn claim(&self, ordinal: i32) -> Option<&ClaimFacts> {
        find(&self.claims, &self.fleet.claim_name(ordinal), |claim| &claim.version)
    }

    /// The Pod that is named to use this claim.
    pub(crate) fn pod_of(&self, claim: &ClaimFacts) -> Option<&PodFacts> {
        self.pod(claim.version.name.strip_prefix(names::DATA_VOLUME)?.strip_prefix('-')?)
    }

    pub(crate) fn owns(&self, claim: &ClaimFacts) -> bool {
        claim.fleet_uid.as_deref() == Some(self.fleet.uid())
    }

    /// Whether the template or any Pod disagrees with the spec about being in a mesh.
    pub(crate) fn is_in_mesh_transition(&self) -> bool {
        let is_meshed = self.fleet.spec.mesh.is_some();
        let Some(workload) = self.labelled_workload() else { return false };
        let is_injected = || workload.spec.read()["template"]["metadata"]["labels"][names::ISTIO_INJECT] == "true";
        (is_meshed || self.fleet.annotation(names::ISTIO_CONTROL_PLANE).is_some())
            && (is_injected() != is_meshed || self.pods.iter().any(|pod| !pod.finished && pod.has_proxy != is_meshed))
    }
}

/// Caches and lists are in order of name, which makes this fast. It is right in any order.
fn find<'a, T>(all: &'a [Arc<T>], name: &str, version: fn(&T) -> &Version) -> Option<&'a T> {
    let sorted = all.binary_search_by(|it| version(it).name.as_str().cmp(name)).ok();
    Some(&all[sorted.or_else(|| all.iter().position(|it| version(it).name == name))?])
}
