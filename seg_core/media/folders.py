"""Image files as a source of frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from seg_core.media.bit_depth import BitDepth
from seg_core.media.image_files import IMAGE_SUFFIXES, list_pages
from seg_core.media.images import PageReader, natural_order, read_rgb
from seg_core.media.source import DEFAULT_FPS, Findings, Frame, Source, abridged_list, numbered_name
from seg_core.support.errors import SegError
from seg_core.support.files import walk


def list_folder(folder: Path, recursive: bool, leave_out: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """The images, and the other files and folders that are passed over. Hidden ones are in neither list."""
    images, passed_over = [], []
    for path, is_folder in walk(folder, recursive, leave_out):
        if not is_folder and path.suffix.lower() in IMAGE_SUFFIXES:
            images.append(path)
        else:
            passed_over.append(path)
    return sorted(images, key=natural_order), sorted(passed_over, key=natural_order)


def _readers(path: Path, pages: list[int], depth: BitDepth) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """For each page of the file, the suffix of its frame's name and the function that reads it."""
    if len(pages) == 1:
        yield "", partial(read_rgb, path, depth)
        return
    reader = PageReader(path, depth)
    for number, page in enumerate(pages):
        yield f"_{numbered_name(number)}", partial(reader.read, page)


def open_images(folder: Path, images: list[Path], passed_over: list[Path], bit_depth: int) -> Source:
    """Frames are named by their path below `folder`, and the pages of a file also by their number."""
    findings = Findings()
    for kind, is_folder in (("file(s) that are not images", False), ("sub-folder(s)", True)):
        if names := [str(path.relative_to(folder)) for path in passed_over if path.is_dir() == is_folder]:
            findings.add_remark(f"passed over {len(names)} {kind}: {abridged_list(names)}")
    if not images:
        raise SegError("; ".join([f"{folder} holds no images and no bag", *findings.remarks]))

    pages = {path: list_pages(path) for path in images}

    def frames() -> Iterator[Frame]:
        # Each folder counts as one camera, with one bit depth.
        depths: dict[Path, BitDepth] = defaultdict(partial(BitDepth, bit_depth))
        number = 0
        for path in images:
            name = str(path.relative_to(folder).with_suffix(""))
            for ending, read in _readers(path, pages[path], depths[path.parent]):
                time_ns = round(number * 1e9 / DEFAULT_FPS)
                yield Frame(name + ending, read, time_ns, time_ns, number=number)
                number += 1

    return Source(frames, sum(map(len, pages.values())), None, findings)
