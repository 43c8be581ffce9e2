//! Checks that every object belongs to this fleet, and selects only this fleet's Pods.

use std::collections::BTreeMap;

use celld_api::{CelldFleet, fleet::Part, names};
use celld_model::{Rule, Violation, ensure};
use serde_json::{Value, json};

const KEEP_LABEL: &str = "the fleet's UID label is missing or changed; keep it as the built-in renders it";
const KEEP_SELECTOR: &str =
    "this must select by the fleet's UID label and nothing else; keep it as the built-in renders it";

/// Checks the objects of these parts. `is_wanted` says which parts the spec calls for.
pub fn check(
    fleet: &CelldFleet,
    objects: &BTreeMap<Part, Value>,
    parts: impl IntoIterator<Item = Part>,
    is_wanted: impl Fn(Part) -> bool,
) -> Result<(), Violation> {
    for part in parts {
        let at = part.key();
        let Some(object) = objects.get(&part) else {
            let detail = "this object is missing, and leaving it out does not delete it; return every object of the stage before";
            ensure(!is_wanted(part) || part == Part::DisruptionBudget, Rule::Required, at, detail)?;
            continue;
        };
        ensure(is_wanted(part) || !part.is_owned(), Rule::Kind, at, "the spec asks for no such object; leave it out")?;
        check_metadata(fleet, object, at)?;
        let spec = &object["spec"];
        match part {
            Part::Service | Part::PeerService => {
                ensure(
                    spec["selector"] == json!(fleet.owner_label()),
                    Rule::Selector,
                    format!("{at}.spec.selector"),
                    KEEP_SELECTOR,
                )?;
            }
            Part::NetworkPolicy | Part::RoutingPolicy => check_selector(fleet, spec, at, "podSelector")?,
            Part::DisruptionBudget => check_selector(fleet, spec, at, "selector")?,
            Part::AuthorizationPolicy | Part::PeerAuthentication => {
                check_selector(fleet, spec, at, "selector")?;
                for field in ["targetRef", "targetRefs"] {
                    ensure(spec.get(field).is_none(), Rule::Selector, format!("{at}.spec.{field}"), KEEP_SELECTOR)?;
                }
            }
            Part::Workload => {
                check_selector(fleet, spec, at, "selector")?;
                check_label(fleet, &spec["template"], "workload.spec.template")?;
            }
            Part::HttpRoute | Part::Ingress => {}
        }
    }
    Ok(())
}

fn check_metadata(fleet: &CelldFleet, object: &Value, at: &str) -> Result<(), Violation> {
    let is_in_namespace = object["metadata"].get("namespace").is_none_or(|namespace| namespace == fleet.namespace());
    ensure(
        is_in_namespace,
        Rule::Namespace,
        format!("{at}.metadata.namespace"),
        "this is not the fleet's namespace; use that",
    )?;
    check_label(fleet, object, at)
}

fn check_label(fleet: &CelldFleet, object: &Value, at: &str) -> Result<(), Violation> {
    let has_label = object["metadata"]["labels"][names::FLEET_UID] == fleet.uid();
    ensure(has_label, Rule::OwnerLabel, format!("{at}.metadata.labels[{}]", names::FLEET_UID), KEEP_LABEL)
}

fn check_selector(fleet: &CelldFleet, spec: &Value, at: &str, field: &str) -> Result<(), Violation> {
    ensure(
        spec[field] == json!({"matchLabels": fleet.owner_label()}),
        Rule::Selector,
        format!("{at}.spec.{field}"),
        KEEP_SELECTOR,
    )
}
