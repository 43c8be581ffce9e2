//! Finds every field that a custom pipeline may not set, so that one refusal can list them all.

use std::{cell::LazyCell, fmt::Write};

use celld_api::{CelldFleet, fleet::Part};
use celld_model::{
    Rule, Violation,
    difference::{self, Difference, Segment},
};
use serde_json::{Value, json};

use crate::{
    allow_list::{self, Need},
    fields,
    parse::Output,
    stage::{InUse, ParsedStage, Stage},
};

/// Finding the author of a field reads every stage's object again, so a plugin must not be able to cause many searches.
const MAX_UNKNOWN_FIELDS: usize = 50;

/// One field that a plugin has set and may not.
pub struct Fault<'a> {
    pub plugin: &'a str,
    pub part: Part,
    /// True if the fleet already runs with the field as it is.
    pub is_in_use: bool,
    rule: Rule,
    field: String,
    cause: String,
}

/// Finds the fields of one object that Kubernetes would drop. Each is attributed to the first stage that has it.
/// `is_already_applied` is true if the fleet has already had exactly these objects.
pub fn unknown_fields<'a>(
    fleet: &CelldFleet,
    part: Part,
    stages: &[ParsedStage<'a>],
    in_use: InUse<'_>,
    is_already_applied: bool,
) -> Vec<Fault<'a>> {
    let unknown_in = |output: &Output| match output.objects.get(&part) {
        Some(object) => fields::unknown_in(part.kind(fleet).name, object, part.key()),
        None => Vec::new(),
    };
    let Some((last, output)) = stages.last() else { return Vec::new() };
    let mut faults = Vec::new();
    for found in unknown_in(output) {
        let author = stages.iter().find(|(_, output)| unknown_in(output).contains(&found));
        let (field, unknown) = found;
        faults.push(Fault {
            plugin: author.map_or(last.plugin, |(stage, _)| stage.plugin),
            part,
            // A dropped field is not in the live object, so the pipeline tells whether the field is new.
            is_in_use: is_already_applied || in_use.has_this_pipeline,
            rule: Rule::KnownFields,
            field,
            cause: unknown.to_string(),
        });
        if faults.len() == MAX_UNKNOWN_FIELDS {
            break;
        }
    }
    faults
}

/// Finds the differences from the built-in's object that need a grant, for each plugin that contributed to one and lacks
/// the grant. So one stage's grant never covers a change by another stage.
/// `is_already_applied` is true if the fleet has already had exactly these objects.
pub fn missing_grants<'a>(
    part: Part,
    baseline: &Output,
    stages: &[ParsedStage<'a>],
    in_use: InUse<'_>,
    is_already_applied: bool,
) -> Vec<Fault<'a>> {
    let Some((_, output)) = stages.last() else { return Vec::new() };
    let mut faults = Vec::new();
    let live_object = in_use.objects.and_then(|objects| objects.get(&part));
    let live = LazyCell::new(|| live_object.map(|object| json!(**object)));
    for difference in difference::between(baseline.objects.get(&part), output.objects.get(&part)) {
        let segments: Vec<_> = [part.key()].into_iter().chain(difference.path.iter().map(Segment::text)).collect();
        let need = allow_list::need(&segments, &difference);
        if need == Need::Nothing {
            continue;
        }
        for stage in authors(part, &difference, stages) {
            if stage.grants.iter().any(|grant| grant.covers(&segments)) {
                continue;
            }
            let (cause, is_in_use) = match need {
                Need::GrantUnlessInUse(cause) => {
                    (cause, is_already_applied || is_live(difference.after, difference.value_in(live.as_ref())))
                }
                _ => ("this differs from the built-in's output", false),
            };
            let field = difference.field(part.key());
            faults.push(Fault {
                plugin: stage.plugin,
                part,
                is_in_use,
                rule: Rule::AllowList,
                field,
                cause: cause.to_owned(),
            });
        }
    }
    faults
}

/// Returns true if the live object has the rendered value. The API server adds `apiVersion` to a variable's `fieldRef`.
fn is_live(rendered: Option<&Value>, live: Option<&Value>) -> bool {
    let field_path = |variable: Option<&Value>| variable?.pointer("/valueFrom/fieldRef/fieldPath").cloned();
    rendered == live || field_path(rendered).is_some() && field_path(rendered) == field_path(live)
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

/// Describes all the faults in one violation, which has the rule and the field of the first. Returns that fault's plugin
/// with the violation, or `None` if there are no faults.
pub fn describe<'a>(faults: &[&Fault<'a>]) -> Option<(&'a str, Violation)> {
    let (first, others) = faults.split_first()?;
    let mut detail = first.cause.clone();
    if first.rule == Rule::KnownFields {
        detail.push_str(", so Kubernetes would drop it");
    }
    for fault in others.iter().filter(|fault| fault.rule == Rule::KnownFields) {
        let _ = write!(detail, "; at {}, {}", fault.field, fault.cause);
    }
    let mut grants: Vec<(&str, Vec<&str>)> = Vec::new();
    for fault in faults.iter().filter(|fault| fault.rule == Rule::AllowList) {
        match grants.iter_mut().find(|(plugin, _)| *plugin == fault.plugin) {
            Some((_, paths)) => paths.push(&fault.field),
            None => grants.push((fault.plugin, vec![&fault.field])),
        }
    }
    detail.push_str("; change the plugin");
    for (index, (plugin, paths)) in grants.iter().enumerate() {
        let lead = if index == 0 { "or trust" } else { "and trust" };
        let _ = write!(detail, ", {lead} the plugin {plugin} with allow: {}", json!(paths));
    }
    Some((first.plugin, Violation::listing(first.rule, &first.field, &detail)))
}
