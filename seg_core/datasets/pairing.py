"""Finding a data set's files, and matching each image with its labels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from seg_core.datasets.text_files import read_lines
from seg_core.media.images import list_images
from seg_core.support.errors import SegError
from seg_core.support.files import is_hidden

# An image, and the file that holds its labels.
Pair = tuple[Path, Path]


class NothingLabelledError(SegError):
    """No image has labels where this layout keeps them, so the folder may be in another."""


def glob_visible(root: Path, *patterns: str) -> list[Path]:
    found = [path for pattern in patterns for path in sorted(root.glob(pattern))]
    return [path for path in found if not is_hidden(path.relative_to(root))]


def first_folder(root: Path, *names: str) -> Path:
    for name in names:
        if (root / name).is_dir():
            return root / name
    raise NothingLabelledError(f"{root} has no folder {' or '.join(names)}")


def locate(written: str, folders: Iterable[Path]) -> Path | None:
    """Finds a path that was written on another machine, by the longest tail of it that exists in one of the folders."""
    path = PureWindowsPath(written)
    parts = [part for part in path.parts if part not in (path.anchor, "..")]
    ends = [Path(*parts[start:]) for start in range(max(len(parts), 1))]
    places = list(folders)
    return next((folder / end for end in ends for folder in places if (folder / end).exists()), None)


def images_by_name(folder: Path, ending: str = "", only: str = "") -> dict[str, Path]:
    """The images whose stems end in `only`, by their relative path without the suffix and the regex `ending`."""
    named: dict[str, Path] = {}
    for path in list_images(folder, recursive=True):
        if path.stem.endswith(only):
            name = re.sub(f"({ending})$", "", path.relative_to(folder).with_suffix("").as_posix())
            if named.setdefault(name, path) != path:
                raise SegError(f"{named[name]} and {path} have the same name; keep one")
    return named


def pair_up(images: dict[str, Path], masks: dict[str, Path]) -> list[Pair]:
    if images and images.keys().isdisjoint(masks):
        found = f"; the masks are named like {next(iter(masks.values()))}" if masks else ""
        raise NothingLabelledError(f"{next(iter(images.values()))} has no mask, nor has any other image{found}")
    for name, path in images.items():
        if name not in masks:
            raise SegError(f"{path} has no mask")
    for name, path in masks.items():
        if name not in images:
            error_type = SegError if images else NothingLabelledError
            raise error_type(f"the mask {path} has no image")
    return [(path, masks[name]) for name, path in images.items()]


def listed_images(listing: Path, images: dict[str, Path]) -> dict[str, Path]:
    """Lines hold a frame's name, or the paths of its image and mask."""
    listed = {}
    for line in read_lines(listing):
        spellings = (line, line.strip('"'), line.rpartition(".")[0], Path(line.split()[0]).stem)
        name = next((spelling for spelling in spellings if spelling in images), None)
        if name is None:
            raise SegError(f"{listing} lists '{line}', which has no image")
        listed[name] = images[name]
    return listed


def pair_subset(images: dict[str, Path], masks: dict[str, Path]) -> list[Pair]:
    """Every image needs a mask, but masks may be left over."""
    return pair_up(images, {name: masks[name] for name in images if name in masks})


def pair_labelled(images: dict[str, Path], masks: dict[str, Path]) -> list[Pair]:
    """Images without a mask are left out."""
    return [(image, masks[name]) for name, image in images.items() if name in masks]
