//! The rules for claims that are `Lost`, or that a person has deleted.
//!
//! Kubernetes keeps a deleted claim, and so its volume, for as long as a scheduled Pod uses it. `Lost` means only that
//! the PersistentVolume object is missing, and the claim is bound again if that returns. So in both cases the data may
//! still be rescued, until the operator removes the member's Pod.

use celld_model::Violation;

use crate::{at_risk::has_lost_claim, repair_check::RepairCheck};

/// Checks the replacement of a claim that is `Lost`.
pub fn check_lost(check: &RepairCheck<'_>) -> Result<(), Violation> {
    check.require(
        !check.others().any(has_lost_claim) || check.has_waited_since(check.extra.observed_since),
        "several claims are Lost, and have not been for the replacement delay",
    )?;
    check_ready_member(check)
}

/// Allows the Pod of a Ready member to be removed only if every other member is stable.
pub fn check_ready_member(check: &RepairCheck<'_>) -> Result<(), Violation> {
    check.require(
        !check.pod.ready || check.are_others_stable(),
        "it is Ready, and not every other member has been Ready for five minutes",
    )
}
