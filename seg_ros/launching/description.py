"""What the launch files share."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.logging import get_logger, launch_config
from launch_ros.actions import Node

from seg_core.support.errors import SegError
from seg_ros.launching.arguments import meant_by, takers
from seg_ros.launching.plan import (
    OPTIONAL_NODES,
    WIRING,
    NodePlan,
    flag,
    idle_arguments,
    plan_nodes,
    topic_arguments,
)
from seg_ros.launching.rviz_layout import layout_for
from seg_ros.launching.setting_tables import Tables, read_tables

READ_BY_LAUNCH = (
    "launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout", "ros_namespace"
)  # fmt: skip
# ROS applies the sections of all parameter files in the order in which each name first appears. Both of these match
# any node, and the second is in no user's file, so it comes last.
FIRST_SECTION = "/**"
LAST_SECTION = "/**/*"


def describe_launch(replay: bool = False, defaults: Mapping[str, str] | None = None) -> LaunchDescription:
    """Takes every parameter of every node as an argument. `defaults` are text, as on the command line."""
    sources = ["replay"] if replay else []
    tables = read_tables("segmentation", *sources, *OPTIONAL_NODES)
    arguments: dict[str, tuple[str, str]] = dict(WIRING)
    for node, table in tables.items():
        for name, entry in table.items():
            arguments.setdefault(name, ("", f"{entry.description} ({node}; by default {json.dumps(entry.default)})"))
    for name, value in (defaults or {}).items():
        arguments[name] = (value, arguments[name][1] if name in arguments else "That camera's topic.")
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    # The group keeps our empty defaults from the other files of a launch that includes this one.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=_actions, args=[tables])])])


def _actions(context: LaunchContext, tables: Tables) -> list[Node]:
    values = {name: value for name, value in context.launch_configurations.items() if isinstance(value, str)}
    _check_spelling(values, tables, _is_included(context))
    for line in idle_arguments(values, tables):
        get_logger("seg_ros").warning(line)
    plans = plan_nodes(values, tables)
    nodes = [_node(name, plan, values) for name, plan in plans.items()]
    return [*nodes, _rviz(values, plans)] if flag(values, "rviz") else nodes


def _is_included(context: LaunchContext) -> bool:
    """`ros2 launch` starts by including the file that it was given."""
    outermost = getattr(context.locals.event, "launch_description", LaunchDescription())
    includes = [entity for entity in outermost.entities if isinstance(entity, IncludeLaunchDescription)]
    files = [Path(include.launch_description_source.location).resolve() for include in includes]
    return Path(context.get_locals_as_dict().get("current_launch_file_path", "")).resolve() not in files


def _check_spelling(values: Mapping[str, str], tables: Tables, is_included: bool) -> None:
    """An included file also sees all the arguments of the files around it, so there a stranger is no fault."""
    known = [*WIRING, *topic_arguments(values, tables), *(name for table in tables.values() for name in table)]
    for argument in values:
        if argument in known or argument in READ_BY_LAUNCH or takers(argument, tables):
            continue
        meant = meant_by(argument, known)
        advice = f"did you mean {meant}?" if meant else "--show-args lists them all"
        if not is_included:
            raise SegError(f"unknown launch argument {argument}; {advice}")
        if meant:
            get_logger("seg_ros").warning(f"ignoring the launch argument {argument}; {advice}")


def _parameter_file(section: str, parameters: Mapping[str, Any]) -> list[str]:
    """In JSON text stays text, where launch_ros would pass a folder named 1e3 as a number."""
    if not parameters:
        return []
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=launch_config.log_dir, delete=False) as file:
        json.dump({section: {"ros__parameters": parameters}}, file, ensure_ascii=False)
    return [file.name]


def _users_file(values: Mapping[str, str]) -> list[str]:
    if not values["params_file"]:
        return []
    path = Path(values["params_file"]).expanduser()
    # launch_ros would carry on without it.
    if not path.is_file():
        raise SegError(f"params_file {path} does not exist")
    return [str(path)]


def _end_launch(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    """A supervisor learns of a failed node only if the launch ends too, and raising makes it end non-zero."""
    if context.is_shutdown:
        return None
    if event.returncode:
        raise SegError(f"{event.process_name} failed")
    return Shutdown(reason=f"{event.process_name} has finished")


def _node(name: str, plan: NodePlan, values: Mapping[str, str]) -> Node:
    return Node(
        package="seg_ros",
        executable=f"{name}_node",
        namespace=values["namespace"],
        parameters=[
            *_parameter_file(FIRST_SECTION, plan.assumed),
            *_users_file(values),
            *_parameter_file(LAST_SECTION, plan.given),
        ],
        remappings=list(plan.remappings.items()),
        output="screen",
        on_exit=_end_launch,
    )


def _rviz(values: Mapping[str, str], plans: Mapping[str, NodePlan]) -> Node:
    """It gets a copy of the layout, so that it never offers to overwrite the installed one."""
    layout = Path(get_package_share_directory("seg_ros"), "config", "segmentation.rviz").read_text()
    copy = Path(launch_config.log_dir, "segmentation.rviz")
    copy.write_text(layout_for(layout, plans, values["namespace"]))
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=values["namespace"],
        arguments=["-d", str(copy)],
        parameters=[{"use_sim_time": flag(values, "use_sim_time")}] if values["use_sim_time"] else [],
    )
