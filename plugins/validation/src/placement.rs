//! Checks the zones, and the other fields that decide where members run.

use celld_sdk::api::fleet::{FleetSpec, Profile, Toleration};

use crate::{
    report::{Report, Rule},
    syntax,
};

const AZ_COUNT: Rule = Rule(
    "placement.azCount",
    "azCount differs from the number of zones",
    "leave it out, or set it to the length of zones",
);
pub const EMPTY_ZONE: Rule =
    Rule("placement.emptyZone", "a zone would have no member", "raise the count to the number of zones or more");
const FOREIGN_ZONE: Rule = Rule(
    "placement.foreignZone",
    "{zone} is not a zone of {region}",
    "name a zone of the bucket's region, such as {region}a",
);
const REORDERED: Rule = Rule(
    "placement.reordered",
    "the zones change their order, which the fleet's reservation records",
    "keep the order that the fleet was created with, or it reports StorageScopeConflict",
);
const VALUE_WITH_EXISTS: Rule =
    Rule("toleration.value", "the operator Exists matches any value", "remove value, or use the operator Equal");
const SECONDS_WITHOUT_NO_EXECUTE: Rule = Rule(
    "toleration.seconds",
    "tolerationSeconds applies only to the effect NoExecute",
    "set that effect, or remove tolerationSeconds",
);

pub fn check(report: &mut Report, spec: &FleetSpec, old: Option<&FleetSpec>) {
    check_zones(report, spec, old);
    report.labels("spec.nodeSelector", &spec.node_selector);
    report.optional("spec.priorityClassName", spec.priority_class_name.as_ref(), &syntax::SUBDOMAIN);
    report.optional("spec.runtimeClassName", spec.runtime_class_name.as_ref(), &syntax::SUBDOMAIN);
    for (index, toleration) in spec.tolerations.iter().enumerate() {
        check_toleration(report, &format!("spec.tolerations[{index}]"), toleration);
    }
}

fn check_zones(report: &mut Report, spec: &FleetSpec, old: Option<&FleetSpec>) {
    let zones = &spec.placement.zones;
    let region = &spec.storage.region;
    if zones.is_empty() {
        return;
    }
    report.unique_list("spec.placement.zones", zones, 1..=6);
    report.require(usize::try_from(spec.placement.az_count) == Ok(zones.len()), "spec.placement.azCount", &AZ_COUNT);
    report.require(spec.replicas >= spec.placement.az_count, "spec.replicas", &EMPTY_ZONE);
    for (index, zone) in zones.iter().enumerate() {
        let field = format!("spec.placement.zones[{index}]");
        // A Local Zone has a dash after the region, as in `us-east-1-bos-1a`.
        let is_in_region = matches!(zone.strip_prefix(region).map(str::as_bytes), Some([b'a'..=b'z'] | [b'-', ..]));
        if spec.storage.store().is_plain_aws() && !is_in_region {
            report.error(&field, &FOREIGN_ZONE, &[("zone", zone), ("region", region)]);
        } else {
            report.syntax(&field, zone, &syntax::LABEL_VALUE);
        }
    }
    // The CRD compares a PersistentFleet's zones as a set, so it allows a change of order.
    let reordered =
        |old: &[String]| old != zones && old.len() == zones.len() && old.iter().all(|zone| zones.contains(zone));
    if spec.profile == Profile::PersistentFleet && old.is_some_and(|old| reordered(&old.placement.zones)) {
        report.warning("spec.placement.zones", &REORDERED, &[]);
    }
}

fn check_toleration(report: &mut Report, field: &str, toleration: &Toleration) {
    let has_value = toleration.value.as_ref().is_some_and(|value| !value.is_empty());
    let matches_any_value = toleration.operator.as_deref() == Some("Exists");
    report.require(!(has_value && matches_any_value), &format!("{field}.value"), &VALUE_WITH_EXISTS);
    report.require(
        toleration.toleration_seconds.is_none() || toleration.effect.as_deref() == Some("NoExecute"),
        &format!("{field}.tolerationSeconds"),
        &SECONDS_WITHOUT_NO_EXECUTE,
    );
}
