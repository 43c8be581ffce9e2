//! Takes a deleted fleet apart: its route, its workload, its disks if the bucket has all their writes, and then what
//! isolated it. The reservation stays. An orphaning delete leaves everything.

use celld_api::{
    fleet::{DiskState, DiskStatus, Layout, Part},
    names::{DELETION_PROTECTION, FLEET_UID, HOLD_DISKS, LIFECYCLE_FINALIZER, ORPHAN_FINALIZER},
};

use super::{
    Flow, Pass, act, aside, disks_at_risk, gates, network_policy, preflight, replacement, routing, seed, stop,
};
use crate::{
    Action, Event, Subject, disks,
    facts::{Child, ClaimFacts},
    guard::FORCE_DELETE_AFTER,
    healing,
    outcome::{Outcome, Reason},
};

/// An Event's note has room for this many names of claims beside the commands.
const CLAIMS_NAMED: usize = 10;

pub fn run(pass: Pass<'_>) -> Flow<Outcome> {
    aside(network_policy::restore(pass))?;
    // The route goes first, so that no request is sent to members that are stopping.
    routing::run(pass)?;
    aside(replacement::advance(pass))?;
    if pass.fleet.annotation(DELETION_PROTECTION).is_some() {
        aside(gates::release(pass))?;
        return stop(
            Reason::DeletionBlocked,
            format!(
                "The annotation {DELETION_PROTECTION} keeps the workload and its disks; remove it to let the deletion go on"
            ),
        );
    }
    seed::cancel(pass)?;
    if is_orphaning(pass) {
        let lead = "The fleet was deleted with --cascade=orphan, so its workload, Services and NetworkPolicy stay";
        announce(pass, Event::normal("FleetOrphaned", &format!("{lead}. {}", kept_claims(pass).unwrap_or_default())))?;
        return let_go(pass);
    }
    if pass.snapshot.denied.is_some() {
        // A namespace that is being deleted loses its Role first, and takes everything else with it.
        match pass.snapshot.namespace_terminating {
            None => return act(Action::ReadNamespace),
            Some(true) => return let_go(pass),
            Some(false) => preflight::check_access(pass)?,
        }
    }
    remove_workload(pass)?;
    wait_for_members(pass)?;
    if pass.fleet.layout() == Layout::Persistent {
        remove_or_keep_claims(pass)?;
    }
    pass.require_live(0)?;
    for (part, child) in &pass.snapshot.children {
        if child.is_part_of(*part, pass.fleet) && !part.is_routing() && !child.is_terminating() {
            delete(pass, *part, child)?;
        }
    }
    let_go(pass)
}

/// Whether the members of a fleet that is being deleted go on serving, so that its route must stay.
pub fn keeps_members(pass: Pass<'_>) -> bool {
    pass.fleet.annotation(DELETION_PROTECTION).is_some() || is_orphaning(pass) || healing::risk(pass.snapshot).is_some()
}

fn is_orphaning(pass: Pass<'_>) -> bool {
    pass.snapshot.was_deleted_as_orphan
        || pass.fleet.metadata.finalizers.iter().flatten().any(|name| name == ORPHAN_FINALIZER)
}

fn remove_workload(pass: Pass<'_>) -> Flow {
    let Some(workload) = pass.snapshot.children.get(&Part::Workload) else { return Ok(()) };
    let title = Part::Workload.title(pass.fleet);
    if !workload.belongs_to(pass.fleet) {
        return stop(
            Reason::DeletionBlocked,
            format!(
                "The {title} lacks the fleet's UID label or has an owner, so the operator cannot tell that the members are gone; remove it, or restore its label"
            ),
        );
    }
    if workload.is_terminating() {
        force_delete_overdue_pods(pass)?;
        return stop(Reason::LifecycleProgress, format!("Deleting the {title}; waiting for its members to stop"));
    }
    pass.require_live(0)?;
    if let Some(at_risk) = disks_at_risk(pass) {
        let remedy = format!("To give them all up and let the deletion go on, delete the {title}");
        return stop(Reason::DeletionBlocked, format!("{}. {remedy}", at_risk.message));
    }
    if let Some(mut record) = disks::current(pass.snapshot).filter(|record| record.state != DiskState::Unused) {
        let are_all_ready = disks::are_all_ready(pass.snapshot, workload);
        record.state = if are_all_ready { DiskState::Stopping } else { DiskState::InUse };
        record.stopping_members = are_all_ready.then(|| workload.replicas());
        save(pass, record)?;
    }
    delete(pass, Part::Workload, workload)
}

/// A workload that someone else deleted can leave its Pods running, and they still need their disks and isolation.
fn wait_for_members(pass: Pass<'_>) -> Flow {
    force_delete_overdue_pods(pass)?;
    pass.snapshot.pods.iter().find(|pod| !pod.finished).map_or(Ok(()), |pod| {
        let advice = if pod.is_terminating() { "" } else { "; nothing controls it any more, so delete it" };
        stop(Reason::LifecycleProgress, format!("Waiting for the Pod {} to stop{advice}", pod.version.name))
    })
}

/// No plugin is asked during a deletion, so this does for a Pod on a dead node what healing would.
fn force_delete_overdue_pods(pass: Pass<'_>) -> Flow {
    let snapshot = pass.snapshot;
    let overdue = snapshot.pods.iter().find(|pod| {
        let late_by = pod.deletion_due.map(|due| snapshot.now.as_millisecond() - due.as_millisecond());
        !pod.force_deleted && late_by >= Some(FORCE_DELETE_AFTER) && snapshot.has_outlasted_grace(pod)
    });
    let (Some(pod), None) = (overdue, &snapshot.repaired) else { return Ok(()) };
    check_refusal(pass, &Subject::Pod(pod.version.name.clone()))?;
    pass.require_live(0)?;
    let message = format!("Force-deleted Pod {}: its node has not confirmed termination", pod.version.name);
    act(Action::Noted {
        action: Box::new(Action::DeletePod { pod: pod.version.clone(), force: true }),
        event: Some(Event::warning("MemberForceDeleted", &message)),
        repair: Some(message),
    })
}

fn remove_or_keep_claims(pass: Pass<'_>) -> Flow {
    let snapshot = pass.snapshot;
    let mut record = disks::current(snapshot).unwrap_or_default();
    let mut why_kept = "they may hold writes that the bucket lacks".to_owned();
    if record.state == DiskState::Stopping {
        match record.stopping_members.map(|count| disks::first_unclean_stop(snapshot, count)) {
            Some(None) => record.state = DiskState::Uploaded,
            Some(Some(member)) => why_kept = format!("{member} was not seen to stop cleanly, so {why_kept}"),
            None => {}
        }
    }
    let is_expendable = matches!(record.state, DiskState::Unused | DiskState::Uploaded) && save(pass, record)?;
    let is_held = pass.fleet.annotation(HOLD_DISKS).is_some();
    pass.require_live(0)?;
    if is_held || !is_expendable {
        let Some(kept) = kept_claims(pass) else { return Ok(()) };
        let why = if is_held { format!("the fleet has the annotation {HOLD_DISKS}") } else { why_kept };
        return announce(pass, Event::warning("DisksKept", &format!("The disks stay, as {why}. {kept}")));
    }
    if let Some(claim) = own_claims(pass).find(|claim| !claim.terminating) {
        check_refusal(pass, &Subject::Claim(claim.version.name.clone()))?;
        return act(Action::DeleteClaim(claim.version.clone()));
    }
    own_claims(pass).next().map_or(Ok(()), |claim| {
        stop(
            Reason::LifecycleProgress,
            format!("Deleting the members' disks; waiting for the claim {} to go", claim.version.name),
        )
    })
}

fn own_claims(pass: Pass<'_>) -> impl Iterator<Item = &ClaimFacts> {
    pass.snapshot.claims.iter().map(|claim| &**claim).filter(move |claim| pass.snapshot.owns(claim))
}

/// Names the claims that stay, and says what can be done with them. None if there is none.
fn kept_claims(pass: Pass<'_>) -> Option<String> {
    let kept = own_claims(pass).filter(|claim| !claim.terminating);
    let names: Vec<_> = kept.map(|claim| claim.version.name.as_str()).collect();
    if names.is_empty() {
        return None;
    }
    let mut list = names[..names.len().min(CLAIMS_NAMED)].join(", ");
    if names.len() > CLAIMS_NAMED {
        list = format!("{list} and {} more", names.len() - CLAIMS_NAMED);
    }
    let fleet = pass.fleet;
    let namespace = fleet.namespace();
    Some(format!(
        "Kept claims: {list}. To use them, create the fleet again and run `celld-operator rebind {} -n {namespace}`. To \
        give them up, run `kubectl delete pvc -n {namespace} -l {}={}`",
        fleet.name(),
        FLEET_UID,
        fleet.uid()
    ))
}

/// False if the record cannot be stored.
fn save(pass: Pass<'_>, record: DiskStatus) -> Flow<bool> {
    pass.save_status(|status| status.disks = Some(record))
}

/// The Event comes before the finalizer goes, so a crash can repeat it and cannot lose it.
fn announce(pass: Pass<'_>, event: Event) -> Flow {
    if pass.snapshot.has_reported_kept_objects { Ok(()) } else { act(Action::ReportKeptObjects(event)) }
}

fn delete(pass: Pass<'_>, part: Part, child: &Child) -> Flow {
    check_refusal(pass, &Subject::Part(part))?;
    act(Action::Delete(part, (&child.metadata).into()))
}

fn check_refusal(pass: Pass<'_>, subject: &Subject) -> Flow {
    let refusal = pass.snapshot.refusals.get(subject);
    refusal
        .map_or(Ok(()), |refusal| stop(Reason::DeletionBlocked, format!("The API server refused a delete: {refusal}")))
}

fn let_go(pass: Pass<'_>) -> Flow<Outcome> {
    let finalizers = pass.fleet.metadata.finalizers.iter().flatten();
    act(Action::SetFinalizers(finalizers.filter(|name| *name != LIFECYCLE_FINALIZER).cloned().collect()))
}
