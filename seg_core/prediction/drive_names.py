"""Giving each drive a name, and a folder, of its own."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from seg_core.prediction.drives import Drive
from seg_core.prediction.table import printable

LONGEST_FOLDER_NAME = 200


def folder_name(name: str) -> str:
    """A drive's or a topic's name as that of one folder, which is neither hidden nor too long."""
    flat = name.strip("/").replace("/", "_").encode()[-LONGEST_FOLDER_NAME:].decode(errors="ignore")
    return flat.lstrip(".") or "_"


def name_below(folder: Path, path: Path) -> str:
    """The path from `folder` on, without a file's suffix."""
    folder, path = Path(os.path.abspath(folder)), Path(os.path.abspath(path))
    name = Path(path.name) if path == folder else path.relative_to(folder)
    return printable(name if path.is_dir() else name.with_suffix(""))


def _name_choices(drive: Drive) -> list[str]:
    """The drive's name, then that with its suffix, then with more and more of the folders above it."""
    parts = Path(printable(os.path.abspath(drive.path))).parts[1:]
    shortest = drive.name.count("/") + 1
    return [drive.name, *("/".join(parts[-count:]) for count in range(shortest, len(parts) + 1))]


def with_unique_names(drives: list[Drive]) -> list[Drive]:
    """Lengthens names until their folders differ, also on a disk that ignores case. The last resort is a number."""
    names = [[*_name_choices(drive), f"{drive.name} ({number})"] for number, drive in enumerate(drives, 1)]
    while True:
        uses = Counter(folder_name(choices[0]).casefold() for choices in names)
        clashing = [choices for choices in names if uses[folder_name(choices[0]).casefold()] > 1 and choices[1:]]
        if not clashing:
            return [replace(drive, name=choices[0]) for drive, choices in zip(drives, names, strict=True)]
        for choices in clashing:
            del choices[0]
