//! Creates the rendered objects, repairs their drift, and leaves foreign ones alone.

use celld_api::{
    fleet::{EventReason, FleetReason, Kind, Layout, Part},
    names::MANAGED_ANNOTATIONS,
};
use celld_compat::managed_annotations;
use celld_events::Event;
use celld_model::{
    Action, Drift, Fingerprint, HealingAnnotation, NewChange, Outcome, Stop, Strategy, Target, Unavailable, act,
    additions,
    facts::{Child, PodFacts},
};
use celld_policy::RenderDigests;
use serde_json::Value;

use super::full_stop;
use crate::{
    merge::merge,
    planner::{Flow, Planner, stop},
    rollout::{self, UpdateDecision},
    route::leads_to_router,
};

pub fn converge(planner: Planner<'_>, part: Part) -> Flow {
    converge_to(planner, part, planner.results.rendered.as_ref().and_then(|rendered| rendered.get(part)))
}

/// Like [`converge`], but a list in the spec also keeps those of its live entries that `should_keep` accepts.
pub fn converge_keeping(planner: Planner<'_>, part: Part, list: &str, should_keep: impl Fn(&Value) -> bool) -> Flow {
    let rendered = planner.results.rendered.as_ref().and_then(|rendered| rendered.get(part));
    let Some(((rendered, _), live)) = rendered.zip(planner.observed.children.get(&part)) else {
        return converge(planner, part);
    };
    let mut object = rendered.clone();
    if let (Some(entries), Value::Array(live_entries)) =
        (object["spec"].get_mut(list).and_then(Value::as_array_mut), live.spec.read()[list].take())
    {
        entries.extend(live_entries.into_iter().filter(should_keep));
    }
    converge_to(planner, part, Some((&object, Fingerprint::desired(&object))))
}

fn converge_to(planner: Planner<'_>, part: Part, rendered: Option<(&Value, Fingerprint)>) -> Flow {
    let Planner { observed, fleet, .. } = planner;
    let live = observed.children.get(&part).map(|live| &**live);
    check_usable(planner, part)?;
    let Some(((rendered, desired), digests)) = rendered.zip(planner.results.digests.as_ref()) else {
        if part == Part::NetworkPolicy && live.is_none() {
            return stop(
                FleetReason::InfrastructureBlocked,
                "The NetworkPolicy is missing, so port 8081 is open and the fleet is not scaled",
            );
        }
        return Ok(());
    };
    check_refusal(planner, part)?;
    let Some(live) = live else {
        planner.require_live_with_claims(fleet.spec.replicas)?;
        let mut object = Box::new(merge(part, rendered, None));
        if part == Part::Workload {
            prepare_new_workload(planner, digests, &mut object);
        }
        return act(Action::Create { part, object, desired });
    };

    // A router that has been turned off is gone at once, so a route that leads to it does not wait for the rollout.
    let leads_to_disabled_router =
        || part.is_routing() && !planner.options.is_behind_router(fleet) && leads_to_router(live);
    if *drift(planner, part, rendered, desired, live)? == Drift::None {
        return Ok(());
    }
    let mut object = Box::new(merge(part, rendered, Some(live)));
    let skips_rollout = leads_to_disabled_router() || has_only_additions(fleet.layout(), part, &object, live);
    if !skips_rollout && !take_slot_if_needed(planner, digests)? {
        return Ok(());
    }
    if part == Part::Workload {
        full_stop::before_update(planner, live, &object)?;
        if fleet.layout() != Layout::Deployment {
            prepare_roll(planner, digests, live, &mut object);
        }
    }
    act(Action::Update { part, object, desired })
}

/// Returns true if an update does nothing but give the live object its [`additions`].
fn has_only_additions(layout: Layout, part: Part, update: &Child, live: &Child) -> bool {
    if !additions::can_have_additions(part, layout == Layout::Persistent) || update.metadata != live.metadata {
        return false;
    }
    let mut spec = update.spec.read();
    additions::remove_additions(&mut spec);
    spec == live.spec.read()
}

/// A workload that is created again keeps its count, and must not restart the Pods that it adopts all at once.
fn prepare_new_workload(planner: Planner<'_>, digests: &RenderDigests, workload: &mut Child) {
    let observed = planner.observed;
    let mut count = observed.count_to_create();
    if full_stop::must_create_stopped(observed) {
        full_stop::set_stopped_replicas(workload, count);
        count = 0;
    }
    workload.spec.edit(|spec| spec["replicas"] = count.into());
    if planner.fleet.layout() == Layout::Deployment {
        return;
    }
    let has_pods = !observed.pods.is_empty();
    let has_disks = observed.claims.iter().any(|claim| observed.owns(claim));
    if has_pods {
        Strategy::Partition(count).write_to(workload);
    }
    if has_pods || planner.fleet.layout() == Layout::Persistent {
        HealingAnnotation::fresh(&digests.renderer, observed.now, has_pods || has_disks).write_to(workload);
    }
}

/// An update that could restart members is written with a partition that restarts none. The roll then lowers it.
fn prepare_roll(planner: Planner<'_>, digests: &RenderDigests, live: &Child, update: &mut Child) {
    let Planner { state, observed, .. } = planner;
    let changes_template =
        state.memory.comparisons.get(&Part::Workload).is_some_and(|comparison| comparison.changes_template);
    if changes_template || Strategy::of(update) != Strategy::of(live) {
        Strategy::Partition(live.replicas()).write_to(update);
    }
    if changes_template {
        let is_down = |ordinal: &i32| !observed.member(*ordinal).is_some_and(PodFacts::is_up);
        let change = NewChange {
            renderer: &digests.renderer,
            // The healing annotation names a pipeline only when the template changes, so it can be out of date.
            // `status.rollout` shows whether the members have already been Ready under this pipeline.
            is_proven: observed
                .rollout_status()
                .is_some_and(|old| old.record.proven && old.record.renderer == digests.renderer),
            now: observed.now,
            down: (0..live.replicas()).filter(is_down).collect(),
        };
        HealingAnnotation::changed(live, change).write_to(update);
    }
}

/// Returns how a live object differs from its rendering. Stops the plan at a Service that cannot be repaired.
fn drift<'a>(
    planner: Planner<'a>,
    part: Part,
    rendered: &Value,
    desired: Fingerprint,
    live: &Child,
) -> Flow<&'a Drift> {
    let is_service = part.kind(planner.fleet) == Kind::SERVICE;
    if is_service && (live.spec.read()["clusterIP"] == "None") != (rendered["spec"]["clusterIP"] == "None") {
        return unrepairable(planner, part, "spec.clusterIP");
    }
    match planner.state.memory.comparisons.get(&part).and_then(|comparison| comparison.drift(desired, live)) {
        None => act(Action::DryRunUpdate { part, object: Box::new(merge(part, rendered, Some(live))), desired }),
        Some(Drift::Overwrites(field)) if is_service => unrepairable(planner, part, field),
        Some(drift) => Ok(drift),
    }
}

/// Stops unless the application's Service is the fleet's own and leads where it should. Writes nothing.
pub fn check_service(planner: Planner<'_>) -> Flow {
    let part = Part::Service;
    check_usable(planner, part)?;
    check_refusal(planner, part)?;
    let rendered = planner.results.rendered.as_ref().and_then(|rendered| rendered.get(part));
    if let Some((rendered, desired)) = rendered
        && let Some(live) = planner.observed.children.get(&part)
    {
        drift(planner, part, rendered, desired, live)?;
    }
    Ok(())
}

/// Deletes a routing or mesh object that the spec no longer asks for. An object that is not the fleet's is left alone.
pub fn remove(planner: Planner<'_>, part: Part) -> Flow {
    let live = planner.observed.children.get(&part).filter(|live| live.is_part_of(part, planner.fleet));
    let Some(live) = live.filter(|live| !live.is_terminating()) else { return Ok(()) };
    check_refusal(planner, part)?;
    planner.require_live()?;
    act(Action::Delete(part, (&live.metadata).into()))
}

/// Stops if the part's kind cannot be used, or if its name is taken by an object that cannot be written.
pub fn check_usable(planner: Planner<'_>, part: Part) -> Flow {
    let Kind { api_version, name, .. } = part.kind(planner.fleet);
    let message = match planner.observed.unavailable.get(&part.kind(planner.fleet)) {
        None => return planner.observed.children.get(&part).map_or(Ok(()), |live| check_owner(planner, part, live)),
        Some(Unavailable::Absent) => {
            format!("The cluster serves no {api_version} {name}; install Istio 1.24 or later, or remove spec.mesh")
        }
        Some(Unavailable::Refused(message)) => {
            format!("The operator cannot read the kind {name}; check its Role in this namespace: {message}")
        }
    };
    stop(FleetReason::InfrastructureBlocked, message)
}

pub fn check_refusal(planner: Planner<'_>, part: Part) -> Flow {
    let Some(refusal) = planner.state.scratch.refusals.get(&Target::Part(part)) else { return Ok(()) };
    stop(
        FleetReason::InfrastructureBlocked,
        format!("The API server refused the {}: {refusal}", part.title(planner.fleet)),
    )
}

/// Returns true if the rollout does not yet allow an update of the live objects, and the NetworkPolicy exists and is
/// the fleet's own.
pub fn is_update_deferred(planner: Planner<'_>) -> bool {
    let is_isolated = planner
        .observed
        .children
        .get(&Part::NetworkPolicy)
        .is_some_and(|live| check_owner(planner, Part::NetworkPolicy, live).is_ok());
    is_isolated
        && planner
            .results
            .digests
            .as_ref()
            .is_some_and(|digests| !matches!(rollout::decide_update(planner.observed, digests), UpdateDecision::Allow))
}

/// Returns true if the rollout lets the fleet update its objects now. If the fleet needs a slot and one is reserved for
/// it, this first ends the plan with a write of the fleet's status.
fn take_slot_if_needed(planner: Planner<'_>, digests: &RenderDigests) -> Flow<bool> {
    match (rollout::decide_update(planner.observed, digests), planner.state.scratch.refusals.get(&Target::Slot)) {
        (UpdateDecision::Allow, _) => Ok(true),
        (UpdateDecision::Wait, _) => Ok(false),
        (UpdateDecision::TakeSlot, None) => act(Action::WithMessages {
            action: Box::new(Action::TakeSlot(Box::new(rollout::status_with_slot(planner.observed, digests)))),
            event: Some(Event::normal(
                EventReason::RolloutStarted,
                "It is the fleet's turn in the rollout, so the fleet takes a change of policy",
            )),
            repair: None,
        }),
        (UpdateDecision::TakeSlot, Some(refusal)) => stop(
            FleetReason::InfrastructureBlocked,
            format!("The fleet's part in the rollout cannot be stored: {refusal}"),
        ),
    }
}

/// Returns the fingerprint of the rendered workload, if the live workload is known to match it.
pub fn in_sync(planner: Planner<'_>, workload: &Child) -> Option<Fingerprint> {
    let (_, desired) = planner.results.rendered.as_ref()?.get(Part::Workload)?;
    let comparison = planner.state.memory.comparisons.get(&Part::Workload)?;
    let is_in_sync = comparison.drift(desired, workload)? == &Drift::None;
    is_in_sync.then_some(desired)
}

fn check_owner(planner: Planner<'_>, part: Part, live: &Child) -> Flow {
    let reason =
        if part == Part::Workload { FleetReason::LifecycleBlocked } else { FleetReason::InfrastructureBlocked };
    let title = part.title(planner.fleet);
    if !live.is_part_of(part, planner.fleet) {
        let owner = if part.is_owned() { "its owner reference" } else { "has an owner" };
        stop(
            reason,
            format!(
                "The {title} is not this fleet's, because it lacks the fleet's UID label or {owner}; remove it, or give the fleet another name"
            ),
        )
    } else if live.is_terminating() {
        let message = format!("The {title} is being deleted; it is created again once it is gone");
        Err(Stop::Wait(Outcome { is_recreating: true, ..Outcome::new(reason, message) }))
    } else if managed_annotations::decode(&live.metadata).is_none() && part.is_owned() {
        stop(reason, format!("The annotation {MANAGED_ANNOTATIONS} of the {title} is not a JSON list; remove it"))
    } else {
        Ok(())
    }
}

/// Stops the plan at a Service that differs from its rendering. Overwriting the Service could cut off traffic that
/// someone rerouted on purpose.
fn unrepairable<T>(planner: Planner<'_>, part: Part, field: &str) -> Flow<T> {
    let title = part.title(planner.fleet);
    stop(
        FleetReason::InfrastructureBlocked,
        format!(
            "The {title} differs at {field}, and the operator only fills a Service's unset fields; undo the change, or delete the Service to have it created again"
        ),
    )
}
