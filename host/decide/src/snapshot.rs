//! Everything that one pass knows about one fleet.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::{CelldFleet, CelldStorageReservation, fleet::Part, names};
use jiff::Timestamp;

use crate::{
    Comparison, Subject,
    facts::{self, Child, ClaimFacts, PodFacts, StorageClassFacts},
};

/// The state of a fleet and its surroundings. It starts from the caches, and each action's result is noted in it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The clock.
    pub now: Timestamp,
    /// The fleet.
    pub fleet: Arc<CelldFleet>,
    /// The fleets that are [related](crate::is_related) to it.
    pub related: Vec<Arc<CelldFleet>>,
    /// The API server's refusal, if the operator may not read the fleet's namespace.
    pub denied: Option<String>,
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
    /// The claims with the fleet's label and, after a live read, any other that has a member's name.
    pub claims: Vec<Arc<ClaimFacts>>,
    /// Set once all of this has been read from the API server, to the count of members whose claims were read by name.
    pub live: Option<i32>,
    /// The latest comparison of each object with what it should be. These outlive the pass.
    pub comparisons: BTreeMap<Part, Comparison>,
    /// The writes that the API server has refused in this pass, with its words.
    pub refusals: BTreeMap<Subject, String>,
    /// When a status was last written for a change of messages alone. This outlives the pass.
    pub reworded_at: Option<Timestamp>,
}

impl Snapshot {
    /// A snapshot in which nothing exists but the fleet.
    pub fn new(now: Timestamp, fleet: Arc<CelldFleet>) -> Self {
        Self {
            now,
            fleet,
            related: Vec::new(),
            denied: None,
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
        }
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

    /// The Pod of a StatefulSet's member.
    pub(crate) fn member(&self, ordinal: i32) -> Option<&PodFacts> {
        let (workload, name) = (self.workload()?, self.fleet.member_name(ordinal));
        let pod = self.pods.iter().find(|pod| pod.version.name == name)?;
        pod.ordinal(&self.fleet, workload).map(|_| &**pod)
    }

    /// The claim with a member's name, whoever owns it.
    pub(crate) fn claim(&self, ordinal: i32) -> Option<&ClaimFacts> {
        let name = self.fleet.claim_name(ordinal);
        self.claims.iter().find(|claim| claim.version.name == name).map(|claim| &**claim)
    }

    pub(crate) fn owns(&self, claim: &ClaimFacts) -> bool {
        claim.fleet_uid.as_deref() == Some(self.fleet.uid())
    }

    /// Whether the template or any Pod disagrees with the spec about being in a mesh.
    pub(crate) fn is_in_mesh_transition(&self) -> bool {
        let is_meshed = self.fleet.spec.mesh.is_some();
        let Some(workload) = self.labelled_workload() else { return false };
        let is_injected = workload.spec["template"]["metadata"]["labels"][names::ISTIO_INJECT] == "true";
        (is_meshed || self.fleet.annotation(names::ISTIO_CONTROL_PLANE).is_some())
            && (is_injected != is_meshed || self.pods.iter().any(|pod| pod.has_proxy != is_meshed))
    }
}
