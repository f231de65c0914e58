"""The parameter `cameras`. An only camera has the empty name."""

from __future__ import annotations

import re

from seg_core.support.errors import SegError


def camera_names(names: list[str]) -> list[str]:
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII) or names.count(name) > 1:
            raise SegError(f"cameras: '{name}' is listed twice or is no relative ROS name, such as front")
    return names or [""]


def prefix_of(name: str) -> str:
    """Of the camera's topics."""
    return f"{name}/" if name else ""
