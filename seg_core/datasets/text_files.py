"""The small text files that come with a data set."""

from __future__ import annotations

from pathlib import Path

from seg_core.support.errors import SegError


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers for messages."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise SegError(f"{path} is not UTF-8 text; save it as that") from None
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def read_lines(path: Path) -> list[str]:
    return [line for _, line in numbered_lines(path)]
