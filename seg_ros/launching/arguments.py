"""Sorting the text of launch arguments into each node's parameters."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from seg_ros.launching.setting_tables import Tables

TRUTHS = {"true": True, "1": True, "false": False, "0": False}
QOS = "qos_overrides."
# Cloud and grid follow the classes of the segmentation node, which a model of their own would prevent.
SEGMENTATION_ONLY = ("model", "label_set")
# Those that one camera may have for itself, as CAMERA.NAME. The segmentation node checks its own.
CAMERA_SETTINGS = {
    "replay": ("source", "topic", "camera_info_url", "bit_depth"),
    "grid": ("rectified", "camera_height", "camera_pitch", "rotate", "scan_frame"),
}


def as_type_of(default: Any, text: str) -> Any:
    """Text that is no such value stays text, and the node then says what it should have been."""
    try:
        if isinstance(default, bool):
            return TRUTHS.get(text.lower(), text)
        if isinstance(default, (int, float)):
            return type(default)(text)
        if isinstance(default, list):
            items = [item.strip().strip("'\"") for item in text.strip().removeprefix("[").removesuffix("]").split(",")]
            return [type(default[0])(item) for item in items] if default else items
    except ValueError:
        pass
    return text


def takers(argument: str, tables: Tables) -> list[tuple[str, str, Any]]:
    """The nodes that an argument is meant for, each with its name there and its default.

    NAME goes to each node that has it, NODE.NAME to one node, and CAMERA.NAME to each that has it for a camera.
    """
    if argument.startswith(QOS):
        return [(node, argument, 0 if argument.endswith(".depth") else "") for node in tables]
    prefix, _, name = argument.rpartition(".")
    if prefix in tables:
        nodes = [prefix]
    elif prefix:
        nodes = [node for node in tables if node == "segmentation" or name in CAMERA_SETTINGS.get(node, ())]
    elif name in SEGMENTATION_ONLY:
        nodes = ["segmentation"]
    else:
        nodes = list(tables)
    parameter = name if prefix in tables else argument
    return [(node, parameter, tables[node][name].default) for node in nodes if name in tables[node]]


def parameters_of(values: Mapping[str, str], tables: Tables) -> dict[str, dict[str, Any]]:
    """For each node, those that were given. An empty value stands for none."""
    parameters: dict[str, dict[str, Any]] = {node: {} for node in tables}
    # NODE.NAME comes last, and so wins over NAME.
    for argument in sorted(values, key=lambda argument: "." in argument):
        for node, name, default in takers(argument, tables):
            if values[argument]:
                parameters[node][name] = as_type_of(default, values[argument])
    return parameters


def meant_by(argument: str, known: Iterable[str]) -> str | None:
    prefix, dot, name = argument.rpartition(".")
    close = difflib.get_close_matches(name, [other for other in known if other != name], 1, 0.8)
    return f"{prefix}{dot}{close[0]}" if close else None
