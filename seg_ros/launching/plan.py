"""Which nodes a launch starts, and with what parameters and topics."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from seg_core.support.errors import SegError
from seg_ros.launching.arguments import TRUTHS, parameters_of, takers
from seg_ros.launching.nodes_python import call_there
from seg_ros.launching.setting_tables import Tables
from seg_ros.process.camera_names import prefix_of

# Those that are no node's parameter, with their defaults.
WIRING = {
    "image": ("image", "The camera's topic."),
    "camera_info": ("", "The calibration's topic; by default the one beside the camera's."),
    "points": ("points", "The point cloud's topic."),
    "cloud": ("false", "Also start cloud_node."),
    "grid": ("false", "Also start grid_node."),
    "rviz": ("false", "Open rviz2 on the outputs."),
    "params_file": ("", "A parameter file; arguments override it."),
    "namespace": ("", "The nodes' namespace."),
    "use_sim_time": ("", "true with `ros2 bag play --clock`."),
}
OPTIONAL_NODES = ("cloud", "grid")
RECTIFIED_WORDS = {"rect", "rectified", "undist", "undistort", "undistorted"}
NEGATIONS = {"un", "non", "not"}


@dataclass
class NodePlan:
    given: dict[str, Any]
    """Parameters that override the parameter file."""
    assumed: dict[str, Any] = field(default_factory=dict)
    """Parameters that the file overrides."""
    remappings: dict[str, str] = field(default_factory=dict)


def flag(values: Mapping[str, str], name: str) -> bool:
    if values[name].lower() not in TRUTHS:
        raise SegError(f"{name} must be true or false, not '{values[name]}'")
    return TRUTHS[values[name].lower()]


def looks_rectified(topic: str) -> bool:
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", topic)]
    return any(word in RECTIFIED_WORDS and before not in NEGATIONS for before, word in pairwise(["", *words]))


def recorded_topic(source: str, camera: str, played_on: str) -> str:
    """That camera's in a bag; nothing for any other source."""
    # The launch's own Python may lack the libraries for this.
    from seg_core.media.opening import open_source
    from seg_ros.launching.recorded_cameras import recorded_topic_of

    try:
        if camera:
            return recorded_topic_of(Path(source), camera, played_on)
        recording = open_source(Path(source)).recording
    except SegError:
        # The replay node says what is wrong, unless the parameter file mends it by choosing a topic.
        return ""
    return recording.camera_name if recording else ""


def cameras_in(values: Mapping[str, str], tables: Tables) -> list[str]:
    return [name for name in parameters_of(values, tables)["segmentation"].get("cameras", []) if name]


def topic_arguments(values: Mapping[str, str], tables: Tables) -> list[str]:
    return [name for camera in cameras_in(values, tables) for name in (camera, _of_camera(camera, "camera_info"))]


def idle_arguments(values: Mapping[str, str], tables: Tables) -> list[str]:
    """A line for each argument that only a node which is not started would take."""
    lines = []
    for argument, value in values.items():
        nodes = [node for node, _, _ in takers(argument, tables)]
        if value and nodes and all(node in OPTIONAL_NODES and not flag(values, node) for node in nodes):
            lines.append(f"{argument} has no effect without {' or '.join(f'{node}:=true' for node in nodes)}")
    return lines


def _of_camera(camera: str, name: str) -> str:
    return f"{prefix_of(camera)}{name}".replace("/", ".")


def _beside(topic: str, name: str) -> str:
    folder, slash, _ = topic.rpartition("/")
    return f"{folder}{slash}{name}"


def _original_topic(replay: NodePlan | None, camera: str, image: str) -> str:
    """The name under which a replayed camera was recorded, or else the one that it has now."""
    given = replay.given if replay else {}
    topic, source = (given.get(_of_camera(camera, name), given.get(name, "")) for name in ("topic", "source"))
    return topic or (source and call_there(recorded_topic, source, camera, image)) or image


def plan_nodes(values: Mapping[str, str], tables: Tables) -> dict[str, NodePlan]:
    plans = {node: NodePlan(given) for node, given in parameters_of(values, tables).items()}
    segmentation, cloud, grid, replay = plans["segmentation"], plans["cloud"], plans["grid"], plans.get("replay")

    topics = {name: values.get(name) or f"{name}/image" for name in cameras_in(values, tables)} or {"": values["image"]}
    if any(topic.endswith("/compressed") for topic in topics.values()):
        segmentation.given.setdefault("image_transport", "compressed")
    if replay:
        segmentation.given["image_transport"] = "raw"
        replay.given.setdefault("wait_for_node", True)
        replay.remappings["points"] = values["points"]
        # A still picture is no fault in a replay, unless it would be smeared over a map.
        if not grid.given.get("fixed_frame"):
            grid.assumed["frozen_check"] = False
    cloud.remappings = {"label_info": "segmentation/label_info", "points": values["points"]}
    grid.remappings = {"label_info": "segmentation/label_info"}

    first = next(iter(topics))
    for camera, topic in topics.items():
        prefix, image = prefix_of(camera), topic.removesuffix("/compressed")
        given_info = values.get(_of_camera(camera, "camera_info")) or (values["camera_info"] if camera == first else "")
        inputs = {"labels": f"segmentation/{prefix}labels", "camera_info": given_info or _beside(image, "camera_info")}
        segmentation.remappings[f"{prefix}image"] = image
        grid.remappings |= {prefix + name: target for name, target in inputs.items()}
        if replay:
            replay.remappings |= {f"{prefix}image": image, f"{prefix}camera_info": inputs["camera_info"]}
        must_guess = any(flag(values, node) and "rectified" not in plans[node].given for node in OPTIONAL_NODES)
        is_rectified = looks_rectified(_original_topic(replay if must_guess else None, camera, image))
        if camera == first:
            # The cloud takes the labels of the first camera.
            cloud.remappings |= inputs
            cloud.assumed["rectified"] = grid.assumed["rectified"] = is_rectified
            if camera and (own := grid.given.get(_of_camera(camera, "rectified"))) is not None:
                cloud.given["rectified"] = own
        elif is_rectified != grid.assumed["rectified"] and "rectified" not in grid.given:
            grid.assumed[_of_camera(camera, "rectified")] = is_rectified

    if values["use_sim_time"]:
        for plan in plans.values():
            plan.given["use_sim_time"] = flag(values, "use_sim_time")
    return {node: plan for node, plan in plans.items() if node not in OPTIONAL_NODES or flag(values, node)}
