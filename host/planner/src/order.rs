//! Runs the steps of a fleet's reconcile in order.
//!
//! A step reads the state and has one of three results: it has nothing to do, it returns an action, or it returns a
//! reason to wait. `?` ends the plan at an action or a reason. `act_or_continue` ends the plan only at an action, and
//! returns the reason, so that a step which waits does not hold up the steps after it.

use celld_api::{
    fleet::{FleetReason, Part},
    names::LIFECYCLE_FINALIZER,
};
use celld_model::{Action, FleetState, Options, Outcome, Step, Stop};
use celld_policy::PolicyResults;

use crate::{
    planner::{Flow, OrAction, Planner, act_or_continue, stop},
    status::{self, Report},
    steps::{
        children, count, deletion, expansion, full_stop, gates, mesh, name_label, network_policy, preflight, repair,
        replacement, roll, routing, scale, seed, storage, unready,
    },
    waits::Waits,
};

/// Returns the next action for a fleet or, when there is none, the report that ends the reconcile.
pub fn next(state: &FleetState, results: &PolicyResults, options: &Options) -> Step<Action, Box<Report>> {
    let planner = Planner { state, observed: &state.observed, results, options, fleet: &state.observed.fleet };
    let is_deleted = planner.fleet.metadata.deletion_timestamp.is_some();
    if is_deleted && !planner.has_finalizer() {
        return Step::Gone;
    }
    let plan = if is_deleted { plan_deletion(planner) } else { plan_fleet(planner) };
    match plan {
        Ok(report) => Step::Report(Box::new(report)),
        Err(action) => Step::Act(*action),
    }
}

fn plan_deletion(planner: Planner<'_>) -> OrAction<Report> {
    act_or_continue(network_policy::restore(planner))?;
    // The route is removed first, so that no request is sent to members that are stopping.
    let route = routing::run(planner)?;
    let outcome = match deletion::run(planner) {
        Ok(outcome) | Err(Stop::Wait(outcome)) => outcome,
        Err(Stop::Act(action)) => return Err(action),
    };
    Ok(status::report(planner.state, planner.results, &outcome, route.as_ref(), planner.options))
}

fn plan_fleet(planner: Planner<'_>) -> OrAction<Report> {
    let waits = run_steps(planner)?;
    // The route and the Pods' labels are kept up to date whatever holds up the rest of the fleet.
    let route = routing::run(planner)?;
    act_or_continue(name_label::add(planner))?;
    act_or_continue(unready::read_warning(planner))?;
    let rejected_repair = waits.rejected_repair.clone();
    let outcome = waits.into_outcome(planner);
    Ok(Report {
        rejected_repair,
        ..status::report(planner.state, planner.results, &outcome, route.as_ref(), planner.options)
    })
}

/// Runs the steps for a fleet that is not being deleted, and collects their reasons to wait.
fn run_steps(planner: Planner<'_>) -> OrAction<Waits> {
    let mut waits = Waits {
        invalid_spec: preflight::invalid_spec(planner),
        plugin_failure: preflight::plugin_failure(planner),
        ..Waits::default()
    };

    // 1. The finalizer comes before anything that a deletion would have to undo.
    if waits.invalid_spec.is_none() && !planner.has_finalizer() {
        let mut finalizers = planner.fleet.metadata.finalizers.clone().unwrap_or_default();
        finalizers.push(LIFECYCLE_FINALIZER.to_owned());
        return Err(Box::new(Action::SetFinalizers(finalizers)));
    }

    // 2. Nothing that pauses or blocks the fleet may leave the peer port open, the bucket unreserved or a Pod gated.
    waits.network_policy = act_or_continue(network_policy::restore(planner))?;
    act_or_continue(storage::restore(planner))?;
    waits.scheduling_gates = act_or_continue(gates::release(planner))?;

    // 3. A person can always stop the members, even if the fleet is paused, is not valid or has a failing plugin.
    waits.full_stop = act_or_continue(full_stop::stop_if_asked(planner))?;

    // 4. A paused fleet abandons a disk replacement that has begun, continues a roll that has begun, and skips the
    // later steps.
    if planner.fleet.is_paused() {
        act_or_continue(replacement::advance(planner))?;
        act_or_continue(roll::run(planner))?;
        return Ok(waits);
    }

    // 5. A fleet that cannot be rendered and has no workload has nothing to create, scale or heal.
    if planner.observed.workload().is_none() && waits.is_unrendered() {
        act_or_continue(replacement::advance(planner))?;
        return Ok(waits);
    }

    // 6. Bring the objects, the count and the size of the disks to what the spec and the plugins ask for.
    waits.objects = act_or_continue(converge(planner))?;
    if waits.invalid_spec.is_none() {
        act_or_continue(expansion::run(planner))?;
    }

    // 7. The roll and healing go on, whatever has blocked step 6.
    waits.roll = act_or_continue(roll::run(planner))?;
    waits.replacement = act_or_continue(replacement::advance(planner))?;
    match repair::run(planner) {
        Ok(rejected_repair) => waits.rejected_repair = rejected_repair,
        Err(Stop::Wait(outcome)) => waits.repair = Some(outcome),
        Err(Stop::Act(action)) => return Err(action),
    }
    Ok(waits)
}

/// Reserves the bucket, and then creates or updates the objects. The workload comes last, so that members start only
/// on a reserved bucket and behind their NetworkPolicy.
fn converge(planner: Planner<'_>) -> Flow {
    preflight::check(planner)?;
    storage::check_pool(planner)?;
    if planner.fleet.spec.storage.initialization.is_some() {
        seed::open_gate(planner)?;
    } else {
        storage::reserve(planner)?;
    }

    if let Some(blocker) = converge_supporting_objects(planner)? {
        // The blocker may come from a new rendering that the rollout does not let the fleet apply yet. The fleet still
        // runs on its old objects, so it may still scale.
        if let Some(workload) = planner.observed.workload()
            && children::is_update_deferred(planner)
        {
            act_or_continue(count::step(planner, workload))?;
        }
        return Err(Stop::Wait(blocker));
    }
    converge_workload(planner)
}

/// Converges every object but the workload and the route. A blocked object does not keep the others from being
/// repaired. Returns the reason why the first blocked object waits.
fn converge_supporting_objects(planner: Planner<'_>) -> OrAction<Option<Outcome>> {
    let mut blockers = Vec::new();
    blockers.extend(act_or_continue(mesh::annotate_control_plane(planner))?);
    for part in Part::CORE.into_iter().filter(|part| *part != Part::Workload) {
        blockers.extend(act_or_continue(children::converge(planner, part))?);
    }
    blockers.extend(act_or_continue(mesh::converge(planner))?);
    Ok(blockers.into_iter().next())
}

fn converge_workload(planner: Planner<'_>) -> Flow {
    let observed = planner.observed;
    if planner.fleet.spec.runtime_image.is_none() {
        return stop(
            FleetReason::UnsupportedTransition,
            "spec.runtimeImage is not set; set it to a celld image pinned by digest",
        );
    }
    if !observed.children.contains_key(&Part::Workload) {
        scale::check_claims(planner, observed.count_to_create())?;
        storage::record_before_start(planner)?;
    }
    // If the API server refuses the template, the plan goes on, so that a change of `spec.replicas` still takes effect.
    let template_blocker = act_or_continue(children::converge(planner, Part::Workload))?;
    full_stop::interrupt_rolling_upgrade(planner)?;
    // The fleet does not scale in until its roll has finished, so the roll takes its next step before the count does.
    act_or_continue(roll::run(planner))?;
    let count_blocker = match observed.workload() {
        Some(workload) => act_or_continue(count::step(planner, workload))?,
        None => None,
    };
    match template_blocker.or(count_blocker) {
        Some(blocker) => Err(Stop::Wait(blocker)),
        None => Ok(()),
    }
}
