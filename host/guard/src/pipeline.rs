//! Checks a render pipeline's output, and finds the stage that caused a refusal.

use celld_api::{CelldFleet, fleet::Part};
use celld_model::{GuardWarning, Options, PolicyError, Rendered, Violation};

use crate::{
    faults::{self, Fault},
    ownership,
    parse::{self, Output},
    peer_port,
    stage::{InUse, ParsedStage, Stage},
    workload,
};

/// Checks the stages against every render rule, and returns the accepted objects. `baseline` is the output of the
/// built-in renderer alone.
pub fn check_render(
    fleet: &CelldFleet,
    options: &Options,
    mesh_transition: bool,
    baseline: &Stage<'_>,
    stages: &[Stage<'_>],
    in_use: InUse<'_>,
) -> Result<Rendered, PolicyError> {
    let read = |stage: &Stage<'_>| parse::read(fleet, &stage.documents).map_err(|violation| refused(stage, violation));
    let stages = stages.iter().map(|stage| Ok((stage, read(stage)?))).collect::<Result<Vec<_>, PolicyError>>()?;
    let has_custom_stage = stages.iter().any(|(stage, _)| !stage.is_builtin);
    let baseline = if has_custom_stage { Some(read(baseline)?) } else { None };
    let is_wanted = |part: Part| part.is_wanted(fleet, mesh_transition);
    let non_routing_parts = || Part::ALL.into_iter().filter(|part| !part.is_routing());

    check_last_stage(&stages, |output| {
        ownership::check(fleet, &output.objects, non_routing_parts(), is_wanted)?;
        if let Some(object) = output.objects.get(&Part::Workload) {
            workload::check(fleet, options, object)?;
        }
        peer_port::check(&output.objects)
    })?;
    let routing_result = check_last_stage(&stages, |output| {
        if let Some(violation) = &output.routing_violation {
            return Err(violation.clone());
        }
        let mut objects = output.objects.iter().filter(|(part, _)| part.is_routing());
        objects.try_for_each(|(part, object)| peer_port::check_routing(fleet, options, *part, object))?;
        ownership::check(fleet, &output.objects, Part::ROUTING, is_wanted)
    });
    let mut rendered = accept(stages.last(), routing_result.err());
    let Some(baseline) = baseline else { return Ok(rendered) };

    let is_already_applied = [rendered.digest(), rendered.digest_without_additions()]
        .iter()
        .any(|digest| in_use.applied_digests.contains(&digest.as_str()));
    let parts = || Part::ALL.into_iter().filter(|part| !part.is_routing() || rendered.routing_error.is_none());
    let unknown = parts().flat_map(|part| faults::unknown_fields(fleet, part, &stages, in_use, is_already_applied));
    let ungranted =
        parts().flat_map(|part| faults::missing_grants(part, &baseline, &stages, in_use, is_already_applied));
    let all: Vec<Fault<'_>> = unknown.chain(ungranted).collect();
    let (old, new): (Vec<_>, Vec<_>) = all.iter().partition(|fault| fault.is_in_use);
    if let Some((plugin, violation)) = faults::describe(&new) {
        let refusal = PolicyError::Refused { plugin: plugin.to_owned(), violation };
        // A bad route holds back only the routing objects.
        if new.iter().any(|fault| !fault.part.is_routing()) {
            return Err(refusal);
        }
        rendered = accept(stages.last(), Some(refusal));
    }
    rendered.warning =
        faults::describe(&old).map(|(plugin, violation)| GuardWarning { plugin: plugin.to_owned(), violation });
    Ok(rendered)
}

/// Returns the objects of the last stage, without the routing objects if those are refused.
fn accept(last: Option<&ParsedStage<'_>>, routing_error: Option<PolicyError>) -> Rendered {
    let mut objects = last.map(|(_, output)| output.objects.clone()).unwrap_or_default();
    objects.retain(|part, _| !part.is_routing() || routing_error.is_none());
    Rendered::new(objects, routing_error)
}

/// Checks the last stage's output. A violation is attributed to the earliest stage from which every output has it.
fn check_last_stage(
    stages: &[ParsedStage<'_>],
    check: impl Fn(&Output) -> Result<(), Violation>,
) -> Result<(), PolicyError> {
    let Some(((last, output), earlier)) = stages.split_last() else { return Ok(()) };
    check(output).map_err(|violation| {
        let first_to_break =
            earlier.iter().rev().take_while(|(_, output)| check(output).as_ref() == Err(&violation)).last();
        refused(first_to_break.map_or(last, |(stage, _)| stage), violation)
    })
}

fn refused(stage: &Stage<'_>, violation: Violation) -> PolicyError {
    PolicyError::Refused { plugin: stage.plugin.to_owned(), violation }
}
