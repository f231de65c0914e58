"""Reading the user's parameter file, since the topics and the rviz2 layout depend on what it sets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from seg_core.support.errors import SegError

WILDCARDS = {"**": r"(/\w+)*", "*": r"/\w+"}


def read_params_file(path: Path, node: str) -> dict[str, Any]:
    """What the file sets in the node of that full name, such as /car/grid."""
    if not path.is_file():
        raise SegError(f"params_file {path} does not exist")
    try:
        document = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise SegError(f"params_file {path} is not YAML: {' '.join(str(error).split())}") from None
    parameters = {}
    for keys, value in _leaves(document):
        if "ros__parameters" in keys:
            split = keys.index("ros__parameters")
            if _matches("/".join(keys[:split]), node):
                parameters[".".join(keys[split + 1 :])] = value
    return parameters


def _leaves(tree: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(tree, dict):
        for key, branch in tree.items():
            yield from _leaves(branch, (*keys, str(key)))
    else:
        yield keys, tree


def _matches(section: str, node: str) -> bool:
    pattern = "".join(WILDCARDS.get(part, f"/{re.escape(part)}") for part in section.split("/") if part)
    return bool(re.fullmatch(pattern, node))
