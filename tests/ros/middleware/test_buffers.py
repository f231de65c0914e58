"""The DDS buffers that our processes ask for."""

import os
import socket
import subprocess
import sys

import pytest

from helpers import ROOT
from seg_core.support.socket_buffers import WANTED_BYTES, kernel_limit
from seg_ros.middleware import dds_profile
from seg_ros.middleware.dds_profile import CYCLONE_BUFFER, cure_for_loss, use_large_frame_profile
from seg_ros.middleware.udp_drops import dropped_packets

FAST_DDS = "rmw_fastrtps_cpp"
CYCLONE = "rmw_cyclonedds_cpp"
LARGEST_SOCKET_BUFFER = """
import os, socket, rclpy
rclpy.init()
node = rclpy.create_node("sockets")
sizes = [
    socket.socket(fileno=os.dup(int(name))).getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
    for name in os.listdir("/proc/self/fd")
    if os.path.exists(f"/proc/self/fd/{name}") and os.readlink(f"/proc/self/fd/{name}").startswith("socket")
]
print(rclpy.get_rmw_implementation_identifier(), max(sizes) // 2)  # Linux reports twice what it was asked for.
"""


def large_frames(*command, **environment):
    command = [sys.executable, "-m", "seg_ros.large_frames", *command]
    return subprocess.run(command, cwd=ROOT, env={**os.environ, **environment}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("users_settings", "expected"),
    [
        (None, min(WANTED_BYTES, kernel_limit())),
        ("<General><MaxMessageSize>20kB</MaxMessageSize></General>", min(WANTED_BYTES, kernel_limit())),
        ('<Internal><SocketReceiveBufferSize max="150000B"/></Internal>', 150000),
    ],
)
def test_cyclone_gets_what_the_kernel_allows_unless_the_user_says_otherwise(ros, tmp_path, users_settings, expected):
    file = tmp_path / "cyclone.xml"
    file.write_text(f'<CycloneDDS><Domain id="any">{users_settings}</Domain></CycloneDDS>')
    environment = {**ros.environment, "RMW_IMPLEMENTATION": CYCLONE}
    environment["CYCLONEDDS_URI"] = f"file://{file}" if users_settings else ""
    probe = "import rclpy; print(rclpy.get_rmw_implementation_identifier())"
    if CYCLONE not in large_frames(sys.executable, "-c", probe, **environment).stdout:
        pytest.skip("Cyclone DDS comes only with a ROS distribution")
    done = large_frames(sys.executable, "-c", LARGEST_SOCKET_BUFFER, **environment)
    assert done.stdout.split() == [CYCLONE, str(expected)], done.stderr


def test_setting_up_twice_changes_nothing():
    environment = {"CYCLONEDDS_URI": "file:///theirs.xml"}
    use_large_frame_profile(environment)
    once = dict(environment)
    use_large_frame_profile(environment)
    assert environment == once and once["CYCLONEDDS_URI"] == f"{CYCLONE_BUFFER},file:///theirs.xml"


@pytest.mark.parametrize(
    ("rmw", "users", "socket_overflows", "limit", "cure"),
    [
        (FAST_DDS, {}, False, 212992, f"_DEFAULT_PROFILES_FILE={dds_profile.PROFILES}/network.xml"),
        (FAST_DDS, {"ROS_LOCALHOST_ONLY": "1"}, True, 212992, "/localhost.xml"),
        (FAST_DDS, {"FASTRTPS_DEFAULT_PROFILES_FILE": "/theirs.xml"}, False, 212992, "into your Fast DDS profile"),
        (FAST_DDS, {}, True, 212992, "on another machine, restart this node after: sudo sysctl"),
        (CYCLONE, {}, True, 212992, "sudo sysctl -w net.core.rmem_max=67108864"),
        (CYCLONE, {"CYCLONEDDS_URI": "/theirs.xml"}, True, 2**30, "SocketReceiveBufferSize from your CYCLONEDDS_URI"),
        (CYCLONE, {}, True, 2**30, "send compressed frames"),
        ("rmw_zenoh_cpp", {}, False, 212992, "between the camera and this one"),
    ],
)
def test_the_cure_fits_the_middleware(monkeypatch, rmw, users, socket_overflows, limit, cure):
    monkeypatch.setattr(dds_profile, "kernel_limit", lambda: limit)
    environment = dict(users)
    use_large_frame_profile(environment)
    found = cure_for_loss(rmw, environment, socket_overflows)
    assert cure in found and ("sysctl" in found) == ("sysctl" in cure)


def test_only_our_own_dropped_packets_are_counted():
    before = dropped_packets()
    with socket.socket(type=socket.SOCK_DGRAM) as full:
        full.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        full.bind(("127.0.0.1", 0))
        for _ in range(10):
            full.sendto(bytes(20000), full.getsockname())
        assert dropped_packets() - before == 9
        count = "from seg_ros.middleware.udp_drops import dropped_packets; print(dropped_packets())"
        assert large_frames(sys.executable, "-c", count).stdout == "0\n"


def test_large_frames_passes_on_arguments_and_the_exit_code():
    done = large_frames("sh", "-c", 'printf %s "$1"; exit 7', "sh", "it's a $bag --clock")
    assert (done.returncode, done.stdout) == (7, "it's a $bag --clock")
    missing = large_frames("no-such-command")
    assert (missing.returncode, missing.stderr) == (1, "error: cannot run no-such-command: No such file or directory\n")
    assert "Example" in large_frames().stderr
