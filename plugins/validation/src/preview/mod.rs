//! Checks previews and preview policies. `messages.json` has each of these rules in every language.

mod lifetime;
mod quota;

use celld_sdk::{
    Result,
    api::{
        CelldFleet, CelldPreview, CelldPreviewPolicy,
        fleet::{PreviewRouting, Previews, Scheme, SeedSelection},
        names::PREVIEW_URL,
        preview::{CensusWithTotals, PolicySpec, PreviewSpec},
    },
    validation::{Finding, Input, Operation, Severity, User},
};

use crate::{
    image::Image,
    report::{Report, Rule},
    syntax,
};

const INVALID: Rule = Rule("field.invalid", "{field} is empty, too long or not well formed", "correct it");
const IMMUTABLE: Rule = Rule("field.immutable", "{field} cannot change after creation", "create another preview");
const REPEATED: Rule = Rule("seed.duplicate", "the cell {class}:{id} is listed twice", "remove one");
const NO_PARENT: Rule =
    Rule("baseline.notFound", "there is no fleet {fleet} in this namespace", "create it, or name another");
const NO_POOL: Rule =
    Rule("baseline.notRendered", "the fleet {fleet} has no pool of previews", "give it spec.previews, or name another");
const NO_CERTIFICATE: Rule =
    Rule("baseline.noCertificate", "the pool of {fleet} has an https Ingress with no certificate", "use another pool");
const REGISTRY: Rule = Rule(
    "override.registryNotAllowed",
    "the pool's image {image} is not from an allowed registry",
    "use a pool whose image is from {allowed}",
);
const WORKSPACE: Rule = Rule("workspace.unknown", "there is no workspace {workspace}", "use one of {allowed}");
const NOT_A_DELEGATE: Rule = Rule(
    "owner.forbidden",
    "{user} may not create a preview for {owner}",
    "leave owner out, or ask to be added to the policy's delegates",
);

pub fn check(input: &Input) -> Result<Vec<Finding>> {
    let mut report = Report::new("celld.preview");
    if let Some(policy) = input.object::<CelldPreviewPolicy>()? {
        lifetime::check_policy(&mut report, &policy.spec);
        quota::check_policy(&mut report, &policy.spec);
    }
    let Some(preview) = input.preview()? else { return Ok(report.findings) };
    if input.operation == Operation::Delete {
        return Ok(report.findings);
    }
    let spec = &preview.spec;
    let old = input.old_object::<CelldPreview>()?;
    let policy = input.related::<CelldPreviewPolicy>()?.pop().map(|policy| policy.spec);
    check_form(&mut report, spec);
    lifetime::check(&mut report, input.operation, spec, old.as_ref(), policy.as_ref());
    if let Some(old) = old {
        check_edit(&mut report, spec, &old.spec);
        return Ok(report.findings);
    }

    let parent = input.related::<CelldFleet>()?.pop();
    let pool = parent.as_ref().and_then(|parent| parent.spec.previews.as_ref());
    let params = [("fleet", spec.fleet_ref.name.as_str())];
    // A preview that has another URL than the pool would now give it keeps its old routing.
    let follows = |routing: &PreviewRouting| {
        let url = format!("https://{}.{}", preview.fleet_name(), routing.base_domain);
        preview.annotation(PREVIEW_URL).is_none_or(|own| own == url)
    };
    match pool.map(|pool| &pool.routing) {
        // For a stored preview, the operator reports a missing parent or pool itself. If there is no policy, a preview
        // may be created before its parent.
        None if input.operation == Operation::Create => {
            let severity = if policy.is_some() && input.user.is_some() { Severity::Error } else { Severity::Warning };
            report.add(severity, "spec.fleetRef.name", if parent.is_some() { &NO_POOL } else { &NO_PARENT }, &params);
        }
        Some(routing)
            if routing.scheme == Scheme::Https
                && routing.ingress.as_ref().is_some_and(|ingress| ingress.tls_secret_name.is_none())
                && follows(routing) =>
        {
            report.error("spec.fleetRef.name", &NO_CERTIFICATE, &params);
        }
        _ => {}
    }
    // A policy that is created later does not apply these checks to a preview that already has its fleet.
    let census: CensusWithTotals = input.read_extra()?;
    if let Some(policy) = policy
        && !census.own.has_fleet
    {
        check_permission(&mut report, spec, &policy, pool, input.user.as_ref());
        quota::check(&mut report, &policy, census);
    }
    Ok(report.findings)
}

/// Repeats the schema's rules, because a stored preview may predate the schema.
fn check_form(report: &mut Report, spec: &PreviewSpec) {
    let fits = |text: &str| text.chars().count() <= 256;
    let mut require = |field: &str, holds: bool| {
        if !holds {
            report.error(field, &INVALID, &[("field", field)]);
        }
    };
    require("spec.fleetRef.name", (syntax::SUBDOMAIN.accepts)(&spec.fleet_ref.name));
    require("spec.source", !spec.source.is_empty() && fits(&spec.source));
    require("spec.revision", spec.revision.as_deref().is_none_or(fits));
    let Some(SeedSelection { source, objects, .. }) = &spec.seed else { return };
    require("spec.seed.source", (syntax::DNS_LABEL.accepts)(source));
    let are_named =
        objects.iter().all(|cell| syntax::is_cell_name(&cell.class, 128) && syntax::is_cell_name(&cell.id, 256));
    require("spec.seed.objects", (1..=100).contains(&objects.len()) && are_named);
    for (index, cell) in objects.iter().enumerate().take(100).filter(|(index, cell)| objects[..*index].contains(cell)) {
        report.error(&format!("spec.seed.objects[{index}]"), &REPEATED, &[("class", &cell.class), ("id", &cell.id)]);
    }
}

fn check_edit(report: &mut Report, new: &PreviewSpec, old: &PreviewSpec) {
    for (field, is_changed) in
        [("spec.owner", new.owner != old.owner), ("spec.workspace", new.workspace != old.workspace)]
    {
        if is_changed {
            report.error(field, &IMMUTABLE, &[("field", field)]);
        }
    }
}

fn check_permission(
    report: &mut Report,
    spec: &PreviewSpec,
    policy: &PolicySpec,
    pool: Option<&Previews>,
    user: Option<&User>,
) {
    let registries = &policy.allowed_registries;
    let workspaces = &policy.workspaces;
    let is_allowed = |image: &str| {
        let is_under = |path: &String| {
            let rest = Image::parse(image).repository.strip_prefix(path.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        registries.is_empty() || registries.iter().any(is_under)
    };
    if let Some(image) = pool.map(|pool| &pool.runtime_image).filter(|image| !is_allowed(image)) {
        report.error("spec.fleetRef.name", &REGISTRY, &[("image", image), ("allowed", &registries.join(", "))]);
    }
    if let Some(name) = spec.workspace.as_ref().filter(|name| !workspaces.is_empty() && !workspaces.contains(name)) {
        report.error("spec.workspace", &WORKSPACE, &[("workspace", name), ("allowed", &workspaces.join(", "))]);
    }
    let Some((owner, user)) = spec.owner.as_ref().zip(user) else { return };
    let is_delegate = policy.delegates.as_ref().is_some_and(|delegates| {
        delegates.users.contains(&user.name) || user.groups.iter().any(|group| delegates.groups.contains(group))
    });
    if *owner != user.name && !is_delegate {
        report.error("spec.owner", &NOT_A_DELEGATE, &[("user", &user.name), ("owner", owner)]);
    }
}
