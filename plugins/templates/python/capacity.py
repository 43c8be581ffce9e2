"""A capacity policy: one member for so many open WebSockets."""

import json
import math

from componentize_py_types import Ok
from wit_world.exports.capacity import Decision, Input, Verdict, Verdict_Hold, Verdict_Target


def read_sockets_per_member(settings: str) -> int:
    """Reads the plugin's `settings` in the operator's configuration."""
    values = json.loads(settings)
    sockets_per_member = values.pop("socketsPerMember", None)
    if values:
        raise ValueError(f"there is no setting {' or '.join(values)}; use socketsPerMember")
    if not isinstance(sockets_per_member, int) or sockets_per_member < 1:
        raise ValueError("set socketsPerMember to a whole number of at least 1")
    return sockets_per_member


def check_settings(settings: str) -> None:
    """Runs once, when the plugin is loaded."""
    read_sockets_per_member(settings)


def count_sockets(input: Input) -> int | None:
    """Returns None unless every member reports, because a partial sum would look like less load."""
    members = [sample for sample in input.samples if sample.controlled]
    total = 0
    for member in members:
        state = json.loads(member.runtime.value.state) if isinstance(member.runtime, Ok) else {}
        sockets = state.get("node_load", {}).get("host_websockets")
        if sockets is None:
            return None
        total += sockets
    return total if len(members) == input.applied else None


def decision(verdict: Verdict, reason: str, message: str) -> Decision:
    return Decision(verdict, reason, message, coverage=None, state=None, save=False, wake_at=None)


def decide(input: Input) -> Decision:
    """Returns a target. The operator moves toward it within the fleet's bounds, step and cooldowns."""
    sockets = count_sockets(input)
    if sockets is None:
        return decision(Verdict_Hold(), "SocketsUnknown", "Not every member reports its WebSockets")
    members = math.ceil(sockets / read_sockets_per_member(input.settings))
    return decision(Verdict_Target(members), "SizedToSockets", f"{sockets} WebSockets need {members} members")
