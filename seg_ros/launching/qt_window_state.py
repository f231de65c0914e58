"""The bytes of Qt 5's QMainWindow::saveState, which alone can set the size and order of rviz2's panels."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

VERSION_MARK = 0xFF
DOCKS_MARK = 0xFD
SEQUENCE_MARK = 0xFC
PANEL_MARK = 0xFB
TOOLBARS_MARK = 0xFC
TOP = 2
VERTICAL = 2
VISIBLE = 1
LARGEST_SIZE = 0xFFFFFF
# The top and bottom areas own the window's corners, as by default.
CORNERS = (4, 4, 8, 8)


class Column(NamedTuple):
    """Panels of equal height, by name from top to bottom."""

    width: int
    panels: Sequence[str]


def window_state(columns: Sequence[Column], height: int) -> bytes:
    """The first column is left of the central widget, and a second is right of it."""
    state = struct.pack(">iiBi", VERSION_MARK, 0, DOCKS_MARK, len(columns))
    for side, column in enumerate(columns):
        state += struct.pack(">iiiBBi", side, column.width, height, SEQUENCE_MARK, VERTICAL, len(column.panels))
        panel_height = height // len(column.panels)
        for row, panel in enumerate(column.panels):
            state += struct.pack(">B", PANEL_MARK) + _qstring(panel)
            state += struct.pack(">Biiii", VISIBLE, row * panel_height, panel_height, 0, LARGEST_SIZE)
    # The central widget takes whatever room is left, whatever its size here.
    state += struct.pack(">6i", 0, height, *CORNERS)
    # One line of one toolbar, at its natural size. Left out, it would lie over the menu.
    state += struct.pack(">Biii", TOOLBARS_MARK, 1, TOP, 1) + _qstring("Tools")
    return state + struct.pack(">Biiii", VISIBLE, 0, -1, 0, 0)


def _qstring(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return struct.pack(">i", len(encoded)) + encoded
