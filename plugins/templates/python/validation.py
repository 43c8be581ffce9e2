"""A validation policy: runs beside the built-in, and bounds the size of fleets."""

import json

from wit_world.exports.validation import Finding, Input, Severity


def read_max_replicas(settings: str) -> int:
    """Reads the plugin's `settings` in the operator's configuration."""
    values = json.loads(settings)
    max_replicas = values.pop("maxReplicas", None)
    if values:
        raise ValueError(f"there is no setting {' or '.join(values)}; use maxReplicas")
    if not isinstance(max_replicas, int) or max_replicas < 1:
        raise ValueError("set maxReplicas to a whole number of at least 1")
    return max_replicas


def check_settings(settings: str) -> None:
    """Runs once, when the plugin is loaded."""
    read_max_replicas(settings)


def validate(input: Input) -> list[Finding]:
    """Returns every fault of the object."""
    max_replicas = read_max_replicas(input.settings)
    if input.kind != "CelldFleet" or json.loads(input.object)["spec"]["replicas"] <= max_replicas:
        return []
    finding = Finding(
        severity=Severity.ERROR,
        field="spec.replicas",
        key="house.replicas.tooMany",
        params=[("max", str(max_replicas))],
        message="the fleet is too large",
        remedy=f"use at most {max_replicas}",
    )
    return [finding]
