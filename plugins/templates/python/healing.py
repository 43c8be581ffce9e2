"""A healing policy: frees a Pod that is stuck on a lost node, and never replaces a disk.

It runs in place of the built-in policy, so a fleet gets only the repairs that are written here.
"""

import json

from wit_world.exports.healing import Decision, Input, Verdict_ForceDelete, Verdict_Nothing, Verdict_WaitUntil


def read_minutes(settings: str) -> int:
    """Reads the plugin's `settings` in the operator's configuration."""
    values = json.loads(settings)
    minutes = values.pop("forceDeleteAfterMinutes", None)
    if values:
        raise ValueError(f"there is no setting {' or '.join(values)}; use forceDeleteAfterMinutes")
    if not isinstance(minutes, int) or minutes < 2:
        raise ValueError("set forceDeleteAfterMinutes to a whole number of at least 2")
    return minutes


def check_settings(settings: str) -> None:
    """Runs once, when the plugin is loaded."""
    read_minutes(settings)


def decide(input: Input) -> Decision:
    """Returns at most one repair. The operator's guard checks it before anything is deleted."""
    delay_ms = read_minutes(input.settings) * 60_000
    due_times: list[int] = []
    for member in input.members:
        pod = member.pod
        if pod is None or pod.deletion_due is None or pod.force_deleted:
            continue
        due = pod.deletion_due + delay_ms
        if input.now > due:
            message = f"Force-deleted Pod {member.name}: its node has not confirmed termination"
            return Decision(Verdict_ForceDelete(member.ordinal), "MemberForceDeleted", message)
        due_times.append(due)
    if due_times:
        return Decision(Verdict_WaitUntil(min(due_times) + 1), "MemberTerminating", "")
    return Decision(Verdict_Nothing(), "NothingToHeal", "")
