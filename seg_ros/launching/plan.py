"""Which nodes a launch starts, and with what parameters and topics."""

from __future__ import annotations

import posixpath
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from seg_ros.launching.arguments import OPTIONAL_NODES, Arguments, is_started, is_true, name_for_camera, parameters_of
from seg_ros.launching.parameter_tables import ParameterTables
from seg_ros.launching.params_file import read_params_file
from seg_ros.launching.rectified import looks_rectified, recorded_topic
from seg_ros.launching.venv import call_in_venv
from seg_ros.process.camera_names import prefix_of


@dataclass
class NodePlan:
    """A node's parameters come in three layers: `overrides` win over `from_file`, which wins over `defaults`."""

    full_name: str
    overrides: dict[str, Any]
    from_file: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    remappings: dict[str, str] = field(default_factory=dict)

    def get(self, name: str, camera: str = "") -> Any:
        """The camera's own value, or else the node's; None where the node keeps its default."""
        parameters = ChainMap(self.overrides, self.from_file, self.defaults)
        return parameters.get(name_for_camera(camera, name), parameters.get(name))

    @property
    def cameras(self) -> list[str]:
        """An only camera has the empty name."""
        names = self.get("cameras")
        if not isinstance(names, list):
            return [""]
        return [str(name) for name in names if name] or [""]


Plans = dict[str, NodePlan]


class CameraTopics(NamedTuple):
    name: str
    image: str
    is_compressed: bool
    camera_info: str


def plan_nodes(arguments: Arguments, tables: ParameterTables) -> Plans:
    plans = {
        node: _plan(node, overrides, arguments)
        for node, overrides in parameters_of(arguments, tables).items()
        if is_started(node, arguments)
    }
    segmentation = plans["segmentation"]
    names = segmentation.cameras
    cameras = [_camera_topics(name, arguments, is_first=name == names[0]) for name in names]
    _connect_segmentation(segmentation, cameras)
    if "replay" in plans:
        _connect_replay(plans, cameras, arguments["points"])
    if "cloud" in plans:
        _connect_cloud(plans["cloud"], cameras[0], arguments)
    if "grid" in plans:
        _connect_grid(plans["grid"], cameras)
    _guess_rectified(plans, cameras)
    if is_true(arguments, "rviz"):
        segmentation.defaults["legend"] = True
    return plans


def _plan(node: str, overrides: dict[str, Any], arguments: Arguments) -> NodePlan:
    # ros_namespace is the one that an including launch file has pushed.
    full_name = posixpath.join("/", arguments.get("ros_namespace", ""), arguments["namespace"], node)
    path = params_file_of(arguments)
    if arguments["use_sim_time"]:
        overrides["use_sim_time"] = is_true(arguments, "use_sim_time")
    return NodePlan(full_name, overrides, read_params_file(path, full_name) if path else {})


def params_file_of(arguments: Arguments) -> Path | None:
    return Path(arguments["params_file"]).expanduser() if arguments["params_file"] else None


def _camera_topics(name: str, arguments: Arguments, is_first: bool) -> CameraTopics:
    topic = (arguments.get(name) or f"{name}/image") if name else arguments["image"]
    image = topic.removesuffix("/compressed")
    camera_info = arguments.get(name_for_camera(name, "camera_info")) or (is_first and arguments["camera_info"])
    beside_the_image = posixpath.join(posixpath.dirname(image), "camera_info")
    return CameraTopics(name, image, image != topic, camera_info or beside_the_image)


def _connect_segmentation(segmentation: NodePlan, cameras: list[CameraTopics]) -> None:
    segmentation.remappings = {f"{prefix_of(camera.name)}image": camera.image for camera in cameras}
    if any(camera.is_compressed for camera in cameras):
        segmentation.overrides.setdefault("image_transport", "compressed")


def _connect_replay(plans: Plans, cameras: list[CameraTopics], points: str) -> None:
    replay = plans["replay"]
    replay.overrides.setdefault("wait_for_node", True)
    replay.remappings["points"] = points
    for camera in cameras:
        replay.remappings[f"{prefix_of(camera.name)}image"] = camera.image
        replay.remappings[f"{prefix_of(camera.name)}camera_info"] = camera.camera_info
    plans["segmentation"].overrides["image_transport"] = "raw"
    # A still picture is no fault in a replay, unless it would be smeared over a map.
    if "grid" in plans and not plans["grid"].get("fixed_frame"):
        plans["grid"].defaults["frozen_check"] = False


def _mask_remappings(camera: CameraTopics, prefix: str = "") -> dict[str, str]:
    return {
        f"{prefix}labels": f"segmentation/{prefix_of(camera.name)}labels",
        f"{prefix}camera_info": camera.camera_info,
        "label_info": "segmentation/label_info",
    }


def _connect_cloud(cloud: NodePlan, camera: CameraTopics, arguments: Arguments) -> None:
    cloud.remappings = {**_mask_remappings(camera), "points": arguments["points"]}
    # The node has no parameters per camera, so its camera's argument sets the node's.
    own_rectified = name_for_camera(camera.name, "rectified")
    if camera.name and arguments.get(own_rectified):
        cloud.overrides["rectified"] = is_true(arguments, own_rectified)


def _connect_grid(grid: NodePlan, cameras: list[CameraTopics]) -> None:
    # A grid node that names no cameras takes the first, as the cloud node does.
    grid.remappings = _mask_remappings(cameras[0])
    for camera in cameras:
        grid.remappings |= _mask_remappings(camera, prefix_of(camera.name))


def _guess_rectified(plans: Plans, cameras: list[CameraTopics]) -> None:
    first, *others = cameras
    undecided = [node for node in OPTIONAL_NODES if node in plans and plans[node].get("rectified") is None]
    if undecided:
        guess = looks_rectified(_original_topic(first, plans.get("replay")))
        for node in undecided:
            plans[node].defaults["rectified"] = guess
    if "grid" in undecided and plans["grid"].cameras != [""]:
        grid = plans["grid"]
        for camera in others:
            guess = looks_rectified(_original_topic(camera, plans.get("replay")))
            if guess != grid.defaults["rectified"]:
                grid.defaults[name_for_camera(camera.name, "rectified")] = guess


def _original_topic(camera: CameraTopics, replay: NodePlan | None) -> str:
    """The topic on which a replayed camera was recorded, or else the one that it has now."""
    if replay and (topic := replay.get("topic", camera.name)):
        return str(topic)
    if replay and (source := replay.get("source", camera.name)):
        return call_in_venv(recorded_topic, str(source), camera.name, camera.image) or camera.image
    return camera.image
