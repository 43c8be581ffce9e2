//! Carries out the healing plugin's verdict: one repair in a pass, checked again on a live read.

use celld_sandbox::healing::{Decision, Verdict};
use jiff::Timestamp;

use super::{Flow, Pass, act, children, stop};
use crate::{
    Action, Event, Subject,
    facts::{Child, Hold},
    guard::{self, Permit},
    healing::{self, Journal},
    outcome::Reason,
};

pub fn run(pass: Pass<'_>) -> Flow {
    let snapshot = pass.snapshot;
    let Some(workload) = snapshot.workload() else { return Ok(()) };
    let journal = Journal::of(workload);
    if journal.change.is_some() && workload.is_rolled_out() {
        amend(pass, workload, &Journal { change: None, ..journal.clone() })?;
    }
    let Some(decision) = &pass.advice.repair else { return Ok(()) };
    let (Verdict::ForceDelete(ordinal) | Verdict::Restart(ordinal) | Verdict::ReplaceDisk(ordinal)) = decision.verdict
    else {
        return Ok(());
    };
    let ordinal = ordinal.cast_signed();
    // The verdict is about the Pod that the plugin saw, and no successor of it.
    let pod = snapshot.member(ordinal).filter(|pod| Some(&pod.version.uid) == pass.advice.patient.as_ref());
    let is_busy = snapshot.repaired.is_some() || snapshot.pods.iter().any(|pod| pod.hold.is_some());
    let Some(pod) = pod.filter(|pod| !is_busy && !pod.force_deleted) else { return Ok(()) };
    if let Some(refusal) = snapshot.refusals.get(&Subject::Pod(pod.version.name.clone())) {
        return stop(
            Reason::InfrastructureBlocked,
            format!("The API server refused the repair of {}: {refusal}", pod.version.name),
        );
    }

    // A restart that this very pass has recorded is the one being made.
    let restarted_at = journal.restarted_at.filter(|at| *at != snapshot.now).map(Timestamp::as_millisecond);
    let facts = healing::facts(snapshot, workload, pass.options);
    let Ok(permit) = guard::check_repair(pass.fleet, &facts, decision.verdict, restarted_at) else { return Ok(()) };
    pass.require_live(0)?;
    if permit == Permit::Rationed && journal.restarted_at != Some(snapshot.now) {
        return amend(pass, workload, &Journal { restarted_at: Some(snapshot.now), ..journal });
    }
    let (version, message) = (pod.version.clone(), told(decision, &pod.version.name));
    let (force, event) = match (decision.verdict, snapshot.claim(ordinal)) {
        (Verdict::ReplaceDisk(_), Some(claim)) => {
            let (claim_uid, claim_version) = (claim.version.uid.clone(), claim.version.resource_version.clone());
            let hold = Hold { fleet_uid: pass.fleet.uid().to_owned(), claim_uid, claim_version, committed: false };
            return act(Action::BeginReplacement { pod: version, hold, message });
        }
        (Verdict::ForceDelete(_), _) => (true, Some(Event::warning("MemberForceDeleted", &message))),
        _ => (false, None),
    };
    act(Action::Noted { action: Box::new(Action::DeletePod { pod: version, force }), event, repair: Some(message) })
}

/// Whatever a plugin says or leaves unsaid, the record of a delete names the member.
fn told(decision: &Decision, member: &str) -> String {
    if decision.message.contains(member) {
        decision.message.clone()
    } else {
        format!("Repairing member {member} ({}): {}", decision.reason, decision.message)
    }
}

fn amend(pass: Pass<'_>, workload: &Child, journal: &Journal) -> Flow {
    if pass.snapshot.refusals.contains_key(&Subject::Journal) {
        return Ok(());
    }
    let mut object = Box::new(workload.clone());
    journal.write_to(&mut object);
    act(Action::Amend { workload: object, desired: children::in_sync(pass, workload) })
}
