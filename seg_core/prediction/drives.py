"""Finding the drives among the paths that a user gives, and naming them."""

from __future__ import annotations

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from seg_core.media.bags import METADATA_FILE
from seg_core.media.bags.bag import BAG_SUFFIXES, Bag, BagFiles, bags_in, is_bag_file, separate_bags
from seg_core.media.bags.recording import Recording
from seg_core.media.folders import list_folder, open_images
from seg_core.media.image_files import is_image_file
from seg_core.media.images import natural_order
from seg_core.media.opening import open_source
from seg_core.media.source import Source
from seg_core.prediction.outputs import holds_results
from seg_core.prediction.table import printable
from seg_core.support.errors import SegError

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".3gp", ".flv"),
    *(".wmv", ".mxf", ".ogv", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}
LONGEST_FOLDER_NAME = 200


def folder_name(name: str) -> str:
    """One visible folder for a drive's or a topic's name."""
    flat = name.strip("/").replace("/", "_").encode()[-LONGEST_FOLDER_NAME:].decode(errors="ignore")
    return flat.lstrip(".") or "_"


@dataclass(frozen=True)
class Drive:
    """A bag, a video or some images. `others` are a bag's missing files, or what lies beside the images."""

    kind: Literal["bag", "video", "images"]
    path: Path
    files: Sequence[Path]
    others: Sequence[Path] = ()
    name: str = ""

    @classmethod
    def of_bag(cls, bag: BagFiles) -> Drive:
        return cls("bag", bag.path, bag.files, bag.missing)

    def open(self, topic: str | None, bit_depth: int) -> Source:
        if self.kind == "bag":
            return Recording(Bag(BagFiles(self.path, self.files, self.others)), topic, bit_depth).as_source()
        if self.kind == "images" and not topic:
            folder = self.path if self.path.is_dir() else self.path.parent
            return open_images(folder, list(self.files), list(self.others), bit_depth)
        return open_source(self.path, topic, bit_depth=bit_depth)

    def own_topics(self, topics: Sequence[str]) -> list[str]:
        """A number is a video's track, and any other a bag's topic."""
        return [topic for topic in topics if self.kind == ("video" if topic.isdigit() else "bag")]

    def size(self) -> int:
        return sum(status.st_size for _, status in self._statuses())

    def fingerprint(self) -> str:
        """Changes when a file does, but not when the drive is moved."""
        digest = hashlib.sha256()
        for path, status in self._statuses():
            digest.update(f"{printable(path.name)} {status.st_size} {status.st_mtime_ns}\n".encode())
        return digest.hexdigest()

    def _statuses(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self.files:
            with suppress(OSError):
                yield path, path.stat()


class DriveSearch:
    """`recursive` takes a tree of images for one drive. With `wants_bags`, images that lie beside bags are none."""

    def __init__(self, recursive: bool, wants_bags: bool, leave_out: Collection[Path]) -> None:
        self.passed_over: list[Path] = []
        self._recursive = recursive
        self._wants_bags = wants_bags
        self._leave_out = leave_out
        # Also ends the circle of a link to a folder above.
        self._visited = {path.resolve() for path in leave_out}

    def drives(self, paths: Sequence[Path]) -> list[Drive]:
        """In natural order, each once, and each with a name of its own."""
        drives = []
        files_by_folder = defaultdict(list)
        for path in dict.fromkeys(paths):
            if not path.is_dir():
                files_by_folder[path.parent].append(path)
            elif len(paths) == 1:
                found = self._in_folder(path) or [Drive("images", path, [], self.passed_over)]
                drives += [replace(drive, name=_name_below(path, drive.path)) for drive in found]
            elif self._is_left_out(path) or not (found := self._in_folder(path)):
                self.passed_over.append(path)
            else:
                drives += [replace(drive, name=_name_below(path.parent, drive.path)) for drive in found]
        for files in files_by_folder.values():
            found = self._among_files(files, is_only_source=len(paths) == 1)
            drives += [replace(drive, name=_name_below(drive.path, drive.path)) for drive in found]
        each_once = {tuple(path.resolve() for path in drive.files[:1]) or drive.path: drive for drive in drives}
        return sorted(_named_apart(list(each_once.values())), key=lambda drive: natural_order(Path(drive.name)))

    def _is_left_out(self, path: Path) -> bool:
        return path.resolve() in self._visited or holds_results(path)

    def _among_files(self, files: list[Path], is_only_source: bool) -> list[Drive]:
        """The files of one folder, as a shell's * gives them."""
        bag_files = [path for path in files if path.exists() and is_bag_file(path)]
        images = [path for path in files if path.exists() and is_image_file(path)]
        drives = [Drive.of_bag(bag) for bag in separate_bags(bag_files)]
        if images:
            path = images[0] if len(images) == 1 else images[0].parent
            drives.append(Drive("images", path, sorted(images, key=natural_order)))
        for path in sorted(set(files).difference(bag_files, images)):
            if is_only_source or path.suffix.lower() in VIDEO_SUFFIXES or not path.exists() or _opens(path):
                drives.append(Drive("video", path, [path]))
            else:
                self.passed_over.append(path)
        return drives

    def _in_folder(self, folder: Path) -> list[Drive]:
        self._visited.add(folder.resolve())
        try:
            images, others = list_folder(folder, False, ())
            bags = list(filter(_is_recording, bags_in(folder)))
        except OSError:  # Opening it says why, and stops no other drive.
            return [Drive("video", folder, [folder])]
        in_bags = {path for bag in bags for path in bag.files}
        entries = [path for path in others if path not in in_bags and not self._is_left_out(path)]
        videos = [path for path in entries if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()]
        folders = [path for path in entries if path.is_dir()]
        if len(bags) == 1 and folder / METADATA_FILE in others:
            return [Drive.of_bag(bags[0])]
        if images and not (bags or videos or self._recursive or any(map(_holds_bag_files, folders))):
            return [Drive("images", folder, images, others)]

        passed_over_before = len(self.passed_over)
        drives = [*map(Drive.of_bag, bags), *(Drive("video", path, [path]) for path in videos)]
        for inner in folders:
            drives += [] if self._is_left_out(inner) else self._in_folder(inner)
        if self._recursive and (images or drives) and all(drive.kind == "images" for drive in drives):
            del self.passed_over[passed_over_before:]
            return [Drive("images", folder, *list_folder(folder, True, self._leave_out))]
        if images and not (bags and self._wants_bags):
            drives.append(Drive("images", folder, images))
        used = {path for drive in drives for path in drive.files} | {folder / METADATA_FILE, *folders}
        self.passed_over += [path for path in (*images, *others) if path not in used]
        if bags and len(drives) > 1:  # It shares the folder, so it cannot have the folder's name.
            drives[0] = replace(drives[0], path=bags[0].files[0])
        return drives


def _is_recording(bag: BagFiles) -> bool:
    """Not every SQLite file is a bag."""
    return any(BAG_SUFFIXES.intersection(path.suffixes) for path in (*bag.files, *bag.missing)) or bool(Bag(bag).counts)


def _holds_bag_files(folder: Path) -> bool:
    with suppress(OSError):
        return any(path.suffix in BAG_SUFFIXES or path.name == METADATA_FILE for path in folder.iterdir())
    return False


def _opens(path: Path) -> bool:
    try:
        open_source(path)
    except (SegError, OSError):
        return False
    return True


def _name_below(folder: Path, path: Path) -> str:
    """The path from `folder` on, without a file's suffix."""
    folder, path = Path(os.path.abspath(folder)), Path(os.path.abspath(path))
    name = Path(path.name) if path == folder else path.relative_to(folder)
    return printable(name if path.is_dir() else name.with_suffix(""))


def _longer_names(drive: Drive) -> list[str]:
    """With its suffix, and then with more and more of the folders above it."""
    parts = Path(printable(os.path.abspath(drive.path))).parts[1:]
    return [drive.name, *("/".join(parts[-count:]) for count in range(drive.name.count("/") + 1, len(parts) + 1))]


def _named_apart(drives: list[Drive]) -> list[Drive]:
    """Also on a disk that ignores case. Drives that even their whole paths cannot tell apart get numbers."""
    names = [[*_longer_names(drive), f"{drive.name} ({number})"] for number, drive in enumerate(drives, 1)]
    while True:
        uses = Counter(folder_name(choices[0]).casefold() for choices in names)
        clashing = [choices for choices in names if uses[folder_name(choices[0]).casefold()] > 1 and choices[1:]]
        if not clashing:
            return [replace(drive, name=choices[0]) for drive, choices in zip(drives, names, strict=True)]
        for choices in clashing:
            del choices[0]
