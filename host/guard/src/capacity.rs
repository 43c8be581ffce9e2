//! Turns whatever count a plugin wants into at most one bounded step.

use celld_api::fleet::{Capacity, CapacityMode};
use celld_model::{CountDecision, wit::capacity::Verdict};

/// How many members a fleet has.
#[derive(Clone, Copy, Debug)]
pub struct Members {
    /// The workload's replica count.
    pub applied: i32,
    /// The number of members that are Ready.
    pub ready: i32,
}

/// Turns a capacity verdict into at most one bounded step. `since_action` is the time in milliseconds since the last
/// change of count. `scale_in` says whether Automatic mode may remove members.
pub fn limit_count(
    policy: &Capacity,
    verdict: Verdict,
    members: Members,
    since_action: Option<i64>,
    scale_in: bool,
) -> CountDecision {
    let Members { applied, ready } = members;
    let wanted = match verdict {
        Verdict::Hold => applied,
        Verdict::Target(count) | Verdict::Advise(count) | Verdict::Uncertain(count) => {
            count.try_into().unwrap_or(i32::MAX)
        }
    };
    // A person may have put the fleet outside the bounds. Clamping must not then turn "more" into a removal.
    let recommended = wanted.min(policy.max_replicas.max(applied)).max(policy.min_replicas.max(1).min(applied));
    let mut notes = Vec::new();
    if recommended != wanted {
        notes
            .push(format!("the plugin's count of {wanted} is clamped to {recommended} by minReplicas and maxReplicas"));
    }
    let is_growth = recommended > applied;
    let is_allowed = match policy.mode {
        CapacityMode::Shadow | CapacityMode::External => false,
        CapacityMode::ScaleOut => is_growth,
        CapacityMode::Automatic => is_growth || scale_in,
    };
    if policy.mode == CapacityMode::Automatic && recommended < applied && !scale_in {
        notes.push(
            "removals are applied only with --automatic-scale-in, or automaticScaleIn in the fleet's binding"
                .to_owned(),
        );
    }
    let goal = if is_allowed { recommended } else { applied };
    let (step, cooldown, name) = if is_growth {
        (
            goal.min(applied.saturating_add(policy.scale_out_step)),
            policy.scale_out_cooldown_seconds,
            "scaleOutCooldownSeconds",
        )
    } else {
        (applied - 1, policy.scale_in_cooldown_seconds, "scaleInCooldownSeconds")
    };
    let is_wanted_now = goal != applied && matches!(verdict, Verdict::Target(_));
    let is_cooling = is_wanted_now && since_action.is_some_and(|since| since < i64::from(cooldown) * 1000);
    if is_cooling {
        notes.push(format!("the next step waits for {name}"));
    }
    // While a member is not Ready, more members would probably not start either, and each would get a disk.
    let is_pending = is_wanted_now && is_growth && ready < applied;
    if is_pending {
        notes.push(format!("no member is added until all {applied} are Ready"));
    }
    let is_uncertain = goal < applied && matches!(verdict, Verdict::Uncertain(_));
    CountDecision {
        recommended,
        goal,
        next: (is_wanted_now && !is_cooling && !is_pending).then_some(step),
        is_uncertain,
        notes,
    }
}
