//! Keeps the route as the spec asks. This step runs while the fleet is paused or blocked, and holds up no other step.

use celld_api::fleet::{ConditionStatus, ConditionType, Part, RouteReason};
use celld_model::{Outcome, Unavailable, facts::Child};
use celld_policy::summarize_findings;
use serde_json::Value;

use super::{children, kept_members::keeps_members, preflight, seed};
use crate::{
    planner::{Flow, OrAction, Planner, act_or_continue},
    route::{RouteState, can_list_both, is_accepted_by, route_state},
};

/// Converges the route and returns its state, or `None` if there is nothing to report or the namespace cannot be read.
pub fn run(planner: Planner<'_>) -> OrAction<Option<RouteState>> {
    let Planner { observed, fleet, .. } = planner;
    if observed.denied.is_some() || !Part::ROUTING.iter().any(|part| observed.may_use(*part)) {
        let is_reported =
            fleet.status.as_ref().is_some_and(|status| status.condition(ConditionType::RoutingReady).is_some());
        return Ok((is_reported && observed.denied.is_none()).then(disabled));
    }
    let is_deleted = fleet.metadata.deletion_timestamp.is_some();
    if is_deleted && keeps_members(planner) {
        return Ok(None);
    }
    let faults = planner.results.routing_errors.iter().chain(&planner.results.validation_errors);
    if !is_deleted && let Some(faults) = summarize_findings(faults) {
        return Ok(Some(RouteState::new(RouteReason::InvalidConfiguration, faults)));
    }
    let route = [Part::HttpRoute, Part::Ingress].into_iter().find(|part| part.is_wanted(fleet, false) && !is_deleted);
    if let Some(route) = route
        && (!seed::is_awaited(planner) || observed.workload().is_some())
    {
        return converge_route(planner, route).map(Some);
    }
    if let Some(removal) = remove_parts(planner, &[Part::Ingress, Part::HttpRoute, Part::RoutingPolicy])? {
        return Ok(Some(removal));
    }
    if route.is_some() {
        return Ok(Some(RouteState::new(
            RouteReason::SeedInitializing,
            "The route is made once the import is complete",
        )));
    }
    Ok(Some(disabled()))
}

fn disabled() -> RouteState {
    RouteState::new(RouteReason::Disabled, "The fleet has no route")
}

fn converge_route(planner: Planner<'_>, route: Part) -> OrAction<RouteState> {
    if let Some(blocker) = blocker(planner, route)? {
        return Ok(blocker);
    }
    let failed = |failure: Outcome| Ok(RouteState::new(RouteReason::RoutingError, failure.message));
    // An existing routing NetworkPolicy is updated after the route, so that the old route still works if the API server
    // refuses the new one.
    if !planner.observed.children.contains_key(&Part::RoutingPolicy)
        && let Some(failure) = act_or_continue(children::converge(planner, Part::RoutingPolicy))?
    {
        return failed(failure);
    }
    if let Some(failure) = act_or_continue(converge_keeping_old_gateway(planner, route))? {
        return failed(failure);
    }
    let Some(live) = planner.observed.children.get(&route) else {
        return Ok(RouteState::new(RouteReason::RoutingError, "There is no route"));
    };
    let mut state = route_state(route, live);
    let other_kind = if route == Part::Ingress { Part::HttpRoute } else { Part::Ingress };

    // The old way in stays open until the new one works.
    if state.reason.status() != ConditionStatus::True
        && let Some(note) = describe_old_route(planner, live, other_kind)
    {
        if let Some(failure) = act_or_continue(converge_keeping_old_source(planner))? {
            return failed(failure);
        }
        state.message = format!("{}. {note}", state.message);
        return Ok(state);
    }
    if let Some(failure) = act_or_continue(children::converge(planner, Part::RoutingPolicy))? {
        return failed(failure);
    }
    Ok(remove_parts(planner, &[other_kind])?.unwrap_or(state))
}

/// Returns a list in the spec of a rendered object.
fn rendered_list<'a>(planner: Planner<'a>, part: Part, list: &str) -> &'a [Value] {
    let object = planner.results.rendered.as_ref().and_then(|rendered| rendered.objects.get(&part));
    object.and_then(|object| object["spec"][list].as_array()).map_or(&[], Vec::as_slice)
}

/// Writes the route. An HTTPRoute that moves to another Gateway stays attached to the old one, until the new one has
/// accepted it.
fn converge_keeping_old_gateway(planner: Planner<'_>, route: Part) -> Flow {
    let wanted = rendered_list(planner, route, "parentRefs");
    match planner.observed.children.get(&route).zip(wanted.first()) {
        Some((live, new)) if !is_accepted_by(live, new) => {
            children::converge_keeping(planner, route, "parentRefs", |old| {
                is_accepted_by(live, old) && wanted.iter().all(|new| can_list_both(live, old, new))
            })
        }
        _ => children::converge(planner, route),
    }
}

/// Makes the routing NetworkPolicy admit the new source beside the old one.
fn converge_keeping_old_source(planner: Planner<'_>) -> Flow {
    let wanted = rendered_list(planner, Part::RoutingPolicy, "ingress");
    let is_old_source = |rule: &Value| wanted.iter().all(|new| new["from"] != rule["from"]);
    children::converge_keeping(planner, Part::RoutingPolicy, "ingress", is_old_source)
}

/// Says which earlier route still serves, or returns `None` if there is none.
fn describe_old_route(planner: Planner<'_>, live: &Child, other_kind: Part) -> Option<String> {
    let Planner { observed, fleet, .. } = planner;
    if observed.children.get(&other_kind).is_some_and(|old| old.is_part_of(other_kind, fleet) && !old.is_terminating())
    {
        let title = other_kind.title(fleet);
        return Some(format!(
            "The {title} serves until the new route is accepted; delete it if the new route already works"
        ));
    }
    let parents = live.spec.read()["parentRefs"].as_array().map_or(0, Vec::len);
    let has_old_gateway = parents > rendered_list(planner, Part::HttpRoute, "parentRefs").len();
    has_old_gateway.then(|| "The route stays attached to its earlier Gateway until the new one accepts it".to_owned())
}

/// Returns what keeps the route from being written. These checks come before any change, so that a bad edit leaves the
/// old route serving.
fn blocker(planner: Planner<'_>, route: Part) -> OrAction<Option<RouteState>> {
    let Planner { observed, fleet, results, .. } = planner;
    let found = |reason: RouteReason, message: String| Ok(Some(RouteState::new(reason, message)));
    if let Some(unverified) = act_or_continue(preflight::check_isolation(planner))? {
        return found(RouteReason::IsolationUnverified, unverified.message);
    }
    if route == Part::HttpRoute && observed.unavailable.get(&route.kind(fleet)) == Some(&Unavailable::Absent) {
        let message = "The cluster serves no gateway.networking.k8s.io/v1 HTTPRoute; install the Gateway API's CRDs";
        return found(RouteReason::GatewayAPIUnavailable, message.to_owned());
    }
    if results.rendered.as_ref().is_none_or(|rendered| rendered.routing_error.is_some()) {
        let cause = results.plugin_errors.first().map(|(_, error)| error.to_string()).unwrap_or_default();
        return found(RouteReason::RoutingError, format!("The route stays as it is, because {cause}"));
    }
    if !observed.children.contains_key(&Part::Service) {
        return found(RouteReason::RoutingError, format!("The {} does not exist yet", Part::Service.title(fleet)));
    }
    if let Some(conflict) = act_or_continue(children::check_service(planner))? {
        return found(RouteReason::ServiceConflict, conflict.message);
    }
    for part in [route, Part::RoutingPolicy] {
        if let Some(failure) = act_or_continue(children::check_usable(planner, part))? {
            return found(RouteReason::RoutingError, failure.message);
        }
    }
    Ok(None)
}

/// Removes the parts in order, each once the previous one is gone. Returns `None` when all are gone.
fn remove_parts(planner: Planner<'_>, parts: &[Part]) -> OrAction<Option<RouteState>> {
    for part in parts {
        // A route that cannot be seen may still be there.
        if let Some(Unavailable::Refused(message)) = planner.observed.unavailable.get(&part.kind(planner.fleet)) {
            let message =
                format!("The operator cannot tell whether the {} exists: {message}", part.title(planner.fleet));
            return Ok(Some(RouteState::new(RouteReason::RoutingError, message)));
        }
        if let Some(failure) = act_or_continue(children::remove(planner, *part))? {
            return Ok(Some(RouteState::new(RouteReason::RoutingError, failure.message)));
        }
        if planner.observed.children.get(part).is_some_and(|live| live.is_part_of(*part, planner.fleet)) {
            let message = format!("Waiting for the {} to go", part.title(planner.fleet));
            return Ok(Some(RouteState::new(RouteReason::RemovingRoute, message)));
        }
    }
    Ok(None)
}
