"""Capacity, in Python: enough members to bring their mean CPU down to a target."""

import json
import math

from componentize_py_types import Err, Ok
from wit_world import exports
from wit_world.exports.capacity import Decision, Input, Verdict, Verdict_Hold, Verdict_Target


def read_target(settings: str) -> int:
    target = json.loads(settings).get("cpuMillicores")
    if not isinstance(target, int) or target <= 0:
        raise Err("set cpuMillicores to a whole number above zero")
    return target


def decision(verdict: Verdict, reason: str, message: str) -> Decision:
    return Decision(verdict, reason, message, coverage=None, state=None, save=False, wake_at=None)


class Capacity(exports.Capacity):
    def check_settings(self, settings: str) -> None:
        read_target(settings)

    def decide(self, input: Input) -> Decision:
        loads = [sample.usage.value.cpu_millicores for sample in input.samples if isinstance(sample.usage, Ok)]
        if len(loads) != input.applied:
            return decision(Verdict_Hold(), "LoadUnknown", "Not every member has a sample")
        members = math.ceil(sum(loads) / read_target(input.settings))
        return decision(Verdict_Target(members), "MeanCpu", f"{sum(loads)} millicores need {members} members")
