//! The built-in healing policy. It force-deletes Pods on lost nodes, and replaces a member's disk if the disk is at
//! fault.

mod claims;
mod disks;
mod fleet;
mod pods;

use celld_sdk::{
    Result,
    healing::{Decision, HealingPolicy, Input, Verdict},
};
use serde::Deserialize;

/// The built-in policy.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Builtin {
    /// Keeps the disk of a member that is down while an edit by the fleet's owner is unfinished. The edit is the more
    /// likely cause, and undoing the edit needs the disk. `false` has an effect only under
    /// `replaceDisksWithoutEvidence`.
    pub keep_disk_after_owner_change: bool,
}

impl Default for Builtin {
    fn default() -> Self {
        Self { keep_disk_after_owner_change: true }
    }
}

impl HealingPolicy for Builtin {
    fn decide(&self, input: &Input) -> Result<Decision> {
        if let Some(decision) = claims::at_risk(input) {
            return Ok(decision);
        }
        if let Some(decision) = pods::force_delete(input) {
            return Ok(decision);
        }
        let decision = match claims::recover(input) {
            Some(decision) if is_action(&decision) => decision,
            waiting => pods::restart_abandoned_revision(input)
                .or(waiting)
                .or_else(|| disks::replace_or_keep(self, input))
                .unwrap_or_else(|| Decision::new(Verdict::Nothing, "NothingToHeal", "")),
        };
        // Whatever else the decision waits for, the policy must be called again when a stuck Pod is due to be
        // force-deleted.
        Ok(match (decision.verdict, pods::next_force_delete(input)) {
            (Verdict::Nothing, Some(due)) => Decision { verdict: Verdict::WaitUntil(due), ..decision },
            (Verdict::WaitUntil(time), Some(due)) => {
                Decision { verdict: Verdict::WaitUntil(time.min(due)), ..decision }
            }
            _ => decision,
        })
    }
}

fn is_action(decision: &Decision) -> bool {
    !matches!(decision.verdict, Verdict::Nothing | Verdict::WaitUntil(_))
}
