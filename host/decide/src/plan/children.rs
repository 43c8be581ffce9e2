//! Creates the rendered objects, repairs their drift, and leaves foreign ones alone.

use celld_api::{
    fleet::{Condition, Kind, Layout, Part},
    names::MANAGED_ANNOTATIONS,
};

use serde_json::Value;

use super::{Flow, Pass, act, mesh, stop};
use crate::{
    Action, Fingerprint, Subject, Unavailable,
    compare::{Drift, managed_annotations, merge},
    facts::{Child, PodFacts},
    healing::{Journal, NewChange},
    outcome::Reason,
    rollout::{self, Admission, Stamp},
    strategy::Strategy,
};

pub fn converge_supporting(pass: Pass<'_>) -> Flow {
    mesh::mark(pass)?;
    // One foreign object must not keep the others from being repaired.
    let mut blocked = None;
    for part in Part::CORE.into_iter().filter(|part| *part != Part::Workload) {
        blocked = blocked.or(super::aside(converge(pass, part))?);
    }
    blocked.or(super::aside(mesh::converge(pass))?).map_or(Ok(()), |outcome| Err(super::Stop::Report(outcome)))
}

pub fn converge(pass: Pass<'_>, part: Part) -> Flow {
    let Pass { snapshot, fleet, .. } = pass;
    let live = snapshot.children.get(&part).map(|live| &**live);
    check_usable(pass, part)?;
    let rendered = pass.advice.rendered.as_ref().and_then(|rendered| rendered.get(part));
    let Some(((rendered, desired), stamp)) = rendered.zip(pass.advice.stamp.as_ref()) else {
        if part == Part::NetworkPolicy && live.is_none() {
            return stop(
                Reason::InfrastructureBlocked,
                "The NetworkPolicy is missing, so port 8081 is open and the count holds",
            );
        }
        return Ok(());
    };
    check_refusal(pass, part)?;
    let Some(live) = live else {
        pass.require_live(fleet.spec.replicas)?;
        let mut object = Box::new(merge(part, rendered, None));
        if part == Part::Workload {
            prepare_new_workload(pass, stamp, &mut object);
        }
        return act(Action::Create { part, object, desired });
    };

    // A router that has been turned off is gone at once, so a route that leads to it waits for no turn.
    let is_dead_end = || part.is_routing() && !pass.options.is_behind_router(fleet) && crate::leads_to_router(live);
    match drift(pass, part, (rendered, desired), live)? {
        Drift::None => Ok(()),
        _ if !is_dead_end() && !may_change(pass, stamp)? => Ok(()),
        _ => {
            let mut object = Box::new(merge(part, rendered, Some(live)));
            if part == Part::Workload && fleet.layout() != Layout::Deployment {
                prepare_roll(pass, stamp, live, &mut object);
            }
            act(Action::Update { part, object, desired })
        }
    }
}

/// A workload that is created again keeps its count, and must not restart the Pods that it adopts all at once.
fn prepare_new_workload(pass: Pass<'_>, stamp: &Stamp, workload: &mut Child) {
    let snapshot = pass.snapshot;
    let count = snapshot.count_to_create();
    workload.spec.edit(|spec| spec["replicas"] = count.into());
    if pass.fleet.layout() == Layout::Deployment {
        return;
    }
    let has_pods = !snapshot.pods.is_empty();
    let has_disks = snapshot.claims.iter().any(|claim| snapshot.owns(claim));
    if has_pods {
        Strategy::Partition(count).write_to(workload);
    }
    if has_pods || pass.fleet.layout() == Layout::Persistent {
        Journal::fresh(&stamp.renderer, snapshot.now, has_pods || has_disks).write_to(workload);
    }
}

/// An update that could restart members is written with a partition that restarts none. The roll then lowers it.
fn prepare_roll(pass: Pass<'_>, stamp: &Stamp, live: &Child, update: &mut Child) {
    let snapshot = pass.snapshot;
    let changes_template = snapshot.comparisons.get(&Part::Workload).is_some_and(|it| it.changes_template);
    if changes_template || Strategy::of(update) != Strategy::of(live) {
        Strategy::Partition(live.replicas()).write_to(update);
    }
    if changes_template {
        let is_down = |ordinal: &i32| !snapshot.member(*ordinal).is_some_and(PodFacts::is_up);
        let change = NewChange {
            renderer: &stamp.renderer,
            // A pipeline that left the template as it was has not renewed the journal.
            is_proven: rollout::standing(snapshot)
                .is_some_and(|old| old.record.proven && old.record.renderer == stamp.renderer),
            now: snapshot.now,
            down: (0..live.replicas()).filter(is_down).collect(),
        };
        Journal::changed(live, change).write_to(update);
    }
}

/// How a live object differs from its rendering. A Service that cannot be repaired stops the flow.
fn drift<'a>(pass: Pass<'a>, part: Part, (rendered, desired): (&Value, Fingerprint), live: &Child) -> Flow<&'a Drift> {
    let is_service = part.kind(pass.fleet) == Kind::SERVICE;
    if is_service && (live.spec.read()["clusterIP"] == "None") != (rendered["spec"]["clusterIP"] == "None") {
        return unrepairable(pass, part, "spec.clusterIP");
    }
    match pass.snapshot.comparisons.get(&part).and_then(|comparison| comparison.drift(desired, live)) {
        None => act(Action::Compare { part, object: Box::new(merge(part, rendered, Some(live))), desired }),
        Some(Drift::Overwrites(field)) if is_service => unrepairable(pass, part, field),
        Some(drift) => Ok(drift),
    }
}

/// Stops unless the application's Service is the fleet's own, and leads where it should. It changes nothing.
pub fn check_service(pass: Pass<'_>) -> Flow {
    let part = Part::Service;
    check_usable(pass, part)?;
    check_refusal(pass, part)?;
    let rendered = pass.advice.rendered.as_ref().and_then(|rendered| rendered.get(part));
    rendered.zip(pass.snapshot.children.get(&part)).map_or(Ok(()), |(own, live)| drift(pass, part, own, live).map(drop))
}

/// Deletes a routing or mesh object that the spec no longer asks for. One of someone else's is passed over.
pub fn remove(pass: Pass<'_>, part: Part) -> Flow {
    let live = pass.snapshot.children.get(&part).filter(|live| live.is_part_of(part, pass.fleet));
    let Some(live) = live.filter(|live| !live.is_terminating()) else { return Ok(()) };
    check_refusal(pass, part)?;
    pass.require_live(0)?;
    act(Action::Delete(part, (&live.metadata).into()))
}

/// Stops if the part's kind cannot be used, or if its name is taken by an object that cannot be written.
pub fn check_usable(pass: Pass<'_>, part: Part) -> Flow {
    let Kind { api_version, name, .. } = part.kind(pass.fleet);
    let message = match pass.snapshot.unavailable.get(&part.kind(pass.fleet)) {
        None => return pass.snapshot.children.get(&part).map_or(Ok(()), |live| check_owner(pass, part, live)),
        Some(Unavailable::Absent) => {
            format!("The cluster serves no {api_version} {name}; install Istio 1.22 or later, or remove spec.mesh")
        }
        Some(Unavailable::Refused(words)) => {
            format!("The operator cannot read the kind {name}; check its Role in this namespace: {words}")
        }
    };
    stop(Reason::InfrastructureBlocked, message)
}

pub fn check_refusal(pass: Pass<'_>, part: Part) -> Flow {
    pass.snapshot.refusals.get(&Subject::Part(part)).map_or(Ok(()), |refusal| {
        stop(Reason::InfrastructureBlocked, format!("The API server refused the {}: {refusal}", part.title(pass.fleet)))
    })
}

/// Whether the live objects count as desired, and a NetworkPolicy is among them.
pub fn is_held(pass: Pass<'_>) -> bool {
    let is_isolated = pass
        .snapshot
        .children
        .get(&Part::NetworkPolicy)
        .is_some_and(|live| check_owner(pass, Part::NetworkPolicy, live).is_ok());
    is_isolated
        && pass
            .advice
            .stamp
            .as_ref()
            .is_some_and(|stamp| !matches!(rollout::admit(pass.snapshot, stamp), Admission::Go))
}

fn may_change(pass: Pass<'_>, stamp: &Stamp) -> Flow<bool> {
    match (rollout::admit(pass.snapshot, stamp), pass.snapshot.refusals.get(&Subject::Slot)) {
        (Admission::Go, _) => Ok(true),
        (Admission::Hold, _) => Ok(false),
        (Admission::Claim(status), None) => act(Action::ClaimSlot(status)),
        (Admission::Claim(_), Some(refusal)) => {
            stop(Reason::InfrastructureBlocked, format!("The fleet's part in the rollout cannot be stored: {refusal}"))
        }
    }
}

/// What the workload was rendered as, if it is known to be so.
pub fn in_sync(pass: Pass<'_>, workload: &Child) -> Option<Fingerprint> {
    let (_, desired) = pass.advice.rendered.as_ref()?.get(Part::Workload)?;
    (pass.snapshot.comparisons.get(&Part::Workload)?.drift(desired, workload)? == &Drift::None).then_some(desired)
}

fn check_owner(pass: Pass<'_>, part: Part, live: &Child) -> Flow {
    let reason = if part == Part::Workload { Reason::LifecycleBlocked } else { Reason::InfrastructureBlocked };
    let title = part.title(pass.fleet);
    if !live.is_part_of(part, pass.fleet) {
        let owner = if part.is_owned() { "its owner reference" } else { "has an owner" };
        stop(
            reason,
            format!(
                "The {title} is not this fleet's, as it lacks the fleet's UID label or {owner}; remove it, or give the fleet another name"
            ),
        )
    } else if live.is_terminating() {
        stop(reason, format!("The {title} {}", Condition::COMES_BACK))
    } else if managed_annotations(live).is_none() && part.is_owned() {
        stop(reason, format!("The annotation {MANAGED_ANNOTATIONS} of the {title} is not a JSON list; remove it"))
    } else {
        Ok(())
    }
}

/// Overwriting a Service could cut off traffic that someone rerouted on purpose.
fn unrepairable<T>(pass: Pass<'_>, part: Part, field: &str) -> Flow<T> {
    let title = part.title(pass.fleet);
    stop(
        Reason::InfrastructureBlocked,
        format!(
            "The {title} differs at {field}, and the operator only fills a Service's unset fields; undo the change, or delete the Service to have it created again"
        ),
    )
}
