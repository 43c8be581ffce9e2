//! The built-in validation policy. It reports what would keep a CelldFleet from running, and what a preview may not do.
//!
//! The policy repeats the CRD's rules for the fleet's own runtime, because a stored fleet may predate them. It also
//! adds the rules that a schema cannot state.

mod capacity;
mod collisions;
mod export;
mod identity;
mod image;
mod network;
mod placement;
mod preview;
mod report;
mod routing;
mod runtime;
mod storage;
mod store;
mod syntax;
mod upgrade;
mod variables;
mod warnings;

use celld_sdk::{
    Result,
    api::CelldFleet,
    validation::{Finding, Input, Operation, Severity, ValidationPolicy},
};
use serde::Deserialize;

use crate::report::Report;

/// The built-in policy. It has no settings.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Builtin {}

impl ValidationPolicy for Builtin {
    fn validate(&self, input: &Input) -> Result<Vec<Finding>> {
        let Some(fleet) = input.fleet()? else { return preview::check(input) };
        let mut report = Report::new("celld.fleet");
        if input.operation == Operation::Delete {
            identity::check_deletion(&mut report, &fleet);
            return Ok(report.findings);
        }
        identity::check(&mut report, &fleet);
        collisions::check(&mut report, &fleet, &input.related::<CelldFleet>()?);
        let old = input.old_fleet()?;
        storage::check(&mut report, &fleet);
        placement::check(&mut report, &fleet.spec, old.as_ref().map(|old| &old.spec));
        runtime::check(&mut report, &fleet.spec);
        network::check_telemetry(&mut report, &fleet.spec);
        network::check_egress_rules(&mut report, "spec.egress", &fleet.spec.egress);
        export::check(&mut report, &fleet.spec);
        capacity::check(&mut report, &fleet.spec);
        routing::check(&mut report, &fleet.spec);
        warnings::check(&mut report, &fleet.spec, fleet.namespace());
        let extra: Extra = input.read_extra()?;
        let running_image = extra.workload_image.as_deref().or_else(|| old.as_ref()?.spec.runtime_image.as_deref());
        let is_stopped = extra.is_stopped || fleet.is_stopped() || old.as_ref().is_some_and(CelldFleet::is_stopped);
        upgrade::check(&mut report, &fleet, running_image, is_stopped);
        report.findings.extend(check_new_values(&fleet, old, extra));
        Ok(report.findings)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extra {
    applied_image: Option<String>,
    workload_image: Option<String>,
    has_unready_member: bool,
    is_stopped: bool,
}

/// Applies the rules that refuse only a new or changed value. A fleet that already runs with such a value gets a
/// warning, because blocking the fleet would not take the value away.
fn check_new_values(fleet: &CelldFleet, old: Option<CelldFleet>, extra: Extra) -> Vec<Finding> {
    let check = |fleet: &CelldFleet| {
        let mut report = Report::new("celld.fleet");
        store::check_conditional_writes(&mut report, &fleet.spec);
        if let Some(pool) = &fleet.spec.previews {
            store::check(&mut report, "spec.previews.storage", pool.storage.store(), &pool.egress);
            network::check_egress_rules(&mut report, "spec.previews.egress", &pool.egress);
        }
        image::check(&mut report, &fleet.spec);
        variables::check(&mut report, &fleet.spec);
        report.findings
    };
    let with_image = |image| {
        let mut applied = fleet.clone();
        applied.spec.runtime_image = Some(image);
        applied
    };
    let earlier = old.or(extra.applied_image.map(with_image)).as_ref().map(check);
    let mut findings = check(fleet);
    for finding in &mut findings {
        let is_same = |other: &Finding| {
            other.severity == finding.severity && other.key == finding.key && other.params == finding.params
        };
        let is_in_use = match &earlier {
            Some(earlier) => earlier.iter().any(is_same),
            None => collisions::is_provisioned(fleet),
        };
        // This may be the way back from an image that does not start. The operator then checks that a member still runs it.
        let may_be_revert = extra.has_unready_member && finding.field == "spec.runtimeImage";
        if is_in_use || may_be_revert {
            finding.severity = Severity::Warning;
        }
    }
    findings
}
