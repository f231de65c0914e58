"""Which of a bag's image topics is that of a named camera."""

from __future__ import annotations

import re
from pathlib import Path

from seg_core.media.bags.bag import find_bag
from seg_core.media.bags.camera import OUR_IMAGES, TRANSPORTS
from seg_core.media.messages import CAMERA_MESSAGE_TYPES
from seg_core.support.errors import SegError


def _words(name: str) -> str:
    return "/".join(["", *re.findall("[a-z0-9]+", name.lower()), ""])


def recorded_topic_of(source: Path, camera: str, played_on: str) -> str:
    """The topic that the camera is played on, if the bag has it; else the one that has its name. Empty if no bag."""
    source = source.expanduser()
    if not (camera and source.exists() and (bag := find_bag(source))):
        return ""
    names = {re.sub(f"/({'|'.join(TRANSPORTS)})$", "", topic.name) for topic in bag.topics(*CAMERA_MESSAGE_TYPES)}
    topics = sorted(name for name in names if "depth" not in name.lower() and not OUR_IMAGES.fullmatch(name))
    fitting = (
        [topic for topic in topics if topic == played_on]
        or [topic for topic in topics if f"/{camera}/" in f"{topic}/"]
        or [topic for topic in topics if _words(camera) in _words(topic)]
    )
    if len(fitting) != 1:
        raise SegError(
            f"{len(fitting) or 'none'} of the bag's image topics fit the camera '{camera}'; "
            f"set {camera}.topic to one of {', '.join(fitting or topics)}"
        )
    return fitting[0]
