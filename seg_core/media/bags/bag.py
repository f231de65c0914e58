"""Recognises a bag's files by their contents, and reads them as one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seg_core.media.bags import METADATA_FILE
from seg_core.media.bags.mcap_file import McapFile
from seg_core.media.bags.parts import join_parts
from seg_core.media.bags.random_access import open_reader
from seg_core.media.bags.ros1_file import Ros1File
from seg_core.media.bags.sqlite_file import SqliteFile
from seg_core.media.bags.storage import BagFile, Message, Topic
from seg_core.media.image_files import IMAGE_SUFFIXES
from seg_core.media.images import natural_order
from seg_core.media.source import Findings
from seg_core.support.errors import SegError
from seg_core.support.files import is_hidden
from seg_core.support.settings import read_yaml

BAG_SUFFIXES = {".bag", ".mcap", ".db3"}
Format = type[McapFile] | type[Ros1File] | type[SqliteFile]
FORMATS: tuple[Format, ...] = (McapFile, Ros1File, SqliteFile)


def _format_of(path: Path) -> Format | None:
    if not path.is_file():
        return None
    with open_reader(path) as file_bytes:
        start = file_bytes.read(0, 16)
    return next((kind for kind in FORMATS if start.startswith(kind.MAGIC)), None)


def _listed_files(folder: Path) -> list[str]:
    """The files that the folder's metadata names; none if it is missing, broken or something else's."""
    try:
        metadata = read_yaml(folder / METADATA_FILE)
        return [Path(path).name for path in metadata["rosbag2_bagfile_information"]["relative_file_paths"]]
    except (OSError, SegError, LookupError, TypeError, ValueError):
        return []


def is_bag_file(path: Path) -> bool:
    """The suffix counts too, so that a file whose start is damaged or unreadable is reported, not skipped."""
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return False
    with suppress(OSError):
        return path.suffix in BAG_SUFFIXES or bool(_format_of(path))
    return False


def _without_duplicates(files: Collection[Path], listed: Collection[str] = ()) -> list[Path]:
    """rosbag2 may leave both X and X.zstd, and either may be truncated. X is kept unless the metadata lists X.zstd."""
    kept = set(files)
    for compressed in [path for path in kept if path.suffix == ".zstd" and path.with_suffix("") in kept]:
        kept.remove(compressed.with_suffix("") if compressed.name in listed else compressed)
    return sorted(kept, key=natural_order)


class BagFiles(NamedTuple):
    """One bag, unopened. `path` names it, and `missing` are the files that only its metadata knows."""

    path: Path
    files: Sequence[Path]
    missing: Sequence[Path] = ()


def _files_of_folder(folder: Path, listed: list[str]) -> BagFiles:
    if listed and all((folder / name).is_file() for name in listed):
        return BagFiles(folder, [folder / name for name in listed])
    visible = [path for path in folder.iterdir() if not is_hidden(Path(path.name))]
    found = _without_duplicates(list(filter(is_bag_file, visible)), listed)
    were_renamed = len(found) >= len(listed)
    missing = [] if were_renamed else [folder / name for name in listed if not (folder / name).exists()]
    return BagFiles(folder, found, missing)


class Bag:
    def __init__(self, found: BagFiles) -> None:
        self.path = found.path
        self.findings = Findings()
        self.files: list[BagFile] = []
        for path in found.missing:
            self.findings.add_damage(f"{path} is missing, although {METADATA_FILE} lists it")
        for path in found.files:
            if kind := _format_of(path):
                self.files.append(kind(path, self.findings))
            else:
                self.findings.add_damage(f"{path} is truncated, corrupt or not a bag")
        self.counts: Counter[Topic] = sum((file.counts for file in self.files), Counter())

    def topics(self, *kinds: str) -> list[Topic]:
        """The topics of these message types that have messages in a ROS serialisation."""
        return [topic for topic in self.counts if topic.kind in kinds and topic.serialisation in ("cdr", "ros1")]

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        for file in self.files:
            yield from file.messages(topics)


def find_bag(path: Path) -> Bag | None:
    """A file, or all bag files of a folder as one."""
    if not path.is_dir():
        return Bag(BagFiles(path, [path])) if _format_of(path) else None
    listed = _listed_files(path)
    found = _files_of_folder(path, listed)
    if not found.files:
        return None
    bag = Bag(found)
    if not listed and (count := len(join_parts(bag.files))) > 1:
        bag.findings.add_remark(f"{path} holds {count} separate recordings, which are read one after another")
    return bag


def _readable(paths: Sequence[Path]) -> Iterator[BagFile]:
    for path in paths:
        with suppress(OSError):  # It is reported when the bag is opened.
            yield from Bag(BagFiles(path, [path])).files


def separate_bags(paths: Collection[Path]) -> list[BagFiles]:
    """The recordings that these files make up, each named by its first file."""
    paths = _without_duplicates(paths)
    recordings = join_parts(_readable(paths)) if len(paths) > 1 else []
    empty = sorted(set(paths).difference(*recordings), key=natural_order)
    # A recorder that is killed just after a split leaves an empty part, which only its name ties to the others.
    if len(recordings) == 1 and len({re.sub(r"_\d+\.", ".", path.name) for path in paths}) == 1:
        recordings[0] += empty
    else:
        recordings += [[path] for path in empty]
    return [BagFiles(files[0], files) for files in recordings]


def bags_in(folder: Path) -> list[BagFiles]:
    """The separate recordings in a folder. If there is only one, it is named after the folder."""
    listed = _listed_files(folder)
    found = _files_of_folder(folder, listed)
    if found.missing or (listed and [path.name for path in found.files] == listed):
        return [found]
    bags = separate_bags(found.files)
    return [bags[0]._replace(path=folder)] if len(bags) == 1 else bags
