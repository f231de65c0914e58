"""Finding the drives among the paths that a user gives."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seg_core.media.bags import METADATA_FILE
from seg_core.media.bags.bag import BAG_SUFFIXES, Bag, BagFiles, bags_in, is_bag_file, separate_bags
from seg_core.media.folders import list_folder
from seg_core.media.image_files import is_image_file
from seg_core.media.images import natural_order
from seg_core.media.opening import open_source
from seg_core.prediction.drive_names import name_below, with_unique_names
from seg_core.prediction.drives import Drive
from seg_core.prediction.result_files import holds_results
from seg_core.support.errors import SegError

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".3gp", ".flv"),
    *(".wmv", ".mxf", ".ogv", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}


class DriveSearch:
    """`recursive` takes a tree of images as one drive. With `wants_bags`, images beside bags are passed over."""

    def __init__(self, recursive: bool, wants_bags: bool, leave_out: Collection[Path]) -> None:
        self.passed_over: list[Path] = []
        self._recursive = recursive
        self._wants_bags = wants_bags
        self._leave_out = leave_out
        # Also stops a symbolic link to a parent folder from looping.
        self._visited = {path.resolve() for path in leave_out}

    def drives(self, paths: Sequence[Path]) -> list[Drive]:
        """In natural order, each once, and each with a name of its own."""
        drives = []
        files_by_folder = defaultdict(list)
        for path in dict.fromkeys(paths):
            if not path.is_dir():
                files_by_folder[path.parent].append(path)
            elif len(paths) == 1:
                # An only source without footage is still a drive, so that opening it says what is wrong.
                found = self._in_folder(path) or [Drive("images", path, [], self.passed_over)]
                drives += [replace(drive, name=name_below(path, drive.path)) for drive in found]
            elif self._is_left_out(path) or not (found := self._in_folder(path)):
                self.passed_over.append(path)
            else:
                drives += [replace(drive, name=name_below(path.parent, drive.path)) for drive in found]
        for files in files_by_folder.values():
            found = self._among_files(files, is_only_source=len(paths) == 1)
            drives += [replace(drive, name=name_below(drive.path, drive.path)) for drive in found]
        by_first_file = {drive.files[0].resolve() if drive.files else drive.path: drive for drive in drives}
        named = with_unique_names(list(by_first_file.values()))
        return sorted(named, key=lambda drive: natural_order(Path(drive.name)))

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
        """A rosbag2 folder, or one of images, is a single drive. Any other is searched to any depth."""
        self._visited.add(folder.resolve())
        try:
            images, others = list_folder(folder, False, ())
            bags = list(filter(_is_recording, bags_in(folder)))
        except OSError:  # Returned as a drive, so that opening it reports the error while the others go on.
            return [Drive("video", folder, [folder])]
        if len(bags) == 1 and folder / METADATA_FILE in others:
            return [Drive.of_bag(bags[0])]
        in_bags = {path for bag in bags for path in bag.files}
        entries = [path for path in others if path not in in_bags and not self._is_left_out(path)]
        videos = [path for path in entries if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()]
        folders = [path for path in entries if path.is_dir()]
        if images and not (bags or videos or self._recursive or any(map(_holds_bag_files, folders))):
            return [Drive("images", folder, images, others)]

        passed_over_before = len(self.passed_over)
        drives = [*map(Drive.of_bag, bags), *(Drive("video", path, [path]) for path in videos)]
        for inner in folders:
            if not self._is_left_out(inner):
                drives += self._in_folder(inner)
        if self._recursive and (images or drives) and all(drive.kind == "images" for drive in drives):
            # The whole tree is one drive, which lists for itself what it passes over.
            del self.passed_over[passed_over_before:]
            return [Drive("images", folder, *list_folder(folder, True, self._leave_out))]
        if images and not (bags and self._wants_bags):
            drives.append(Drive("images", folder, images))
        used = {path for drive in drives for path in drive.files} | {folder / METADATA_FILE, *folders}
        self.passed_over += [path for path in (*images, *others) if path not in used]
        if bags and len(drives) > 1:  # The bag shares its folder, so it is named after its first file.
            drives[0] = replace(drives[0], path=bags[0].files[0])
        return drives


def _is_recording(bag: BagFiles) -> bool:
    """Not every SQLite file is a bag."""
    has_bag_suffix = any(BAG_SUFFIXES.intersection(path.suffixes) for path in (*bag.files, *bag.missing))
    return has_bag_suffix or bool(Bag(bag).counts)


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
