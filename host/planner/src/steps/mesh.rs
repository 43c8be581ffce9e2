//! Takes a fleet into a mesh and out of it, so that members with and without a proxy can always reach each other.

use celld_api::{fleet::Part, names::ISTIO_CONTROL_PLANE};
use celld_model::{Action, Unavailable, act};

use super::children;
use crate::planner::{Flow, Planner};

/// Records the namespace of Istio's control plane in an annotation of the fleet. Leaving the mesh needs the namespace
/// after `spec.mesh` is gone, so the annotation is written before any mesh object.
pub fn annotate_control_plane(planner: Planner<'_>) -> Flow {
    match planner.fleet.spec.mesh.as_ref().map(|mesh| mesh.istio.control_plane()) {
        Some(namespace) if planner.fleet.annotation(ISTIO_CONTROL_PLANE) != Some(namespace) => {
            act(Action::AnnotateFleet(ISTIO_CONTROL_PLANE, Some(namespace.to_owned())))
        }
        _ => Ok(()),
    }
}

/// Creates, updates or removes the mesh objects. Their order admits plaintext before the identity check is dropped, and
/// restores the check before plaintext is refused.
pub fn converge(planner: Planner<'_>) -> Flow {
    let Some(rendered) = &planner.results.rendered else { return Ok(()) };
    let is_rendered = |part: &Part| rendered.objects.contains_key(part);
    for part in Part::MESH.into_iter().filter(is_rendered) {
        // A cluster that has lost Istio must not keep a fleet from leaving it.
        let is_absent = planner.observed.unavailable.get(&part.kind(planner.fleet)) == Some(&Unavailable::Absent);
        if !is_absent || planner.fleet.spec.mesh.is_some() {
            children::converge(planner, part)?;
        }
    }
    Part::MESH.into_iter().filter(|part| !is_rendered(part)).try_for_each(|part| children::remove(planner, part))
}
