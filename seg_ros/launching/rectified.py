"""Telling from a camera's topic whether its images are rectified."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from seg_core.support.errors import SegError

RECTIFIED_WORDS = {"rect", "rectified", "undist", "undistort", "undistorted"}
NEGATIONS = {"un", "non", "not"}


def looks_rectified(topic: str) -> bool:
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", topic)]
    return any(word in RECTIFIED_WORDS and before not in NEGATIONS for before, word in pairwise(["", *words]))


def recorded_topic(source: str, camera: str, played_on: str) -> str:
    """The camera's topic in a bag; empty for any other source. It needs the nodes' virtual environment."""
    from seg_core.media.opening import open_source
    from seg_ros.launching.recorded_cameras import recorded_topic_of

    try:
        if camera:
            return recorded_topic_of(Path(source), camera, played_on)
        bag_camera = open_source(Path(source)).bag_camera
    except SegError:
        # The replay node says what is wrong.
        return ""
    return bag_camera.camera_name if bag_camera else ""
