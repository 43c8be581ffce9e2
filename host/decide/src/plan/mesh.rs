//! Takes a fleet into a mesh and out of it, so that members with and without a proxy can always reach each other.

use celld_api::{fleet::Part, names::ISTIO_CONTROL_PLANE};

use super::{Flow, Pass, act, children};
use crate::{Action, Unavailable};

/// The annotation outlasts `spec.mesh`: leaving needs it, so it comes before any policy.
pub fn mark(pass: Pass<'_>) -> Flow {
    match pass.fleet.spec.mesh.as_ref().map(|mesh| mesh.istio.control_plane()) {
        Some(namespace) if pass.fleet.annotation(ISTIO_CONTROL_PLANE) != Some(namespace) => {
            act(Action::Mark(ISTIO_CONTROL_PLANE, Some(namespace.to_owned())))
        }
        _ => Ok(()),
    }
}

/// Plaintext is admitted before the identity check is dropped, and the check is back before plaintext is refused.
pub fn converge(pass: Pass<'_>) -> Flow {
    let Some(rendered) = &pass.advice.rendered else { return Ok(()) };
    let is_rendered = |part: &Part| rendered.objects.contains_key(part);
    for part in Part::MESH.into_iter().filter(is_rendered) {
        // A cluster that has lost Istio must not keep a fleet from leaving it.
        let is_absent = pass.snapshot.unavailable.get(&part.kind(pass.fleet)) == Some(&Unavailable::Absent);
        if !is_absent || pass.fleet.spec.mesh.is_some() {
            children::converge(pass, part)?;
        }
    }
    Part::MESH.into_iter().filter(|part| !is_rendered(part)).try_for_each(|part| children::remove(pass, part))
}
