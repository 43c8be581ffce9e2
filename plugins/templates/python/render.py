"""A render stage: follows the built-in, and adds labels to the members' Pods."""

import json

from wit_world.exports.render import Input


def read_labels(settings: str) -> dict[str, str]:
    """Reads the plugin's `settings` in the operator's configuration."""
    values = json.loads(settings)
    labels = values.pop("labels", None)
    if values:
        raise ValueError(f"there is no setting {' or '.join(values)}; use labels")
    if not isinstance(labels, dict) or not all(isinstance(value, str) for value in labels.values()):
        raise ValueError("set labels to a mapping whose values are strings")
    return labels


def check_settings(settings: str) -> None:
    """Runs once, when the plugin is loaded."""
    read_labels(settings)


def render(input: Input) -> list[str]:
    """Returns every object that should exist, each as JSON."""
    manifests = [json.loads(document) for document in input.objects]
    for manifest in manifests:
        if manifest["kind"] in ("Deployment", "StatefulSet"):
            manifest["spec"]["template"]["metadata"]["labels"].update(read_labels(input.settings))
    return [json.dumps(manifest) for manifest in manifests]
