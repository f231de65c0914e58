"""The default and the description of each node's parameters, for the launch files."""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

from seg_ros.launching.venv import call_in_venv

MODULES = {
    "segmentation": "seg_ros.segmentation.node",
    "replay": "seg_ros.replay.node",
    "cloud": "seg_ros.cloud.settings",
    "grid": "seg_ros.grid.node",
}


class ParameterInfo(NamedTuple):
    default: Any
    description: str


ParameterTables = dict[str, dict[str, ParameterInfo]]


def import_tables(*nodes: str) -> ParameterTables:
    tables = {}
    for node in nodes:
        settings = importlib.import_module(MODULES[node]).SETTINGS
        tables[node] = {name: ParameterInfo(setting.default, setting.description) for name, setting in settings.items()}
    return tables


def read_tables(*nodes: str) -> ParameterTables:
    tables = call_in_venv(import_tables, *nodes)
    return {node: {name: ParameterInfo(*info) for name, info in table.items()} for node, table in tables.items()}
