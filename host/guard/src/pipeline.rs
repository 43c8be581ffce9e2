//! Checks a render pipeline's output, and finds the stage that caused a refusal.

use celld_api::{CelldFleet, fleet::Part};
use celld_model::{
    Options, PolicyError, Rendered, Rule, Violation,
    difference::{self, Difference, Segment},
};

use crate::{
    allow_list,
    grant::Grant,
    ownership,
    parse::{self, Output},
    peer_port, workload,
};

/// One plugin of a render pipeline, with what it returned.
pub struct Stage<'a> {
    /// The plugin's name in the configuration.
    pub plugin: &'a str,
    /// True if the plugin is the built-in renderer.
    pub is_builtin: bool,
    /// The entries of the plugin's `allow` list.
    pub grants: &'a [Grant],
    /// The manifests that the plugin returned, as JSON.
    pub documents: Vec<String>,
}

type ParsedStage<'a> = (&'a Stage<'a>, Output);

/// Checks the stages against every render rule, and returns the accepted objects. `baseline` is the output of the
/// built-in renderer alone.
pub fn check_render(
    fleet: &CelldFleet,
    options: &Options,
    mesh_transition: bool,
    baseline: &Stage<'_>,
    stages: &[Stage<'_>],
) -> Result<Rendered, PolicyError> {
    let read = |stage: &Stage<'_>| parse::read(fleet, &stage.documents).map_err(|violation| refused(stage, violation));
    let mut stages = stages.iter().map(|stage| Ok((stage, read(stage)?))).collect::<Result<Vec<_>, PolicyError>>()?;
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
    check_grants(baseline.as_ref(), &stages, non_routing_parts())?;
    let routing_result = check_last_stage(&stages, |output| {
        if let Some(violation) = &output.routing_violation {
            return Err(violation.clone());
        }
        let mut objects = output.objects.iter().filter(|(part, _)| part.is_routing());
        objects.try_for_each(|(part, object)| peer_port::check_routing(fleet, options, *part, object))?;
        ownership::check(fleet, &output.objects, Part::ROUTING, is_wanted)
    });
    let routing_error = routing_result.and_then(|()| check_grants(baseline.as_ref(), &stages, Part::ROUTING)).err();
    let mut objects = stages.pop().map(|(_, output)| output.objects).unwrap_or_default();
    objects.retain(|part, _| !part.is_routing() || routing_error.is_none());
    Ok(Rendered::new(objects, routing_error))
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

/// Checks that every difference from the built-in's output either needs no grant, or is granted to each plugin that
/// contributed to it. So one stage's grant never covers a change by another stage.
fn check_grants(
    baseline: Option<&Output>,
    stages: &[ParsedStage<'_>],
    parts: impl IntoIterator<Item = Part>,
) -> Result<(), PolicyError> {
    let Some((baseline, (_, output))) = baseline.zip(stages.last()) else { return Ok(()) };
    for part in parts {
        for difference in difference::between(baseline.objects.get(&part), output.objects.get(&part)) {
            let field: Vec<_> = [part.key()].into_iter().chain(difference.path.iter().map(Segment::text)).collect();
            if allow_list::needs_no_grant(&field, &difference) {
                continue;
            }
            let has_grant = |stage: &Stage<'_>| stage.grants.iter().any(|grant| grant.covers(&field));
            if let Some(stage) = authors(part, &difference, stages).into_iter().find(|stage| !has_grant(stage)) {
                let detail = "this differs from the built-in's output; leave it as it is, or add this path to the plugin's allow list";
                return Err(refused(stage, Violation::new(Rule::AllowList, difference.field(part.key()), detail)));
            }
        }
    }
    Ok(())
}

/// Returns the stages that set the field to a value other than the built-in's. If there is no such stage, every custom
/// stage left the field out, so all of them are returned.
fn authors<'a>(part: Part, difference: &Difference<'_>, stages: &[ParsedStage<'a>]) -> Vec<&'a Stage<'a>> {
    let mut previous = None;
    let mut authors = Vec::new();
    for (stage, output) in stages {
        let value = difference.value_in(output.objects.get(&part));
        if stage.is_builtin {
            // The built-in replaces whole objects, and so undoes the changes of earlier stages.
            authors.clear();
        } else if value != previous && value != difference.before {
            authors.push(*stage);
        }
        previous = value;
    }
    if authors.is_empty() {
        stages.iter().map(|(stage, _)| *stage).filter(|stage| !stage.is_builtin).collect()
    } else {
        authors
    }
}

fn refused(stage: &Stage<'_>, violation: Violation) -> PolicyError {
    PolicyError::Refused { plugin: stage.plugin.to_owned(), violation }
}
