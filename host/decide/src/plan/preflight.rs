//! What must be true before anything is reserved or created.

use celld_api::fleet::Layout;

use super::{Flow, Pass, stop};
use crate::{
    outcome::{Outcome, Reason},
    validate::sentences,
};

pub fn invalid(pass: Pass<'_>) -> Option<Outcome> {
    sentences(&pass.advice.faults).map(|faults| Reason::InvalidConfiguration.because(faults))
}

pub fn policy_failure(pass: Pass<'_>) -> Option<Outcome> {
    let (_, error) = pass.advice.errors.first().filter(|_| pass.advice.rendered.is_none())?;
    Some(Reason::PolicyBlocked.because(format!("The fleet's objects stay as they are, because {error}")))
}

pub fn check_isolation(pass: Pass<'_>) -> Flow {
    if !pass.options.network_policy_enforced {
        return stop(
            Reason::IsolationUnverified,
            "Only a NetworkPolicy protects port 8081; confirm that the cluster's CNI enforces them, then start the operator with --network-policy-enforced",
        );
    }
    Ok(())
}

pub fn check(pass: Pass<'_>) -> Flow {
    check_isolation(pass)?;
    check_access(pass)?;
    if !pass.snapshot.has_service_account {
        let (name, namespace) = (&pass.fleet.spec.service_account_name, pass.fleet.namespace());
        return stop(
            Reason::ServiceAccountMissing,
            format!("The ServiceAccount {name} does not exist in {namespace}; create it"),
        );
    }
    if pass.fleet.layout() == Layout::Persistent { check_storage_class(pass) } else { Ok(()) }
}

pub fn check_access(pass: Pass<'_>) -> Flow {
    let Some(refusal) = &pass.snapshot.denied else { return Ok(()) };
    let namespace = pass.fleet.namespace();
    stop(
        Reason::NamespaceAccessDenied,
        format!(
            "The operator may not work in the namespace {namespace}; add it to the chart's fleetNamespaces. The API server said: {refusal}"
        ),
    )
}

fn check_storage_class(pass: Pass<'_>) -> Flow {
    let name = pass.fleet.spec.storage.storage_class_name.as_deref().unwrap_or_default();
    let Some(class) = &pass.snapshot.storage_class else {
        return stop(Reason::StorageClassMissing, format!("The StorageClass {name} does not exist; create it"));
    };
    let unmet = class.unmet_needs();
    if unmet.is_empty() {
        return Ok(());
    }
    stop(
        Reason::InvalidStorageClass,
        format!("The StorageClass {name} needs {}; create it again that way", unmet.join(", and ")),
    )
}
