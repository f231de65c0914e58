"""The launch arguments, and how their text becomes each node's parameters."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from seg_core.support.errors import SegError
from seg_ros.launching.parameter_tables import ParameterInfo, ParameterTables
from seg_ros.process.camera_names import prefix_of

Arguments = Mapping[str, str]

# The arguments that are no node's parameter.
LAUNCH_ARGUMENTS = {
    "image": ParameterInfo("image", "The camera's topic."),
    "camera_info": ParameterInfo("", "The calibration's topic; by default the one beside the camera's."),
    "points": ParameterInfo("points", "The point cloud's topic."),
    "cloud": ParameterInfo("false", "Also start cloud_node."),
    "grid": ParameterInfo("false", "Also start grid_node."),
    "rviz": ParameterInfo("false", "Open rviz2 on the outputs."),
    "params_file": ParameterInfo("", "A parameter file; arguments override it."),
    "namespace": ParameterInfo("", "The nodes' namespace."),
    "use_sim_time": ParameterInfo("", "true with `ros2 bag play --clock`."),
}
OPTIONAL_NODES = ("cloud", "grid")
# Cloud and grid follow the classes of the segmentation node, which a model of their own would prevent.
SEGMENTATION_ONLY = ("model", "label_set")
# The parameters that one camera may have for itself, as CAMERA.NAME. The segmentation node checks its own.
CAMERA_SETTINGS = {
    "replay": ("source", "topic", "camera_info_url", "bit_depth"),
    "grid": ("rectified", "camera_height", "camera_pitch", "rotate", "scan_frame"),
}
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Target(NamedTuple):
    """A node's parameter that an argument sets."""

    node: str
    parameter: str
    default: Any


def is_true(arguments: Arguments, name: str) -> bool:
    if arguments[name].lower() not in BOOLEANS:
        raise SegError(f"{name} must be true or false, not '{arguments[name]}'")
    return BOOLEANS[arguments[name].lower()]


def is_started(node: str, arguments: Arguments) -> bool:
    return node not in OPTIONAL_NODES or is_true(arguments, node)


def name_for_camera(camera: str, name: str) -> str:
    """Such as front.rotate; plain rotate for an only camera."""
    return f"{prefix_of(camera)}{name}".replace("/", ".")


def parse_value(text: str, default: Any) -> Any:
    """A value of the default's type. Text that is none stays text, and the node then says what it should have been."""
    try:
        if isinstance(default, bool):
            return BOOLEANS.get(text.lower(), text)
        if isinstance(default, (int, float)):
            return type(default)(text)
        if isinstance(default, list):
            listed = text.strip().removeprefix("[").removesuffix("]")
            items = [item.strip().strip("'\"") for item in listed.split(",")]
            return [type(default[0])(item) for item in items] if default else items
    except ValueError:
        pass
    return text


def targets_of(argument: str, tables: ParameterTables) -> list[Target]:
    """NAME goes to each node that has it, NODE.NAME to one node, and CAMERA.NAME to each that has it for a camera."""
    if argument.startswith("qos_overrides."):
        return [Target(node, argument, 0 if argument.endswith(".depth") else "") for node in tables]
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
    return [Target(node, parameter, tables[node][name].default) for node in nodes if name in tables[node]]


def parameters_of(arguments: Arguments, tables: ParameterTables) -> dict[str, dict[str, Any]]:
    """What the arguments set in each node. An empty argument sets nothing."""
    parameters: dict[str, dict[str, Any]] = {node: {} for node in tables}
    # NODE.NAME comes last, and so wins over NAME.
    for argument in sorted(arguments, key=lambda argument: "." in argument):
        if text := arguments[argument]:
            for target in targets_of(argument, tables):
                parameters[target.node][target.parameter] = parse_value(text, target.default)
    return parameters


def warnings_about_unused(arguments: Arguments, tables: ParameterTables) -> list[str]:
    """One for each argument that only a node which is not started would take."""
    warnings = []
    for argument, text in arguments.items():
        nodes = [target.node for target in targets_of(argument, tables)]
        if text and nodes and not any(is_started(node, arguments) for node in nodes):
            switches = " or ".join(f"{node}:=true" for node in nodes)
            warnings.append(f"{argument} has no effect without {switches}")
    return warnings


def closest_name(argument: str, known: Iterable[str]) -> str | None:
    prefix, dot, name = argument.rpartition(".")
    close = difflib.get_close_matches(name, [other for other in known if other != name], 1, 0.8)
    return f"{prefix}{dot}{close[0]}" if close else None
