import socket

import pytest

from helpers import ROOT
from seg_core.cli.middleware import Middleware, is_listened_on, middleware_mismatches

FAST_DDS, CYCLONE, ZENOH = "rmw_fastrtps_cpp", "rmw_cyclonedds_cpp", "rmw_zenoh_cpp"
PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def cures(name, **facts):
    found = Middleware(name, **{"free_shared_memory": 1e9, "socket_buffer_limit": 2**26, **facts})
    return [mismatch.cure for mismatch in middleware_mismatches(found)]


@pytest.mark.parametrize(
    ("name", "facts", "cure"),
    [
        (FAST_DDS, {"free_shared_memory": 64e6}, "--ipc host"),
        (FAST_DDS, {"other_shared_memory_users": (1000,)}, "UID=1000"),
        (FAST_DDS, {"environment": {PROFILE: "/no/such.xml"}}, f"unset {PROFILE}"),
        (FAST_DDS, {"environment": {PROFILE: str(ROOT / "package.xml")}}, "segment_size of 67108864"),
        (FAST_DDS, {"environment": {"RMW_IMPLEMENTATION": CYCLONE}}, "ros-$ROS_DISTRO-rmw-cyclonedds-cpp"),
        (CYCLONE, {"socket_buffer_limit": 212992}, "sudo sysctl -w net.core.rmem_max=67108864"),
        (ZENOH, {}, "rmw_zenohd"),
        ("", {}, "setup.bash"),
    ],
)
def test_each_fault_of_the_middleware_has_its_cure(name, facts, cure):
    (found,) = cures(name, **facts)
    assert cure in found


def test_only_the_middleware_in_use_is_checked():
    ours = {PROFILE: str(ROOT / "seg_ros/dds/network.xml")}
    assert not cures(FAST_DDS, socket_buffer_limit=212992, environment=ours)
    assert not cures(CYCLONE, free_shared_memory=64e6, other_shared_memory_users=(1000,))
    assert not cures(ZENOH, free_shared_memory=64e6, socket_buffer_limit=212992, has_zenoh_router=True)
    assert not cures(ZENOH, environment={"ZENOH_SESSION_CONFIG_URI": "/remote_router.json5"})


def test_a_listening_port_is_found():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert is_listened_on(port)
    assert not is_listened_on(port)


def test_doctor_names_the_middleware_and_survives_one_that_is_missing(seg, tiny_model, monkeypatch):
    rclpy = pytest.importorskip("rclpy")
    doctor = ("doctor", "--model", tiny_model, "--backend", "openvino")
    assert f"middleware     {rclpy.get_rmw_implementation_identifier()}\n" in seg(*doctor)
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_missing_cpp")
    report = seg(*doctor)
    assert "RMW_IMPLEMENTATION is rmw_missing_cpp, which does not load" in report and "will use" in report
