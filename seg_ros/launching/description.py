"""The launch description behind segmentation.launch.py and replay.launch.py."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.logging import get_logger, launch_config
from launch_ros.actions import Node

from seg_core.support.errors import SegError
from seg_ros.launching.arguments import (
    LAUNCH_ARGUMENTS,
    Arguments,
    closest_name,
    is_true,
    name_for_camera,
    targets_of,
    warnings_about_unused,
)
from seg_ros.launching.parameter_tables import ParameterInfo, ParameterTables, read_tables
from seg_ros.launching.plan import NodePlan, Plans, params_file_of, plan_nodes
from seg_ros.launching.rviz_layout import layout_for, warnings_about_frames
from seg_ros.middleware.dds_profile import use_large_frame_profile

READ_BY_LAUNCH = (
    "launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout", "ros_namespace"
)  # fmt: skip
# ROS applies the sections of all parameter files in the order in which each name first appears. Both of these match
# any node, and the second is in no user's file, so it comes last.
FIRST_SECTION = "/**"
LAST_SECTION = "/**/*"


def describe_launch(*nodes: str) -> LaunchDescription:
    """Takes every parameter of those nodes as an argument. Cloud and grid start only when their argument is true."""
    tables = read_tables(*nodes)
    declared = dict(LAUNCH_ARGUMENTS)
    for node, table in tables.items():
        for name, info in table.items():
            description = f"{info.description} ({node}; by default {json.dumps(info.default)})"
            declared.setdefault(name, ParameterInfo("", description))
    declarations = [
        DeclareLaunchArgument(name, default_value=info.default, description=info.description)
        for name, info in declared.items()
    ]
    # The group keeps our empty defaults from the other files of a launch that includes this one.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=_start_nodes, args=[tables])])])


def _start_nodes(context: LaunchContext, tables: ParameterTables) -> list[Node]:
    arguments = {name: text for name, text in context.launch_configurations.items() if isinstance(text, str)}
    plans = plan_nodes(arguments, tables)
    _check_spelling(arguments, tables, plans["segmentation"].cameras, _is_included_by_user(context))
    for warning in warnings_about_unused(arguments, tables):
        get_logger("seg_ros").warning(warning)
    nodes = [_node(name, plan, arguments) for name, plan in plans.items()]
    if is_true(arguments, "rviz"):
        nodes.append(_rviz(plans, arguments))
    return nodes


def _is_included_by_user(context: LaunchContext) -> bool:
    """Whether the file given to `ros2 launch`, which starts by including it, lies outside our launch folder."""
    outermost = getattr(context.locals.event, "launch_description", LaunchDescription())
    includes = [entity for entity in outermost.entities if isinstance(entity, IncludeLaunchDescription)]
    folders = [Path(include.launch_description_source.location).resolve().parent for include in includes]
    return Path(context.get_locals_as_dict().get("current_launch_file_path", "")).resolve().parent not in folders


def _check_spelling(arguments: Arguments, tables: ParameterTables, cameras: list[str], is_included: bool) -> None:
    """An included file also sees all the arguments of the files around it, so there an unknown one is no fault."""
    known = [*LAUNCH_ARGUMENTS, *cameras, *(name_for_camera(camera, "camera_info") for camera in cameras)]
    known += [name for table in tables.values() for name in table]
    for argument in arguments:
        if argument in known or argument in READ_BY_LAUNCH or targets_of(argument, tables):
            continue
        closest = closest_name(argument, known)
        advice = f"did you mean {closest}?" if closest else "--show-args lists them all"
        if not is_included:
            raise SegError(f"unknown launch argument {argument}; {advice}")
        if closest:
            get_logger("seg_ros").warning(f"ignoring the launch argument {argument}; {advice}")


def _write_to_log_folder(text: str, prefix: str, suffix: str) -> str:
    """Each file has a name of its own, since one launch may include ours several times."""
    with tempfile.NamedTemporaryFile(prefix=prefix, suffix=suffix, dir=launch_config.log_dir, delete=False) as file:
        file.write(text.encode())
    return file.name


def _parameter_files(section: str, parameters: Mapping[str, Any]) -> list[str]:
    """In JSON text stays text, where launch_ros would pass a folder named 1e3 as a number."""
    if not parameters:
        return []
    text = json.dumps({section: {"ros__parameters": parameters}}, ensure_ascii=False)
    return [_write_to_log_folder(text, "parameters_", ".yaml")]


def _end_launch(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    """A supervisor learns of a failed node only if the launch ends too, and raising makes it end non-zero."""
    if context.is_shutdown:
        return None
    if event.returncode:
        raise SegError(f"{event.process_name} failed")
    return Shutdown(reason=f"{event.process_name} has finished")


def _node(name: str, plan: NodePlan, arguments: Arguments) -> Node:
    params_file = params_file_of(arguments)
    return Node(
        package="seg_ros",
        executable=f"{name}_node",
        namespace=arguments["namespace"],
        parameters=[
            *_parameter_files(FIRST_SECTION, plan.defaults),
            *([str(params_file)] if params_file else []),
            *_parameter_files(LAST_SECTION, plan.overrides),
        ],
        remappings=list(plan.remappings.items()),
        output="screen",
        on_exit=_end_launch,
    )


def _rviz(plans: Plans, arguments: Arguments) -> Node:
    for warning in warnings_about_frames(plans):
        get_logger("seg_ros").warning(warning)
    template = Path(get_package_share_directory("seg_ros"), "config", "segmentation.rviz")
    layout = yaml.safe_dump(layout_for(template, plans), sort_keys=False)
    # With Cyclone's default buffer, a subscriber loses large images.
    environment = dict(os.environ)
    use_large_frame_profile(environment)
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=arguments["namespace"],
        arguments=["-d", _write_to_log_folder(layout, "seg_ros_", ".rviz")],
        parameters=[{"use_sim_time": bool(plans["segmentation"].get("use_sim_time"))}],
        env=environment,
    )
