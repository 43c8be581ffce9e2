//! The built-in validation policy. It reports what would keep a CelldFleet from running, and what a preview may not do.
//!
//! The policy repeats the CRD's rules for the fleet's own runtime, because a stored fleet may predate them. It also
//! adds the rules that a schema cannot state.

mod capacity;
mod collisions;
mod export;
mod identity;
mod network;
mod preview;
mod report;
mod routing;
mod runtime;
mod storage;
mod syntax;
mod warnings;

use celld_sdk::{
    Result,
    api::CelldFleet,
    validation::{Finding, Input, Operation, ValidationPolicy},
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
        storage::check(&mut report, &fleet.spec, input.old_fleet()?.map(|old| old.spec).as_ref());
        runtime::check(&mut report, &fleet.spec);
        network::check_telemetry(&mut report, &fleet.spec);
        export::check(&mut report, &fleet.spec);
        capacity::check(&mut report, &fleet.spec);
        routing::check(&mut report, &fleet.spec);
        warnings::check(&mut report, &fleet.spec, fleet.namespace());
        Ok(report.findings)
    }
}
