"""Running nodes on loopback from a script, as the demo and the benchmarks do."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from seg_ros.middleware.dds_profile import FAST_DDS_VARIABLES, use_large_frame_profile

# Linux leaves these domains' ports free, and few robots use them.
SPARE_DOMAINS = range(215, 233)


def keep_to_loopback() -> None:
    """Cuts this process and its children off from any robot on the network. Call it before importing rclpy."""
    # Zenoh ignores the discovery range, and Cyclone loses frames under the kernel's usual buffer limit.
    os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    for name in (*FAST_DDS_VARIABLES, "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = str(SPARE_DOMAINS[os.getpid() % len(SPARE_DOMAINS)])
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    use_large_frame_profile(os.environ)


def ros_arguments(parameters: dict[str, Any]) -> list[str]:
    """JSON is YAML in which text stays text."""
    pairs = [("-p", f"{name}:={json.dumps(value, ensure_ascii=False)}") for name, value in parameters.items()]
    return ["--ros-args", *(word for pair in pairs for word in pair)]


@contextmanager
def running(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """A Python child process that ends with the block."""
    child = subprocess.Popen([sys.executable, *arguments])
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(10)
        except subprocess.TimeoutExpired:
            child.kill()
