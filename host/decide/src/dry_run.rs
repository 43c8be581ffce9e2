//! What an action would do, in words and to a snapshot, for a pass that writes nothing.

use std::sync::Arc;

use celld_api::{CelldFleet, fleet::Part};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::{Action, Comparison, PodEvents, Snapshot, facts::PodFacts, strategy::Strategy};

impl Action {
    /// The write, for people; none for a read.
    pub fn describe(&self, fleet: &CelldFleet) -> Option<String> {
        Some(match self {
            Self::ReadLive { .. }
            | Self::ReadNamespace
            | Self::ReadBucketUsers
            | Self::ReadPodEvents { .. }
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
            Self::CreateReservation(new) => {
                format!("create the reservation {}", new.metadata.name.as_deref().unwrap_or_default())
            }
            Self::AnnotateReservation(changes) | Self::SaveCapacityHistory(changes) => {
                let keys: Vec<_> = changes.iter().map(|(key, _)| *key).collect();
                format!("write the reservation's annotation {}", keys.join(" and "))
            }
            Self::CancelSeed(_) => "cancel the seed".to_owned(),
            Self::ClaimSlot(_) => "take a slot of the rollout, in the fleet's status".to_owned(),
            Self::Create { part, .. } => format!("create the {}", part.title(fleet)),
            Self::Update { part, .. } => format!("update the {}", part.title(fleet)),
            Self::Delete(part, _) => format!("delete the {}", part.title(fleet)),
            Self::Scale { workload, .. } => {
                format!("scale the {} to {}", Part::Workload.title(fleet), workload.replicas())
            }
            Self::AnnotateWorkload { .. } => {
                format!("write the healing annotation of the {}", Part::Workload.title(fleet))
            }
            Self::DeletePod { pod, force: true } => format!("force-delete the Pod {}", pod.name),
            Self::DeletePod { pod, force: false } | Self::DeleteOutdatedPod(pod) => {
                format!("delete the Pod {}", pod.name)
            }
            Self::BeginReplacement { pod, .. } => format!("begin to replace the disk of {}", pod.name),
            Self::CommitReplacement { pod, .. } => format!("commit the disk replacement of {}", pod.name),
            Self::RemoveReplacementMarker(pod) => format!("take the replacement hold off the Pod {}", pod.name),
            Self::DeleteClaim(claim) => format!("delete the claim {}", claim.name),
            Self::RemoveSchedulingGate { pod, .. } => format!("lift the scheduling gate of the Pod {}", pod.name),
            Self::WithEvent { action, .. } => return action.describe(fleet),
        })
    }
}

impl Snapshot {
    /// Takes a write as done. A repair is taken as the pass's one, and not followed to its end.
    pub fn apply_locally(&mut self, action: Action) {
        let annotate = |metadata: &mut ObjectMeta, key: &str, value: Option<String>| {
            let annotations = metadata.annotations.get_or_insert_default();
            annotations.remove(key);
            annotations.extend(value.map(|value| (key.to_owned(), value)));
        };
        match action {
            Action::ReadLive { claims_below } => self.live = Some(claims_below),
            Action::ReadNamespace => self.namespace_terminating = Some(false),
            Action::ReadBucketUsers => self.bucket_users = Some(Vec::new()),
            Action::ReadPodEvents { pod_uid, .. } => {
                let volume_failure = self.pod_events.take().and_then(|earlier| earlier.volume_failure);
                self.pod_events = Some(PodEvents { pod_uid, read_at: self.monotonic, volume_failure });
            }
            Action::DryRunCreate(part, _) => drop(self.accepted.insert(part)),
            Action::SaveStatus(status) => Arc::make_mut(&mut self.fleet).status = Some(*status),
            Action::ReportKeptObjects(_) => self.has_reported_kept_objects = true,
            Action::CreateMinimalPolicy(policy) => drop(self.children.insert(Part::NetworkPolicy, Arc::new(*policy))),
            Action::SetFinalizers(names) => Arc::make_mut(&mut self.fleet).metadata.finalizers = Some(names),
            Action::AnnotateFleet(key, value) => annotate(&mut Arc::make_mut(&mut self.fleet).metadata, key, value),
            Action::CreateReservation(mut new) => {
                new.metadata.uid = Some("assumed".to_owned());
                self.reservation = Some(Arc::new(*new));
            }
            Action::CancelSeed(status) => {
                self.reservation.iter_mut().for_each(|it| Arc::make_mut(it).status = Some(*status.clone()));
            }
            Action::AnnotateReservation(changes) | Action::SaveCapacityHistory(changes) => {
                for (key, value) in changes {
                    self.reservation
                        .iter_mut()
                        .for_each(|it| annotate(&mut Arc::make_mut(it).metadata, key, value.clone()));
                }
            }
            Action::ClaimSlot(status) => {
                Arc::make_mut(&mut self.fleet).status.get_or_insert_default().rollout = Some(*status);
            }
            Action::Create { part, object, desired }
            | Action::Update { part, object, desired }
            | Action::DryRunUpdate { part, object, desired } => {
                self.comparisons.insert(part, Comparison::written(desired, &object));
                self.children.insert(part, Arc::new(*object));
            }
            Action::Scale { workload, desired }
            | Action::AnnotateWorkload { workload, desired }
            | Action::SetStrategy { workload, desired } => {
                self.comparisons
                    .extend(desired.map(|desired| (Part::Workload, Comparison::written(desired, &workload))));
                self.children.insert(Part::Workload, Arc::new(*workload));
            }
            Action::Delete(part, _) => drop(self.children.remove(&part)),
            Action::DeleteClaim(claim) => self.claims.retain(|other| other.version != claim),
            Action::RemoveSchedulingGate { pod, .. } => self.edit_pod(&pod.uid, |pod| pod.gated = false),
            Action::RemoveReplacementMarker(pod) => self.edit_pod(&pod.uid, |pod| pod.replacement_marker = None),
            Action::DeletePod { pod, .. }
            | Action::DeleteOutdatedPod(pod)
            | Action::BeginReplacement { pod, .. }
            | Action::CommitReplacement { pod, .. } => {
                self.repaired = Some(format!("Repairing member {}", pod.name));
            }
            Action::WithEvent { action, repair, .. } => {
                self.apply_locally(*action);
                self.repaired = repair.or(self.repaired.take());
            }
        }
    }

    fn edit_pod(&mut self, uid: &str, edit: impl Fn(&mut PodFacts)) {
        let pods = self.pods.iter_mut().chain(&mut self.disowned_pods);
        pods.filter(|pod| pod.version.uid == uid).for_each(|pod| edit(Arc::make_mut(pod)));
    }
}
