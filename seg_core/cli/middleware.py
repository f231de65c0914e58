"""The middleware that the nodes would use, and what in its set-up would lose frames."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path

from seg_core.cli.mismatches import Mismatch
from seg_core.support.socket_buffers import RAISE_LIMIT, WANTED_BYTES, kernel_limit

SHARED_MEMORY = Path("/dev/shm")
SHARED_MEMORY_FOR_FOUR_NODES = 300e6
SOCKET_BUFFER_FOR_720P = 4 * 2**20
ZENOH_ROUTER_PORT = 7447
# In a process of its own, since ROS ends a process whose middleware does not load. It opens no connection.
PRINT_NAME = "import rclpy; print(rclpy.get_rmw_implementation_identifier())"


@dataclass(frozen=True)
class Middleware:
    """`name` is such as rmw_fastrtps_cpp, or empty if it does not load."""

    name: str
    free_shared_memory: float
    socket_buffer_limit: int
    environment: Mapping[str, str] = field(default_factory=dict)
    other_shared_memory_users: tuple[int, ...] = ()
    has_zenoh_router: bool = False


def inspect_middleware() -> Middleware | None:
    """None without ROS."""
    if not util.find_spec("rclpy"):
        return None
    probe = subprocess.run([sys.executable, "-c", PRINT_NAME], capture_output=True, text=True, errors="replace")
    return Middleware(
        name="" if probe.returncode else probe.stdout.strip().rpartition("\n")[2],
        free_shared_memory=shutil.disk_usage(SHARED_MEMORY).free,
        socket_buffer_limit=kernel_limit(),
        environment=os.environ,
        other_shared_memory_users=_other_shared_memory_users(),
        has_zenoh_router=is_listened_on(ZENOH_ROUTER_PORT),
    )


def _other_shared_memory_users() -> tuple[int, ...]:
    owners = set()
    for pattern in ("fastrtps_*", "fastdds_*"):
        for segment in SHARED_MEMORY.glob(pattern):
            with suppress(FileNotFoundError):
                owners.add(segment.stat().st_uid)
    return tuple(sorted(owners - {os.geteuid()}))


def is_listened_on(port: int) -> bool:
    """From the kernel's tables of TCP sockets, in which 0A is the state LISTEN."""
    tables = "".join(path.read_text() for path in Path("/proc/self/net").glob("tcp*"))
    return bool(re.search(rf":{port:04X} \S+ 0A ", tables))


def middleware_mismatches(found: Middleware) -> Iterator[Mismatch]:
    chosen = found.environment.get("RMW_IMPLEMENTATION")
    if chosen and chosen != found.name:
        package = chosen.replace("_", "-")
        yield Mismatch(
            f"RMW_IMPLEMENTATION is {chosen}, which does not load",
            f"sudo apt install ros-$ROS_DISTRO-{package}, or: unset RMW_IMPLEMENTATION",
        )
    elif not found.name:
        yield Mismatch("rclpy does not load in this Python", "source ROS's setup.bash, and use the Python it is for")
    elif "fastrtps" in found.name:
        yield from _fast_dds(found)
    elif "cyclonedds" in found.name:
        yield from _cyclone(found)
    elif "zenoh" in found.name:
        yield from _zenoh(found)


def _fast_dds(found: Middleware) -> Iterator[Mismatch]:
    if found.free_shared_memory < SHARED_MEMORY_FOR_FOUR_NODES:
        yield Mismatch("/dev/shm has too little room for large frames", "docker run --ipc host, or: fastdds shm clean")
    for user in found.other_shared_memory_users:
        yield Mismatch(
            f"Fast DDS's shared memory is also used by user {user}, whose frames may never arrive here",
            f"run all nodes as one user; for our image, docker build --build-arg UID={user}",
        )
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        if not (path := found.environment.get(name)):
            continue
        try:
            profile = Path(path).read_bytes()
        except OSError as error:
            yield Mismatch(f"{name} names {path}: {error.strerror}", f"unset {name}, and the nodes use our profile")
        else:
            if b"segment_size" not in profile:
                yield Mismatch(
                    f"{path} replaces our Fast DDS profile and sets no segment_size, so large frames will be lost",
                    f"give it a shared-memory transport with a segment_size of {WANTED_BYTES}, as our profiles have",
                )


def _cyclone(found: Middleware) -> Iterator[Mismatch]:
    if found.socket_buffer_limit < SOCKET_BUFFER_FOR_720P:
        yield Mismatch("the kernel allows Cyclone too small a socket buffer, so large frames will be lost", RAISE_LIMIT)


def _zenoh(found: Middleware) -> Iterator[Mismatch]:
    is_configured = any(map(found.environment.get, ("ZENOH_SESSION_CONFIG_URI", "ZENOH_CONFIG_OVERRIDE")))
    if not (found.has_zenoh_router or is_configured):
        yield Mismatch(
            "no Zenoh router runs on this machine, so the nodes will not find each other",
            "ros2 run rmw_zenoh_cpp rmw_zenohd",
        )
