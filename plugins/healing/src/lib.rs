//! The built-in healing policy: frees members from lost nodes, and gives a fresh disk to one that cannot return.

mod disks;
mod fleet;
mod pods;

use celld_sdk::{
    Result,
    healing::{Decision, HealingPolicy, Input, Verdict},
};
use serde::Deserialize;

/// The built-in policy.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Builtin {
    /// Keeps the disk of a member that is down while a rollout that the fleet's owner started is unfinished. The
    /// change is the likelier cause, and undoing it needs the disk.
    pub keep_disk_after_owner_change: bool,
}

impl HealingPolicy for Builtin {
    fn decide(&self, input: &Input) -> Result<Decision> {
        let action = pods::force_delete(input)
            .or_else(|| disks::recover_claims(input).filter(is_action))
            .or_else(|| pods::leave_abandoned_revision(input));
        let decision = action
            .or_else(|| disks::recover_claims(input))
            .or_else(|| disks::replace_stranded(self, input))
            .unwrap_or_else(|| Decision::new(Verdict::Nothing, "NothingToHeal", ""));
        // Whatever else is waited for, a stuck Pod's time must not be slept through.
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
