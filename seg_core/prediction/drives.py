"""A drive: one recording that `seg predict` labels."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from seg_core.media.bags.bag import Bag, BagFiles
from seg_core.media.bags.camera import BagCamera
from seg_core.media.folders import open_images
from seg_core.media.opening import open_source
from seg_core.media.source import Source
from seg_core.prediction.table import printable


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
            return BagCamera(Bag(BagFiles(self.path, self.files, self.others)), topic, bit_depth).as_source()
        if self.kind == "images" and not topic:
            folder = self.path if self.path.is_dir() else self.path.parent
            return open_images(folder, list(self.files), list(self.others), bit_depth)
        return open_source(self.path, topic, bit_depth=bit_depth)

    def own_topics(self, topics: Sequence[str]) -> list[str]:
        """Those that can apply to this drive: a number is a video's track, and any other text a bag's topic."""
        return [topic for topic in topics if self.kind == ("video" if topic.isdigit() else "bag")]

    def size(self) -> int:
        return sum(stat.st_size for _, stat in self._file_stats())

    def fingerprint(self) -> str:
        """Changes when a file does, but not when the drive is moved."""
        digest = hashlib.sha256()
        for path, stat in self._file_stats():
            digest.update(f"{printable(path.name)} {stat.st_size} {stat.st_mtime_ns}\n".encode())
        return digest.hexdigest()

    def _file_stats(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self.files:
            with suppress(OSError):
                yield path, path.stat()
