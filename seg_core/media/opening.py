"""Telling what kind of source a path is. FFmpeg and the bag libraries are loaded only for sources that need them."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from seg_core.media.bags import METADATA_FILE
from seg_core.media.bit_depth import AUTOMATIC
from seg_core.media.folders import list_folder, open_images
from seg_core.media.image_files import is_image_file
from seg_core.media.source import Source
from seg_core.support.errors import SegError


def open_source(
    path: Path,
    topic: str | None = None,
    *,
    bit_depth: int = AUTOMATIC,
    recursive: bool = False,
    leave_out: Collection[Path] = (),
) -> Source:
    """`recursive` also takes the images in sub-folders, other than those in `leave_out`."""
    path = path.expanduser()
    if not (path.is_file() or path.is_dir()):
        raise SegError(f"{path}: no such file or folder")
    images: list[Path] = []
    passed_over: list[Path] = []
    if path.is_dir():
        images, passed_over = list_folder(path, recursive, leave_out)
    elif is_image_file(path):
        images = [path]
    if topic or not images or path / METADATA_FILE in passed_over:
        from seg_core.media.bags.bag import find_bag
        from seg_core.media.bags.camera import BagCamera

        if bag := find_bag(path):
            return BagCamera(bag, topic, bit_depth).as_source()
    if topic and (images or path.is_dir()):
        raise SegError(f"a topic is given, but {path} is not a bag, or is too truncated or corrupt to be read")
    if images or path.is_dir():
        return open_images(path if path.is_dir() else path.parent, images, passed_over, bit_depth)
    from seg_core.media.video import open_video

    return open_video(path, topic)
