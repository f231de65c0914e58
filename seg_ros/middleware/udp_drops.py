"""The kernel's count of the packets that did not fit into this process's receive buffers."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

INODE_COLUMN, DROPS_COLUMN = 9, 12


def dropped_packets() -> int:
    own_files = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            own_files.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    dropped = 0
    for table in ("udp", "udp6"):
        with suppress(OSError):
            sockets = [line.split() for line in Path("/proc/self/net", table).read_text().splitlines()[1:]]
            dropped += sum(int(row[DROPS_COLUMN]) for row in sockets if f"socket:[{row[INODE_COLUMN]}]" in own_files)
    return dropped
