//! Deletes the objects of a deleted fleet, in this order: its route, its workload, its disks if the bucket has all
//! their writes, and then the rest, including its NetworkPolicy. The reservation stays. An orphaning delete leaves
//! everything.

use celld_api::{
    fleet::{DiskState, DiskStatus, EventReason, FleetReason, Layout, Part},
    names::{DELETION_PROTECTION, FLEET_UID, HOLD_DISKS, LIFECYCLE_FINALIZER},
};
use celld_events::Event;
use celld_guard::FORCE_DELETE_AFTER;
use celld_model::{
    Action, Outcome, Target, act,
    facts::{Child, ClaimFacts},
};
use celld_policy::healing;

use super::{at_risk::disks_at_risk, gates, kept_members::is_orphaning, preflight, replacement, seed};
use crate::{
    disks,
    planner::{Flow, Planner, act_or_continue, stop},
};

/// An Event's note has room for this many names of claims beside the commands.
const CLAIMS_NAMED: usize = 10;

pub fn run(planner: Planner<'_>) -> Flow<Outcome> {
    act_or_continue(replacement::advance(planner))?;
    if planner.fleet.annotation(DELETION_PROTECTION).is_some() {
        act_or_continue(gates::release(planner))?;
        return stop(
            FleetReason::DeletionBlocked,
            format!(
                "The annotation {DELETION_PROTECTION} keeps the workload and its disks; remove it to let the deletion go on"
            ),
        );
    }
    seed::cancel(planner)?;
    if is_orphaning(planner) {
        let lead = "The fleet was deleted with --cascade=orphan, so its workload, Services and NetworkPolicy stay";
        report_kept_objects(
            planner,
            Event::normal(
                EventReason::FleetOrphaned,
                &format!("{lead}. {}", kept_claims_message(planner).unwrap_or_default()),
            ),
        )?;
        return remove_finalizer(planner);
    }
    if planner.observed.denied.is_some() {
        // A namespace that is being deleted loses its Role first, and Kubernetes deletes everything else in it.
        match planner.observed.namespace_terminating {
            None => return act(Action::ReadNamespace),
            Some(true) => return remove_finalizer(planner),
            Some(false) => preflight::check_access(planner)?,
        }
    }
    remove_workload(planner)?;
    wait_for_members(planner)?;
    if planner.fleet.layout() == Layout::Persistent {
        remove_or_keep_claims(planner)?;
    }
    planner.require_live()?;
    for (part, child) in &planner.observed.children {
        if child.is_part_of(*part, planner.fleet) && !part.is_routing() && !child.is_terminating() {
            delete(planner, *part, child)?;
        }
    }
    remove_finalizer(planner)
}

fn remove_workload(planner: Planner<'_>) -> Flow {
    let Some(workload) = planner.observed.children.get(&Part::Workload) else { return Ok(()) };
    let title = Part::Workload.title(planner.fleet);
    if !workload.belongs_to(planner.fleet) {
        return stop(
            FleetReason::DeletionBlocked,
            format!(
                "The {title} lacks the fleet's UID label or has an owner, so the operator cannot tell that the members are gone; remove it, or restore its label"
            ),
        );
    }
    if workload.is_terminating() {
        force_delete_overdue_pods(planner)?;
        return stop(FleetReason::LifecycleProgress, format!("Deleting the {title}; waiting for its members to stop"));
    }
    planner.require_live()?;
    if let Some(at_risk) = disks_at_risk(planner) {
        let remedy = format!("To discard them all and let the deletion go on, delete the {title}");
        return stop(FleetReason::DeletionBlocked, format!("{}. {remedy}", at_risk.message));
    }
    if let Some(mut record) = disks::updated_status(planner.state).filter(|record| record.state != DiskState::Unused) {
        let are_all_ready = disks::are_all_ready(planner.observed, workload);
        record.state = if are_all_ready { DiskState::Stopping } else { DiskState::InUse };
        record.stopping_members = are_all_ready.then(|| workload.replicas());
        save_disk_status(planner, record)?;
    }
    delete(planner, Part::Workload, workload)
}

/// A workload that someone else deleted can leave its Pods running, and they still need their disks and isolation.
fn wait_for_members(planner: Planner<'_>) -> Flow {
    force_delete_overdue_pods(planner)?;
    let Some(pod) = planner.observed.pods.iter().find(|pod| !pod.finished) else { return Ok(()) };
    let remedy = if pod.is_terminating() { "" } else { "; nothing controls it any more, so delete it" };
    stop(FleetReason::LifecycleProgress, format!("Waiting for the Pod {} to stop{remedy}", pod.version.name))
}

/// Force-deletes a Pod on a dead node. The healing plugin would do that, but no plugin is called during a deletion.
fn force_delete_overdue_pods(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    let overdue = observed.pods.iter().find(|pod| {
        let late_by = pod.deletion_due.map(|due| observed.now.as_millisecond() - due.as_millisecond());
        !pod.force_deleted && late_by >= Some(FORCE_DELETE_AFTER) && healing::has_outlasted_grace(state, pod)
    });
    let Some(pod) = overdue else { return Ok(()) };
    if state.scratch.repaired.is_some() {
        return Ok(());
    }
    check_refusal(planner, &Target::Pod(pod.version.name.clone()))?;
    planner.require_live()?;
    let message = format!("Force-deleted Pod {}: its node has not confirmed termination", pod.version.name);
    act(Action::WithMessages {
        action: Box::new(Action::DeletePod { pod: pod.version.clone(), force: true }),
        event: Some(Event::warning(EventReason::MemberForceDeleted, &message)),
        repair: Some(message),
    })
}

fn remove_or_keep_claims(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    let mut record = disks::updated_status(state).unwrap_or_default();
    let mut why_kept = "they may hold writes that the bucket lacks".to_owned();
    if record.state == DiskState::Stopping
        && let Some(count) = record.stopping_members
    {
        match disks::first_unclean_stop(observed, count) {
            None => record.state = DiskState::Uploaded,
            Some(member) => why_kept = format!("{member} was not seen to stop cleanly, so {why_kept}"),
        }
    }
    let may_delete_claims =
        matches!(record.state, DiskState::Unused | DiskState::Uploaded) && save_disk_status(planner, record)?;
    let is_held = planner.fleet.annotation(HOLD_DISKS).is_some();
    planner.require_live()?;
    if is_held || !may_delete_claims {
        let Some(kept) = kept_claims_message(planner) else { return Ok(()) };
        let why = if is_held { format!("the fleet has the annotation {HOLD_DISKS}") } else { why_kept };
        return report_kept_objects(
            planner,
            Event::warning(EventReason::DisksKept, &format!("The disks stay, because {why}. {kept}")),
        );
    }
    if let Some(claim) = own_claims(planner).find(|claim| !claim.terminating) {
        check_refusal(planner, &Target::Claim(claim.version.name.clone()))?;
        return act(Action::DeleteClaim(claim.version.clone()));
    }
    let Some(claim) = own_claims(planner).next() else { return Ok(()) };
    stop(
        FleetReason::LifecycleProgress,
        format!("Deleting the members' disks; waiting for the claim {} to go", claim.version.name),
    )
}

fn own_claims(planner: Planner<'_>) -> impl Iterator<Item = &ClaimFacts> {
    planner.observed.claims.iter().map(|claim| &**claim).filter(move |claim| planner.observed.owns(claim))
}

/// Returns a message that names the claims that stay and says what can be done with them, or `None` if no claim stays.
fn kept_claims_message(planner: Planner<'_>) -> Option<String> {
    let kept = own_claims(planner).filter(|claim| !claim.terminating);
    let names: Vec<_> = kept.map(|claim| claim.version.name.as_str()).collect();
    if names.is_empty() {
        return None;
    }
    let mut list = names[..names.len().min(CLAIMS_NAMED)].join(", ");
    if names.len() > CLAIMS_NAMED {
        list = format!("{list} and {} more", names.len() - CLAIMS_NAMED);
    }
    let fleet = planner.fleet;
    let namespace = fleet.namespace();
    Some(format!(
        "Kept claims: {list}. To use them, create the fleet again and run `celld-operator rebind {} -n {namespace}`. To \
        discard them, run `kubectl delete pvc -n {namespace} -l {}={}`",
        fleet.name(),
        FLEET_UID,
        fleet.uid()
    ))
}

/// Stores `status.disks`. Returns false if the API server has refused the write.
fn save_disk_status(planner: Planner<'_>, record: DiskStatus) -> Flow<bool> {
    planner.save_status(|status| status.disks = Some(record))
}

/// Publishes the Event that names the kept objects. This comes before the finalizer is removed, so a crash can repeat
/// the Event but cannot lose it.
fn report_kept_objects(planner: Planner<'_>, event: Event) -> Flow {
    if planner.state.scratch.has_reported_kept_objects { Ok(()) } else { act(Action::ReportKeptObjects(event)) }
}

fn delete(planner: Planner<'_>, part: Part, child: &Child) -> Flow {
    check_refusal(planner, &Target::Part(part))?;
    act(Action::Delete(part, (&child.metadata).into()))
}

fn check_refusal(planner: Planner<'_>, target: &Target) -> Flow {
    let Some(refusal) = planner.state.scratch.refusals.get(target) else { return Ok(()) };
    stop(FleetReason::DeletionBlocked, format!("The API server refused a delete: {refusal}"))
}

fn remove_finalizer(planner: Planner<'_>) -> Flow<Outcome> {
    let finalizers = planner.fleet.metadata.finalizers.iter().flatten();
    act(Action::SetFinalizers(finalizers.filter(|name| *name != LIFECYCLE_FINALIZER).cloned().collect()))
}
