//! Keeps the route as the spec asks. It goes on while the fleet is paused or blocked, and holds up nothing else.

use celld_api::fleet::Part;

use super::{Flow, Pass, aside, children, deletion, preflight, seed};
use crate::{
    Unavailable,
    routing::{self, CONDITION, RouteReason, RouteState},
};

/// None for a fleet that has nothing to report, or whose namespace cannot be read.
pub fn run(pass: Pass<'_>) -> Flow<Option<RouteState>> {
    let Pass { snapshot, fleet, .. } = pass;
    if snapshot.denied.is_some() || !Part::ROUTING.iter().any(|part| snapshot.concerns(*part)) {
        let is_reported = fleet.status.as_ref().is_some_and(|status| status.condition(CONDITION).is_some());
        return Ok((is_reported && snapshot.denied.is_none()).then(disabled));
    }
    let is_deleted = fleet.metadata.deletion_timestamp.is_some();
    if is_deleted && deletion::keeps_members(pass) {
        return Ok(None);
    }
    let faults = pass.advice.routing_faults.iter().chain(&pass.advice.faults).filter(|_| !is_deleted);
    if let Some(faults) = crate::validate::sentences(faults) {
        return Ok(Some(RouteReason::InvalidConfiguration.because(faults)));
    }
    let route = [Part::HttpRoute, Part::Ingress].into_iter().find(|part| part.is_wanted(fleet, false) && !is_deleted);
    match route {
        Some(route) if !seed::is_awaited(pass) || snapshot.workload().is_some() => publish(pass, route).map(Some),
        _ => {
            let rest = || match route {
                Some(_) => RouteReason::SeedInitializing.because("The route is made once the import is complete"),
                None => disabled(),
            };
            Ok(Some(withdraw(pass, &[Part::Ingress, Part::HttpRoute, Part::RoutingPolicy])?.unwrap_or_else(rest)))
        }
    }
}

fn disabled() -> RouteState {
    RouteReason::Disabled.because("The fleet has no route")
}

fn publish(pass: Pass<'_>, route: Part) -> Flow<RouteState> {
    if let Some(obstacle) = obstacle(pass, route)? {
        return Ok(obstacle);
    }
    // A route that the API server refuses must not have cost the old one its way in.
    let has_policy = pass.snapshot.children.contains_key(&Part::RoutingPolicy);
    for part in if has_policy { [route, Part::RoutingPolicy] } else { [Part::RoutingPolicy, route] } {
        if let Some(failure) = aside(children::converge(pass, part))? {
            return Ok(RouteReason::RoutingError.because(failure.message));
        }
    }
    let other = if route == Part::Ingress { Part::HttpRoute } else { Part::Ingress };
    let live = pass.snapshot.children.get(&route).map(|live| routing::judge(route, live));
    Ok(withdraw(pass, &[other])?.or(live).unwrap_or_else(|| RouteReason::RoutingError.because("There is no route")))
}

/// All that is checked before anything changes, so that a bad edit leaves the old route serving.
fn obstacle(pass: Pass<'_>, route: Part) -> Flow<Option<RouteState>> {
    let Pass { snapshot, fleet, advice, .. } = pass;
    let found = |reason: RouteReason, message: String| Ok(Some(reason.because(message)));
    if let Some(unverified) = aside(preflight::check_isolation(pass))? {
        return found(RouteReason::IsolationUnverified, unverified.message);
    }
    if route == Part::HttpRoute && snapshot.unavailable.get(&route.kind(fleet)) == Some(&Unavailable::Absent) {
        let message = "The cluster serves no gateway.networking.k8s.io/v1 HTTPRoute; install the Gateway API's CRDs";
        return found(RouteReason::GatewayAPIUnavailable, message.to_owned());
    }
    if advice.rendered.as_ref().is_none_or(|rendered| rendered.routing_error.is_some()) {
        let cause = advice.errors.first().map(|(_, error)| error.to_string()).unwrap_or_default();
        return found(RouteReason::RoutingError, format!("The route stays as it is, because {cause}"));
    }
    if !snapshot.children.contains_key(&Part::Service) {
        return found(RouteReason::RoutingError, format!("The {} does not exist yet", Part::Service.title(fleet)));
    }
    if let Some(conflict) = aside(children::check_service(pass))? {
        return found(RouteReason::ServiceConflict, conflict.message);
    }
    for part in [route, Part::RoutingPolicy] {
        if let Some(failure) = aside(children::check_usable(pass, part))? {
            return found(RouteReason::RoutingError, failure.message);
        }
    }
    Ok(None)
}

/// Removes these in order, each once the one before is gone.
fn withdraw(pass: Pass<'_>, parts: &[Part]) -> Flow<Option<RouteState>> {
    for part in parts {
        // A route that cannot be seen may still be there.
        if let Some(Unavailable::Refused(words)) = pass.snapshot.unavailable.get(&part.kind(pass.fleet)) {
            let message = format!("The operator cannot tell whether the {} exists: {words}", part.title(pass.fleet));
            return Ok(Some(RouteReason::RoutingError.because(message)));
        }
        if let Some(failure) = aside(children::remove(pass, *part))? {
            return Ok(Some(RouteReason::RoutingError.because(failure.message)));
        }
        if pass.snapshot.children.get(part).is_some_and(|live| live.is_part_of(*part, pass.fleet)) {
            let message = format!("Waiting for the {} to go", part.title(pass.fleet));
            return Ok(Some(RouteReason::RemovingRoute.because(message)));
        }
    }
    Ok(None)
}
