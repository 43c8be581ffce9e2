//! Checks the fleet's name, ServiceAccount, image and replica count, and whether the fleet may be deleted.

use celld_sdk::api::{CelldFleet, names};

use crate::{
    report::{Report, Rule},
    syntax,
};

const LEADING_DIGIT: Rule = Rule(
    "name.leadingDigit",
    "the name starts with a digit, which a Service name may do only on newer Kubernetes",
    "start it with a letter",
);
const NO_IMAGE: Rule =
    Rule("runtimeImage.missing", "no member starts without a runtimeImage", "set it to a celld image pinned by digest");
const PROTECTED: Rule =
    Rule("deletion.protected", "the fleet is protected from deletion", "remove the annotation {annotation} first");

pub fn check(report: &mut Report, fleet: &CelldFleet) {
    let spec = &fleet.spec;
    report.syntax("metadata.name", fleet.name(), &syntax::FLEET_NAME);
    if fleet.name().starts_with(|c: char| c.is_ascii_digit()) {
        report.warning("metadata.name", &LEADING_DIGIT, &[]);
    }
    report.range("spec.replicas", Some(spec.replicas), 1..=100);
    report.syntax("spec.serviceAccountName", &spec.service_account_name, &syntax::SUBDOMAIN);
    match &spec.runtime_image {
        Some(image) => report.syntax("spec.runtimeImage", image, &syntax::IMAGE),
        None => report.warning("spec.runtimeImage", &NO_IMAGE, &[]),
    }
}

pub fn check_deletion(report: &mut Report, fleet: &CelldFleet) {
    let annotation = names::DELETION_PROTECTION;
    if fleet.annotation(annotation).is_some() {
        report.error(&format!("metadata.annotations[{annotation}]"), &PROTECTED, &[("annotation", annotation)]);
    }
}
