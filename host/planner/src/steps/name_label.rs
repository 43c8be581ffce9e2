//! Gives each member's Pod a label with the fleet's name, so that a team's own policies can select the members.
//!
//! The label is not in the Pod template, because adding it there would restart the members of every existing fleet.

use celld_model::{Action, Target, act};

use crate::planner::{Flow, Planner};

/// Labels the next Pod. A refusal blocks nothing, since the operator itself does not depend on the label.
pub fn add(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    if state.scratch.refusals.contains_key(&Target::PodLabel) {
        return Ok(());
    }
    // Any other write to a Pod would end the replacement of its disk.
    let mut pods = observed.pods.iter().filter(|pod| !pod.is_terminating() && pod.replacement_marker.is_none());
    match pods.find(|pod| pod.lacks_name_label && observed.controls(pod)) {
        Some(pod) => act(Action::LabelPod(pod.version.clone())),
        None => Ok(()),
    }
}
