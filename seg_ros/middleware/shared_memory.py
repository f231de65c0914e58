"""What Fast DDS would leave in /dev/shm when a process ends without its clean-up."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

# A segment's owner holds the lock on this file. Ports are left: they are small, shared with others, and used again.
SEGMENT_LOCK = re.compile(r"(/dev/shm/fast(rtps|dds)_[0-9a-f]+)_el")


def remove_own_segments() -> None:
    """Readers keep what they have mapped; the memory is freed when the last of them lets go."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            lock = SEGMENT_LOCK.fullmatch(str(descriptor.readlink()))
            # A reader opens the file too, for a moment, to see whether the owner lives.
            if lock and "FLOCK" in Path("/proc/self/fdinfo", descriptor.name).read_text():
                Path(lock[1]).unlink()
                Path(lock[0]).unlink()
