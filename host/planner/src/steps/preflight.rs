//! Checks what must be true before anything is reserved or created.

use celld_api::fleet::{FleetReason, Layout};
use celld_model::Outcome;
use celld_policy::summarize_findings;

use crate::planner::{Flow, Planner, stop};

pub fn invalid_spec(planner: Planner<'_>) -> Option<Outcome> {
    summarize_findings(&planner.results.validation_errors)
        .map(|faults| Outcome::new(FleetReason::InvalidConfiguration, faults))
}

pub fn plugin_failure(planner: Planner<'_>) -> Option<Outcome> {
    if planner.results.rendered.is_some() {
        return None;
    }
    let (_, error) = planner.results.plugin_errors.first()?;
    Some(Outcome::new(FleetReason::PolicyBlocked, format!("The fleet's objects stay as they are, because {error}")))
}

pub fn check_isolation(planner: Planner<'_>) -> Flow {
    if !planner.options.network_policy_enforced {
        return stop(
            FleetReason::IsolationUnverified,
            "Only a NetworkPolicy protects port 8081; confirm that the cluster's CNI enforces them, then start the operator with --network-policy-enforced",
        );
    }
    Ok(())
}

pub fn check(planner: Planner<'_>) -> Flow {
    check_isolation(planner)?;
    check_access(planner)?;
    if !planner.observed.has_service_account {
        let name = &planner.fleet.spec.service_account_name;
        let namespace = planner.fleet.namespace();
        return stop(
            FleetReason::ServiceAccountMissing,
            format!("The ServiceAccount {name} does not exist in {namespace}; create it"),
        );
    }
    if planner.fleet.layout() == Layout::Persistent { check_storage_class(planner) } else { Ok(()) }
}

pub fn check_access(planner: Planner<'_>) -> Flow {
    let Some(refusal) = &planner.observed.denied else { return Ok(()) };
    let namespace = planner.fleet.namespace();
    stop(
        FleetReason::NamespaceAccessDenied,
        format!(
            "The operator may not work in the namespace {namespace}; add it to the chart's fleetNamespaces. The API server said: {refusal}"
        ),
    )
}

fn check_storage_class(planner: Planner<'_>) -> Flow {
    let name = planner.fleet.spec.storage.storage_class_name.as_deref().unwrap_or_default();
    let Some(class) = &planner.observed.storage_class else {
        return stop(FleetReason::StorageClassMissing, format!("The StorageClass {name} does not exist; create it"));
    };
    let unmet = class.unmet_needs();
    if unmet.is_empty() {
        return Ok(());
    }
    stop(
        FleetReason::InvalidStorageClass,
        format!("The StorageClass {name} needs {}; create it again that way", unmet.join(", and ")),
    )
}
