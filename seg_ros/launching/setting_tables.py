"""The nodes' parameters, for the launch files."""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

from seg_ros.launching.nodes_python import call_there

MODULES = {
    "segmentation": "seg_ros.segmentation.node",
    "replay": "seg_ros.replay.node",
    "cloud": "seg_ros.cloud.settings",
    "grid": "seg_ros.grid.node",
}


class Entry(NamedTuple):
    default: Any
    description: str


Tables = dict[str, dict[str, Entry]]


def import_tables(*nodes: str) -> Tables:
    tables = {}
    for node in nodes:
        settings = importlib.import_module(MODULES[node]).SETTINGS
        tables[node] = {name: Entry(setting.default, setting.description) for name, setting in settings.items()}
    return tables


def read_tables(*nodes: str) -> Tables:
    tables = call_there(import_tables, *nodes)
    return {node: {name: Entry(*entry) for name, entry in table.items()} for node, table in tables.items()}
