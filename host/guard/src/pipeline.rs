//! Judges a pipeline's output, and finds the stage that is to blame for a refusal.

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
    /// Whether the plugin is the built-in renderer.
    pub is_builtin: bool,
    /// The entries of the plugin's `allow` list.
    pub grants: &'a [Grant],
    /// The manifests that the plugin returned, as JSON.
    pub documents: Vec<String>,
}

type ParsedStage<'a> = (&'a Stage<'a>, Output);

/// Holds the stages to every rule. `baseline` is the built-in renderer alone.
pub fn check_render(
    fleet: &CelldFleet,
    options: &Options,
    mesh_transition: bool,
    baseline: &Stage<'_>,
    stages: &[Stage<'_>],
) -> Result<Rendered, PolicyError> {
    let read = |stage: &Stage<'_>| parse::read(fleet, &stage.documents).map_err(|violation| refused(stage, violation));
    let mut stages = stages.iter().map(|stage| Ok((stage, read(stage)?))).collect::<Result<Vec<_>, PolicyError>>()?;
    let baseline = stages.iter().any(|(stage, _)| !stage.is_builtin).then(|| read(baseline)).transpose()?;
    let is_wanted = |part: Part| part.is_wanted(fleet, mesh_transition);
    let others = || Part::ALL.into_iter().filter(|part| !part.is_routing());

    check_last_stage(&stages, |output| {
        ownership::check(fleet, &output.objects, others(), is_wanted)?;
        output.objects.get(&Part::Workload).map_or(Ok(()), |object| workload::check(fleet, options, object))?;
        peer_port::check(&output.objects)
    })?;
    compare(baseline.as_ref(), &stages, others())?;
    let routed = check_last_stage(&stages, |output| {
        output.routing_fault.clone().map_or(Ok(()), Err)?;
        let mut objects = output.objects.iter().filter(|(part, _)| part.is_routing());
        objects.try_for_each(|(part, object)| peer_port::check_routing(fleet, options, *part, object))?;
        ownership::check(fleet, &output.objects, Part::ROUTING, is_wanted)
    });
    let routing_error = routed.and_then(|()| compare(baseline.as_ref(), &stages, Part::ROUTING)).err();
    let mut objects = stages.pop().map(|(_, output)| output.objects).unwrap_or_default();
    objects.retain(|part, _| !part.is_routing() || routing_error.is_none());
    Ok(Rendered::new(objects, routing_error))
}

/// Holds the last stage's output to a rule. The blame goes to the stage since which it has been broken.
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

/// Every difference from the built-in's output is free, or is granted to each plugin that had a hand in it. So a
/// trusted stage cannot launder the work of another.
fn compare(
    baseline: Option<&Output>,
    stages: &[ParsedStage<'_>],
    parts: impl IntoIterator<Item = Part>,
) -> Result<(), PolicyError> {
    let Some((baseline, (_, output))) = baseline.zip(stages.last()) else { return Ok(()) };
    for part in parts {
        for difference in difference::between(baseline.objects.get(&part), output.objects.get(&part)) {
            let field: Vec<_> = [part.key()].into_iter().chain(difference.path.iter().map(Segment::text)).collect();
            if allow_list::is_free(&field, &difference) {
                continue;
            }
            let is_trusted = |stage: &Stage<'_>| stage.grants.iter().any(|grant| grant.covers(&field));
            if let Some(stage) = authors(part, &difference, stages).into_iter().find(|stage| !is_trusted(stage)) {
                let detail = "this differs from the built-in's output; leave it as it is, or add this path to the plugin's allow list";
                return Err(refused(stage, Violation::new(Rule::AllowList, difference.field(part.key()), detail)));
            }
        }
    }
    Ok(())
}

/// The stages that moved the field to a value other than the built-in's. If none ever set it, all left it out.
fn authors<'a>(part: Part, difference: &Difference<'_>, stages: &[ParsedStage<'a>]) -> Vec<&'a Stage<'a>> {
    let mut previous = None;
    let mut authors = Vec::new();
    for (stage, output) in stages {
        let value = difference.value_in(output.objects.get(&part));
        if stage.is_builtin {
            // It replaces whole objects, and so undoes whatever came before.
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
