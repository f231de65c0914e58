"""Image files as a source of frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from seg_core.media.bit_depth import BitDepth
from seg_core.media.image_files import IMAGE_SUFFIXES, PageReader, list_pages, read_rgb
from seg_core.media.images import natural_order
from seg_core.media.source import DEFAULT_FPS, Findings, Frame, Source, name_a_few, numbered_name
from seg_core.support.errors import SegError
from seg_core.support.files import is_hidden


def list_folder(folder: Path, recursive: bool, leave_out: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """The images, and all else that is not hidden."""
    images, passed_over = [], []
    # Also ends the circle of a link to a folder above.
    visited = {path.resolve() for path in (folder, *leave_out)}
    to_visit = [folder]
    while to_visit:
        for path in sorted(to_visit.pop().iterdir()):
            if is_hidden(Path(path.name)):
                continue
            if not path.is_dir() and path.suffix.lower() in IMAGE_SUFFIXES:
                images.append(path)
            elif recursive and path.is_dir() and path.resolve() not in visited:
                visited.add(path.resolve())
                to_visit.append(path)
            else:
                passed_over.append(path)
    return sorted(images, key=natural_order), sorted(passed_over, key=natural_order)


def _readers(path: Path, pages: list[int], depth: BitDepth) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """For each of the file's pictures, the ending of its name and how to read it."""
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
            findings.add_remark(f"passed over {len(names)} {kind}: {name_a_few(names)}")
    if not images:
        raise SegError("; ".join([f"{folder} holds no images and no bag", *findings.remarks]))

    pages = {path: list_pages(path) for path in images}

    def frames() -> Iterator[Frame]:
        # Each folder is taken for one camera.
        depths: dict[Path, BitDepth] = defaultdict(partial(BitDepth, bit_depth))
        number = 0
        for path in images:
            name = str(path.relative_to(folder).with_suffix(""))
            for ending, read in _readers(path, pages[path], depths[path.parent]):
                time_ns = round(number * 1e9 / DEFAULT_FPS)
                yield Frame(name + ending, read, time_ns, time_ns, number=number)
                number += 1

    return Source(frames, sum(map(len, pages.values())), None, findings)
