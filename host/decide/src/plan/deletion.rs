//! Takes a deleted fleet apart: the workload, then its disks, then what isolated it. The reservation stays.

use celld_api::{
    fleet::{Layout, Part},
    names::{DELETION_PROTECTION, LIFECYCLE_FINALIZER},
};

use super::{Flow, Pass, act, aside, gates, preflight, seed, stop};
use crate::{
    Action, Subject,
    facts::Child,
    outcome::{Outcome, Reason},
};

pub fn run(pass: Pass<'_>) -> Flow<Outcome> {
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
    remove_claims(pass)?;
    pass.require_live(0)?;
    for (part, child) in &pass.snapshot.children {
        if child.is_part_of(*part, pass.fleet) && !part.is_routing() && !child.is_terminating() {
            delete(pass, *part, child)?;
        }
    }
    let_go(pass)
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
        return stop(Reason::LifecycleProgress, format!("Deleting the {title}; waiting for its members to stop"));
    }
    pass.require_live(0)?;
    delete(pass, Part::Workload, workload)
}

/// A workload that someone else deleted can leave its Pods running, and they still need their disks and isolation.
fn wait_for_members(pass: Pass<'_>) -> Flow {
    pass.snapshot.pods.iter().find(|pod| !pod.finished).map_or(Ok(()), |pod| {
        let advice = if pod.is_terminating() { "" } else { "; nothing controls it any more, so delete it" };
        stop(Reason::LifecycleProgress, format!("Waiting for the Pod {} to stop{advice}", pod.version.name))
    })
}

fn remove_claims(pass: Pass<'_>) -> Flow {
    let snapshot = pass.snapshot;
    let claims =
        || snapshot.claims.iter().filter(|claim| pass.fleet.layout() == Layout::Persistent && snapshot.owns(claim));
    if let Some(claim) = claims().find(|claim| !claim.terminating) {
        pass.require_live(0)?;
        check_refusal(pass, &Subject::Claim(claim.version.name.clone()))?;
        return act(Action::DeleteClaim(claim.version.clone()));
    }
    claims().next().map_or(Ok(()), |claim| {
        stop(
            Reason::LifecycleProgress,
            format!("Deleting the members' disks; waiting for the claim {} to go", claim.version.name),
        )
    })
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
